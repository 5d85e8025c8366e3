import type { PageData } from '../../ops/page-data.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { planNodes, predecessorsOf } from '../../pipeline/plan.ts';
import { type HtmlContent, html, section } from './html.ts';
import { statusOf } from './status.ts';

const BOX = { width: 190, height: 44 };
const PITCH = { x: 240, y: 56 };
const LONGEST_LABEL = 24;

/** One column per wave. */
export function graphView({ plan, run }: PageData): HtmlContent {
  const nodes = planNodes(plan);
  const heights: number[] = [];
  const places = new Map<NodeKey, { x: number; y: number }>();
  for (const { key, wave } of nodes) {
    const row = heights[wave - 1] ?? 0;
    heights[wave - 1] = row + 1;
    places.set(key, { x: (wave - 1) * PITCH.x + 1, y: row * PITCH.y + 1 });
  }
  const placeOf = (key: NodeKey): { x: number; y: number } => places.get(key) ?? { x: 0, y: 0 };
  const summaries = new Map(run?.summary.entities.map((entity) => [entity.entity, entity]));

  const edges = nodes.flatMap((node) =>
    predecessorsOf(node).map((input) => {
      const [from, to] = [placeOf(input), placeOf(node.key)];
      const [x1, y1, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
      // An edge that skips a wave is drawn below that wave's boxes, so that it does not seem to end
      // at one.
      const dip = to.x - from.x > PITCH.x ? BOX.height : 0;
      return html`<path class="edge" d="M${x1} ${y1}C${x1 + 25} ${y1 + dip} ${to.x - 25} ${y2 + dip} ${to.x} ${y2}"/>`;
    }),
  );
  const boxes = nodes.map(({ key, description }) => {
    const { x, y } = placeOf(key);
    const { tone, text } = statusOf(summaries.get(key));
    const label = key.length > LONGEST_LABEL ? `${key.slice(0, LONGEST_LABEL - 1)}…` : key;
    return html`<g class="node ${tone}" data-entity="${key}" transform="translate(${x} ${y})"><title>${key}${description && `: ${description}`}</title>
      <rect width="${BOX.width}" height="${BOX.height}" rx="6"/><text x="10" y="18">${label}</text><text class="quiet" x="10" y="35">${text}</text></g>`;
  });
  const [width, height] = [
    (heights.length - 1) * PITCH.x + BOX.width + 2,
    heights.reduce((most, rows) => Math.max(most, rows), 0) * PITCH.y + 8,
  ];
  return section(
    'graph',
    'Graph',
    html`<div class="scroll"><svg width="${width}" height="${height}" role="img" aria-label="The entities, by wave">${edges}${boxes}</svg></div>`,
  );
}
