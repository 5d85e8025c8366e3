import { distance } from 'fastest-levenshtein';

/** Offers the closest known name, or else lists a few. */
export function didYouMean(name: string, known: readonly string[]): string {
  const gap = (candidate: string): number => distance(name.toLowerCase(), candidate.toLowerCase());
  const [closest] = known.toSorted((a, b) => gap(a) - gap(b));
  if (closest === undefined) return 'None is declared.';
  if (gap(closest) <= Math.max(2, name.length / 4)) return `Did you mean ${closest}?`;
  return `Choose from ${listSome(known, 20)}.`;
}

export function listSome(items: readonly string[], most: number = 5): string {
  const more = items.length > most ? ` and ${items.length - most} more` : '';
  return items.slice(0, most).join(', ') + more;
}

export function formatCount(amount: number): string {
  return amount.toLocaleString('en-US');
}

export function count(amount: number, singular: string, plural: string = `${singular}s`): string {
  return `${formatCount(amount)} ${amount === 1 ? singular : plural}`;
}

/** Rounds down, so that a rate just short of a threshold never reads as equal to it. */
export function percent(part: number, whole: number): number {
  return Math.floor((part * 10_000) / whole) / 100;
}

/** Quotes a word for a command that the user is invited to paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
