// What `--help` prints beyond commander's defaults: an example, and the options under headings.

import { type Command, Help, type Option } from 'commander';

/** One call of each command and subcommand, without the program's name. A test parses each. */
export const EXAMPLES: Readonly<Record<string, string>> = {
  init: 'init orders.csv customers.json',
  add: 'add returns landing/returns.csv',
  check: 'check',
  preview: 'preview silver.orders --limit 5',
  diff: 'diff --select orders+',
  graph: 'graph --select +daily_revenue',
  lineage: 'lineage silver.orders.amount',
  drill: 'drill --seeds 5',
  run: 'run --select +daily_revenue',
  stop: 'stop',
  redrive: 'redrive',
  runs: 'runs --limit 5',
  show: 'show 20260131-0600',
  logs: 'logs last bronze:orders',
  query: 'query "select count(*) from silver.orders"',
  ui: 'ui --port 8080',
  quarantine: 'quarantine bronze:orders',
  'quarantine list': 'quarantine list bronze:orders',
  'quarantine replay': 'quarantine replay bronze:orders',
  skip: 'skip bronze:orders orders/2026-01-31.csv',
  dlq: 'dlq',
  'dlq list': 'dlq list --json',
  'dlq resume': 'dlq resume',
  'dlq clear': 'dlq clear 20260131-0600',
  restore: 'restore --before last',
  maintain: 'maintain --retention-hours 720',
  drop: 'drop silver:old_orders',
  erase: 'erase customer=42',
  effects: 'effects --all',
  'effects list': 'effects list --all',
  'effects retry': 'effects retry 3fa9c1',
  'effects reopen': 'effects reopen 3fa9c1 --reason "the address is fixed"',
  'effects resolve': 'effects resolve 3fa9c1 --as succeeded',
  circuits: 'circuits',
  'circuits list': 'circuits list --json',
  'circuits reset': 'circuits reset helpdesk',
  handoffs: 'handoffs --all',
  health: 'health --exit-code red',
  sources: 'sources',
  'sources list': 'sources list --json',
  'sources validate': 'sources validate t5',
  backfill: 'backfill --all',
  'backfill list': 'backfill list --all',
  'backfill show': 'backfill show bf-7c01 --limit 50',
  'backfill approve': 'backfill approve bf-7c01',
  'backfill reject': 'backfill reject bf-7c01',
  engine: 'engine --labels big,eu',
  engines: 'engines',
};

const COMMON_FLAGS = ['--json', '--dir', '--stack', '--stage', '--verbose', '--help'];

/** A command's name as it is typed, such as `dlq resume`. */
export function pathOf(command: Command): string {
  const { parent } = command;
  return parent?.parent ? `${pathOf(parent)} ${command.name()}` : command.name();
}

export function addHelp(command: Command): void {
  for (const option of command.options)
    if (!isCommon(option) && command.parent?.parent)
      option.helpGroup(`Options of ${pathOf(command)}:`);
  command
    .addHelpText('after', `\nExample:\n  steplake ${EXAMPLES[pathOf(command)]}`)
    .configureHelp({ visibleOptions, groupItems });
  for (const subcommand of command.commands) addHelp(subcommand);
}

/** A group, such as `dlq`, has no options of its own, so its help shows those of its subcommands. */
function visibleOptions(command: Command): Option[] {
  const members = command.commands.length > 0 ? command.commands : [command];
  const options = members.map((member) => new Help().visibleOptions(member));
  const common = options[0]?.filter(isCommon) ?? [];
  return [
    ...options.flat().filter((option) => !isCommon(option)),
    ...common.map((option) => option.helpGroup('Common options:')),
  ];
}

/** Orders the headings as the items are shown, and not as they were declared. */
function groupItems<Item extends Command | Option>(
  _declared: Item[],
  shown: Item[],
  headingOf: (item: Item) => string,
): Map<string, Item[]> {
  return new Help().groupItems(shown, shown, headingOf);
}

function isCommon({ long = '' }: Option): boolean {
  return COMMON_FLAGS.includes(long);
}
