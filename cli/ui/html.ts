/** Text that is markup. Only `html` makes it, so that all other text is escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

export type HtmlContent =
  Markup | string | number | false | undefined | null | readonly HtmlContent[];

export function html(parts: TemplateStringsArray, ...values: HtmlContent[]): Markup {
  return new Markup(parts.reduce((text, part, index) => text + render(values[index - 1]) + part));
}

function render(content: HtmlContent): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === false || content === undefined || content === null) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function section(id: string, title: HtmlContent, body: HtmlContent): Markup {
  return html`<section id="${id}" aria-labelledby="${id}-title"><h2 id="${id}-title">${title}</h2>${body}</section>`;
}

/** A section that is one list, and is left out when the list is empty. */
export function listSection(
  id: string,
  title: HtmlContent,
  items: readonly HtmlContent[],
): HtmlContent {
  if (items.length === 0) return undefined;
  return section(
    id,
    title,
    html`<ul class="plain">${items.map((item) => html`<li>${item}</li>`)}</ul>`,
  );
}

export function table<Item>(
  columns: Readonly<Record<string, (item: Item) => HtmlContent>>,
  items: readonly Item[],
): Markup {
  const head = Object.keys(columns).map((title) => html`<th>${title}</th>`);
  const rows = items.map(
    (item) => html`<tr>${Object.values(columns).map((cell) => html`<td>${cell(item)}</td>`)}</tr>`,
  );
  return html`<div class="scroll"><table><thead><tr>${head}</tr></thead><tbody>${rows}</tbody></table></div>`;
}

export type Tone = 'green' | 'yellow' | 'red' | 'blue' | 'grey';

/** Colour never stands alone: a badge says its state in words. */
export function badge(tone: Tone, text: string): Markup {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function command(text: string): Markup {
  return html`<code class="command">${text}</code>`;
}

/** To the second, in UTC. */
export function moment(time: string | number | undefined): string {
  return time === undefined
    ? ''
    : `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

/** Maps a range of values onto a range of coordinates. A single value lands in the middle. */
export function scale(
  [least, most]: readonly [number, number],
  [start, end]: readonly [number, number],
): (value: number) => number {
  return (value) =>
    Number(
      (start + (end - start) * (most > least ? (value - least) / (most - least) : 0.5)).toFixed(2),
    );
}
