// Five made-up gauges at a pond. Two of them lose their uplink for 55 minutes, and miss a surge.
export const START = Date.parse('2026-03-01T08:00:00Z');
export const OUTAGE = { from: 30, to: 85, sources: ['inlet', 'outlet'] };
export const EVERY_SECONDS = { inlet: 1, outlet: 1, staff: 60, rain: 60, air: 60 };

export const minute = (number) => new Date(START + number * 60_000);

function readingAt(source, time) {
  const minutes = (time - START) / 60_000;
  const ripple = Math.sin(time / 700 + source.length) * 0.02;
  if (source === 'air') return 9 + minutes / 30 + ripple * 10;
  if (source === 'rain') return 4 + 3 * Math.sin(minutes / 14) + ripple * 10;

  const level = 1.8 + 0.1 * Math.sin(minutes / 9) + ripple;
  const intoOutage = minutes - OUTAGE.from;
  // The staff gauge stands in a stilling well, which a short surge hardly reaches.
  const surge = source === 'staff' ? 0.2 : 1.4;
  return intoOutage >= 22 && intoOutage < 26 ? level + surge : level;
}

/** What a gauge measured from one time up to another, whether or not it could send it. */
export function measured(source, from, to) {
  const rows = [];
  for (let time = from.getTime(); time < to.getTime(); time += EVERY_SECONDS[source] * 1000)
    rows.push({
      source_id: source,
      timestamp_utc: new Date(time).toISOString(),
      value: Number(readingAt(source, time).toFixed(4)),
    });
  return rows;
}

/** What reached us. */
export function delivered(from, to) {
  const wasLost = ({ source_id, timestamp_utc }) =>
    OUTAGE.sources.includes(source_id) &&
    new Date(timestamp_utc) >= minute(OUTAGE.from) &&
    new Date(timestamp_utc) < minute(OUTAGE.to);
  return Object.keys(EVERY_SECONDS)
    .flatMap((source) => measured(source, from, to))
    .filter((row) => !wasLost(row));
}
