// A figure that fits its place on the screen and on paper, and can be saved.

import { Plotly } from "exprkit/embedded.js";
import { button } from "exprkit/dom.js";
import { save } from "exprkit/download.js";
import { styled } from "exprkit/theme.js";

/** In pixels: the text width of an A4 page, and half of it. */
const PAPER = { wide: 700, half: 342 };
const SAVED = { wide: 960, half: 560 };
/** 384 dots an inch, at the size on the screen. */
const PRINT_SCALE = 4;
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };

const waiting = new Set();
let printing = false;

function isInView({ box }) {
  const { top, bottom } = box.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** One figure a turn, those in view first, so that the page answers while the rest are drawn. */
function drawNext() {
  const figures = [...waiting];
  if (figures.length > 1) setTimeout(drawNext);
  (figures.find(isInView) ?? figures[0])?.draw();
}

addEventListener("beforeprint", () => (printing = true));
addEventListener("afterprint", () => (printing = false));

export class Figure {
  /**
   * `describe({ width, whole })` gives Plotly's `data` and `layout`, and may give a `name` for the file. `whole` asks
   * for every point, even those that others hide. `events` maps Plotly's events to handlers.
   */
  constructor(box, describe, events = {}) {
    Object.assign(this, { box, describe, events, plot: box.querySelector(".plot") });
    this.size = box.classList.contains("wide") ? "wide" : "half";
    box.querySelector(".save").append(
      "Save",
      button("SVG", () => this.save("svg")),
      button("PNG", () => this.save("png")),
    );
    new ResizeObserver(() => printing || this.width === box.clientWidth || this.redraw()).observe(box);
    addEventListener("beforeprint", () => this.draw(PAPER[this.size]));
    addEventListener("afterprint", () => this.redraw());
    this.redraw();
  }

  redraw() {
    if (!waiting.size) setTimeout(drawNext);
    waiting.add(this);
    this.plot.ariaBusy = true;
  }

  draw(width = this.box.clientWidth) {
    waiting.delete(this);
    this.plot.ariaBusy = false;
    this.width = width;
    if (!width) return;
    const isNew = !this.plot.on;
    const { data, layout } = styled(this.describe({ width, whole: false }), width);
    Plotly.react(this.plot, data, layout, CONFIG);
    this.plot.style.height = `${layout.height}px`;
    if (isNew) Object.entries(this.events).forEach(([event, handler]) => this.plot.on(event, handler));
  }

  async save(format) {
    const width = SAVED[this.size];
    const described = this.describe({ width, whole: true });
    const figure = styled(described, width);
    const scale = format === "png" ? PRINT_SCALE : 1;
    const image = await Plotly.toImage(figure, { format, width, height: figure.layout.height, scale });
    save(await (await fetch(image)).blob(), described.name ?? this.box.id, format);
  }
}
