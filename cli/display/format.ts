// Figures as text, for the terminal and the page.

export function formatSeconds(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60
    ? `${minutes} min ${whole % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A time in UTC, to the second. */
export function formatTime(instant: string): string {
  return instant.slice(0, 19).replace('T', ' ');
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  let [amount, unit] = [bytes / 1000, 'kB'];
  for (const larger of ['MB', 'GB', 'TB'])
    if (amount >= 999.95) [amount, unit] = [amount / 1000, larger];
  return `${amount.toFixed(1)} ${unit}`;
}

export function formatReading(value: number | undefined): string {
  return value === undefined ? '' : String(Number(value.toPrecision(5)));
}
