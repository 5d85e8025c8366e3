// A message is written, and often stored, by code that does not know how its reader calls steplake.
// Whatever shows the message adds the flags that point its commands at the same pipeline.

import type { GivenParams } from './params.ts';
import { shellWord } from './text.ts';

/** Every command, with its subcommands. A test compares it with the command line's own. */
export const COMMANDS: Readonly<Record<string, readonly string[]>> = {
  add: [],
  backfill: ['list', 'show', 'approve', 'reject'],
  check: [],
  circuits: ['list', 'reset'],
  diff: [],
  dlq: ['list', 'resume', 'clear'],
  drill: [],
  drop: [],
  effects: ['list', 'retry', 'reopen', 'resolve'],
  engine: [],
  engines: [],
  erase: [],
  graph: [],
  handoffs: [],
  health: [],
  init: [],
  lineage: [],
  logs: [],
  maintain: [],
  preview: [],
  quarantine: ['list', 'replay'],
  query: [],
  redrive: [],
  restore: [],
  run: [],
  runs: [],
  show: [],
  skip: [],
  sources: ['list', 'validate'],
  stop: [],
  ui: [],
};

/** These work on the project's files, and refuse `--stack`. */
export const LOCAL_ONLY = ['init', 'add', 'drill'];
/** These write rows, and other parameters would give other rows. */
const NEED_PARAMS = ['run', 'quarantine replay'];
const FLAGS = ['-C', '--stack', '--stage', '--param'] as const;

const QUOTED = String.raw`'[^']*'(?:\\''[^']*')*`;
/** As `shellWord` writes it. */
const WORD = String.raw`(?:${QUOTED}|[\w@%+=:,./-]+)`;
/** A stop or a comma after a value belongs to the sentence, unless it is a folder's, as in `-C ..`. */
const FLAG = new RegExp(
  String.raw` -C ${WORD}| --(?:stack|stage|param) (?:${QUOTED}|[\w@%+=:,./-]*[\w@%+=/-])`,
  'gy',
);
const NAME = Object.entries(COMMANDS)
  .flatMap(([name, subcommands]) => [...subcommands.map((one) => `${name} ${one}`), name])
  .join('|');
// "steplake maintain is at work" and "left out with steplake skip: a.csv" suggest nothing.
const NAME_ENDS = String.raw`(?=[.,;]?(?:[\s\x60)]|$))(?! (?:is|has) )`;
/** A value of a sample row, which a message quotes as JSON and may cut short. */
const SAMPLE_VALUE = String.raw`[{,]"[^"\n]*":"(?:[^"\\\n]|\\.)*`;
// The arguments are matched too, so that a quoted file name is never taken for a command.
const SUGGESTION = new RegExp(
  String.raw`${SAMPLE_VALUE}|(?<![^\s\x60(])steplake (${NAME})${NAME_ENDS}((?: (?!steplake )${WORD})*)`,
  'g',
);

/**
 * Adds `flags` to each command that the text suggests. A flag that a command has already stands, so
 * aiming a text twice changes nothing.
 *
 * @example aimCommands('Try steplake dlq clear.', ' --stage dev') // Try steplake dlq clear --stage dev.
 */
export function aimCommands(text: string, flags: string): string {
  if (!flags) return text;
  const given = leadingFlags(flags);
  return text.replace(SUGGESTION, (match, name: string | undefined, words: string) => {
    if (name === undefined) return match;
    const own = leadingFlags(words);
    const rest = words.slice(own.join('').length);
    const added = given.filter((flag) => isWanted(flag, { name, own, rest }, given));
    const all = FLAGS.flatMap((kind) => [...own, ...added].filter((flag) => kindOf(flag) === kind));
    return `steplake ${name}${all.join('')}${rest}`;
  });
}

/** A run's parameters, to append to the flags. `aimCommands` gives them only to commands that need them. */
export function paramFlags(params: GivenParams = {}): string {
  return Object.entries(params)
    .map(([name, value]) => shellWord(`${name}=${value}`))
    .map((word) => ` --param ${/[.,:]$/.test(word) ? `'${word}'` : word}`)
    .join('');
}

const MESSAGE_FIELDS = ['message', 'suggestion', 'warnings', 'cause', 'recover', 'refusal', 'text'];
/** These hold users' values, under names that users choose. */
const DATA_FIELDS = ['context', 'params', 'rows', 'samples'];

/** A copy of a report with `aimCommands` applied to its messages. */
export function aimMessages<Report>(report: Report, flags: string): Report {
  const aim = (value: unknown, isMessage: boolean): unknown => {
    if (typeof value === 'string') return isMessage ? aimCommands(value, flags) : value;
    if (Array.isArray(value)) return value.map((item) => aim(item, isMessage));
    if (!value || Object.getPrototypeOf(value) !== Object.prototype) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, field]) => [
        name,
        DATA_FIELDS.includes(name) ? field : aim(field, MESSAGE_FIELDS.includes(name)),
      ]),
    );
  };
  return flags ? (aim(report, false) as Report) : report;
}

interface Suggestion {
  readonly name: string;
  readonly own: readonly string[];
  readonly rest: string;
}

function isWanted(flag: string, { name, own, rest }: Suggestion, given: string[]): boolean {
  const has = (kind: string, flags: readonly string[] = own): boolean =>
    flags.some((one) => kindOf(one) === kind);
  const kind = kindOf(flag);
  if (has(kind)) return false;
  if (kind === '-C') return true;
  // A resume keeps the parameters that its run began with.
  if (kind === '--param') return NEED_PARAMS.includes(name) && !rest.startsWith(' --resume');
  const isLocal = LOCAL_ONLY.includes(name) || rest.startsWith(' --defer');
  if (isLocal && has('--stack', given)) return false;
  // A message that names another stage or stack means that one.
  return own.every((one) => !['--stack', '--stage'].includes(kindOf(one)) || given.includes(one));
}

function leadingFlags(words: string): string[] {
  return words.match(FLAG) ?? [];
}

function kindOf(flag: string): string {
  return flag.split(' ', 2)[1] ?? '';
}
