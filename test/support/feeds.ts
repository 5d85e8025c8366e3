import { readHealth } from '../../ops/health-report.ts';
import { files, Project, range } from './project.ts';

const START = Date.parse('2026-03-01T00:00:00Z');
export const at = (minute: number) => new Date(START + minute * 60_000).toISOString();

export const gauge = (options = {}) => ({
  type: 'level',
  everySeconds: 60,
  grade: 'A',
  band: 'high',
  ...options,
});

/** A healthy value: it never repeats, and stays near 1. */
export const wavering = (minute: number) => 1 + Math.sin(minute * 1.7) / 5;

/** One reading a minute, from one minute up to another. */
export function readings(sources: string, from: number, to: number, value = wavering) {
  return sources.split(' ').flatMap((source_id) =>
    range(to - from, from).map((minute) => ({
      source_id,
      timestamp_utc: at(minute),
      value: value(minute),
    })),
  );
}

export const READING_COLUMNS = { source_id: 'string', timestamp_utc: 'timestamp', value: 'double' };

/** A project with feeds, in windows of a minute. */
export class Station extends Project {
  private files = 0;

  constructor(feeds, { bronze = {}, ...rest } = {}) {
    super({
      bronze: { readings: files(READING_COLUMNS, { rules: { sane: 'value < 100' }, ...bronze }) },
      feeds: { from: 'bronze.readings', windowSeconds: 60, ...feeds },
      ...rest,
    });
  }

  deliver(...rows) {
    const lines = rows.flat().map((row) => `${Object.values(row).join()}\n`);
    return this.land({
      [`${++this.files}.csv`]: `source_id,timestamp_utc,value\n${lines.join('')}`,
    });
  }

  /** Delivers rows, runs as of a minute, and gives the health. */
  async tick(minute: number, ...rows) {
    if (rows.length > 0) this.deliver(...rows);
    await this.load({ asOf: at(minute) });
    return this.health();
  }

  async health() {
    return readHealth(this.deployment, await this.deployment.plan());
  }

  /** The alerts that the latest run sent. */
  get alerts() {
    return this.entries.flatMap(({ message }) =>
      message.startsWith('alert (') ? [message.slice(6)] : [],
    );
  }
}
