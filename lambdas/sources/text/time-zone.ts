const QUARTER_HOUR_MS = 900_000;
const DAY_MS = 86_400_000;

/** Turns a zone's wall-clock times into instants. */
export class TimeZone {
  private readonly format: Intl.DateTimeFormat;
  private readonly offsets = new Map<number, number>();

  constructor(timeZone: string) {
    this.format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  }

  /** One instant as a rule; none in the hour that clocks skip, and two in the hour they repeat. */
  instantsAt(wallClockMs: number): number[] {
    const nearby = new Set([
      this.offsetAt(wallClockMs - DAY_MS),
      this.offsetAt(wallClockMs + DAY_MS),
    ]);
    return [...nearby]
      .filter((offset) => this.offsetAt(wallClockMs - offset) === offset)
      .map((offset) => wallClockMs - offset);
  }

  // Intl is slow, and clocks change on the quarter hour.
  private offsetAt(instant: number): number {
    const quarter = Math.floor(instant / QUARTER_HOUR_MS);
    let offset = this.offsets.get(quarter);
    if (offset === undefined) {
      const name = this.format.format(quarter * QUARTER_HOUR_MS);
      const [, sign, hours = 0, minutes = 0, seconds = 0] =
        /GMT([+-])(\d+):(\d+):?(\d+)?/.exec(name) ?? [];
      offset = (sign === '-' ? -1000 : 1000) * (+hours * 3600 + +minutes * 60 + +seconds);
      this.offsets.set(quarter, offset);
    }
    return offset;
  }
}
