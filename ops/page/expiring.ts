const SHORTEST_LIFE_MS = 2000;
// A page that stays open then spends at most a tenth of its time on any one value.
const LIFE_PER_READ_TIME = 10;

/** A value that is read again when it is old, or when what it was read for has changed. */
export class Expiring<Value> {
  private kept: { basis: string; value: Promise<Value>; until: number } | undefined;

  get(basis: string, read: () => Promise<Value>): Promise<Value> {
    if (this.kept?.basis === basis && Date.now() < this.kept.until) return this.kept.value;
    const began = Date.now();
    const kept = { basis, value: read(), until: Infinity };
    this.kept = kept;
    kept.value.then(
      () => {
        kept.until =
          Date.now() + Math.max(SHORTEST_LIFE_MS, LIFE_PER_READ_TIME * (Date.now() - began));
      },
      () => {
        kept.until = 0;
      },
    );
    return kept.value;
  }
}
