import { select } from 'd3-selection';
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from 'd3-zoom';
import type { Box, Layout } from './layout.ts';

const MARGIN = 20;
/** Below this scale the names are too small to read. */
const READABLE = 0.75;

/** Pans and zooms a drawing, by mouse or touch, and for the buttons and the keyboard. */
export class Camera {
  private readonly behaviour = zoom<SVGSVGElement, unknown>().scaleExtent([0.02, 2.5]);

  constructor(private readonly svg: SVGSVGElement) {
    this.behaviour.on('zoom', ({ transform }: D3ZoomEvent<SVGSVGElement, unknown>) =>
      svg.querySelector('.scene')?.setAttribute('transform', transform.toString()),
    );
    select(svg).call(this.behaviour).on('dblclick.zoom', null);
  }

  zoomBy(factor: number): void {
    select(this.svg).call(this.behaviour.scaleBy, factor);
  }

  /** Shows all of the drawing, however small that makes it. */
  fit({ width, height }: Layout): void {
    this.centre({ x: 0, y: 0, width, height }, Math.min(1.1, this.scaleToFit(width, height)));
  }

  /** Shows all of it if that can be read, and else the surroundings of one box, or its start. */
  open(layout: Layout, box: Box = { x: 0, y: 0, width: 0, height: 0 }): void {
    if (this.scaleToFit(layout.width, layout.height) >= READABLE) this.fit(layout);
    else this.centre(box, READABLE, layout);
  }

  /** Brings a box into view at a readable size, unless it is there already. */
  reveal(box: Box, layout: Layout): void {
    const transform = zoomTransform(this.svg);
    const [left, top] = transform.apply([box.x, box.y]);
    const [right, bottom] = transform.apply([box.x + box.width, box.y + box.height]);
    const isInside =
      left >= 0 && top >= 0 && right <= this.svg.clientWidth && bottom <= this.svg.clientHeight;
    if (!isInside || transform.k < READABLE)
      this.centre(box, Math.max(READABLE, transform.k), layout);
  }

  private scaleToFit(width: number, height: number): number {
    const { clientWidth, clientHeight } = this.svg;
    return Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
  }

  /** With `within`, it leaves no empty space beside a drawing that is larger than the frame. */
  private centre(box: Box, scale: number, within?: Layout): void {
    const offset = (frame: number, middle: number, whole: number | undefined): number => {
      const centred = frame / 2 - middle * scale;
      if (whole === undefined) return centred;
      const spare = frame - whole * scale;
      return spare > 0 ? spare / 2 : Math.min(MARGIN, Math.max(spare - MARGIN, centred));
    };
    const x = offset(this.svg.clientWidth, box.x + box.width / 2, within?.width);
    const y = offset(this.svg.clientHeight, box.y + box.height / 2, within?.height);
    select(this.svg).call(this.behaviour.transform, zoomIdentity.translate(x, y).scale(scale));
  }
}
