import { until } from './faults.ts';
import type { Project } from './project.ts';

/** Starts a real engine, which takes work however busy this machine is. */
export async function startEngine(project: Project, labels: string, ...flags: string[]) {
  const { child, ended } = project.start(
    'engine',
    '--json',
    '--labels',
    labels,
    '--max-cpu',
    '100',
    '--max-memory',
    '100',
    ...flags,
  );
  let said = '';
  child.stdout.on('data', (chunk) => (said += chunk));
  await until(() => said.endsWith('}\n'));
  return { id: JSON.parse(said).id, child, ended };
}
