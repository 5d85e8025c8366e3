/** Counts what was played, by topic and then by kind. */
export class Tally {
  readonly topics: Record<string, Record<string, number>> = {};

  count(topic: string, kind: string, amount = 1) {
    this.topics[topic] ??= {};
    this.topics[topic][kind] = (this.topics[topic][kind] ?? 0) + amount;
  }

  add(other: Pick<Tally, 'topics'>) {
    for (const [topic, kinds] of Object.entries(other.topics))
      for (const [kind, amount] of Object.entries(kinds)) this.count(topic, kind, amount);
  }

  total(topic: string) {
    return Object.values(this.topics[topic] ?? {}).reduce((sum, amount) => sum + amount, 0);
  }

  toString() {
    return Object.keys(this.topics)
      .sort()
      .flatMap((topic) => [
        `${topic}: ${Math.round(this.total(topic))}`,
        ...Object.entries(this.topics[topic])
          .sort(([, a], [, b]) => b - a)
          .map(([kind, amount]) => `${String(Math.round(amount)).padStart(9)}  ${kind}`),
      ])
      .join('\n');
  }
}
