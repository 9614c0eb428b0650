// The volcano and the MA plot: a point for each gene of a comparison.

import * as genes from "exprkit/genes.js";
import { labels, notice, ring, span } from "exprkit/labels.js";
import { count, decimals, plain, rounded, shortened } from "exprkit/text.js";
import { DOWN, MUTED, UP } from "exprkit/theme.js";

/** With more points than this, those that lie under another are drawn only after zooming in. */
const ALL_DRAWN = 3000;
const GRID = { x: 170, y: 110 };
const COLOURS = { [genes.UNCHANGED]: MUTED, [genes.LOWER]: DOWN, [genes.HIGHER]: UP, [genes.DIFFERENT]: UP };

const EFFECT = { value: (comparison, row) => comparison.effect[row], title: (comparison) => comparison.effectTitle };
const EVIDENCE = {
  value: (comparison, row) => (comparison.evidence ?? comparison.logP)[row],
  title: (comparison) => comparison.evidenceTitle,
};
const LEVEL = { value: (comparison, row) => genes.level[comparison.genes[row]], title: () => `Mean ${genes.unit}` };
export const VOLCANO = { name: "volcano", x: EFFECT, y: EVIDENCE };
export const MA = { name: "MA", x: LEVEL, y: EFFECT };

function hoverText(comparison, gene) {
  const { effect, qvalue } = genes.resultOf(comparison, gene);
  const tested = Number.isNaN(qvalue) ? [] : [`q = ${rounded(qvalue)}`, genes.verdict(comparison, gene)];
  const lines = [`${comparison.effectName} ${decimals(effect)}`, ...tested];
  return [`<b>${plain(shortened(genes.nameOf(gene), 50))}</b>`, ...lines.map(plain)].join("<br>");
}

function uncovered(points, ranges) {
  const seen = new Set();
  const cell = (point, axis) =>
    Math.floor(((point[axis] - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0])) * GRID[axis]);
  return points.filter((point) => {
    const [x, y] = [cell(point, "x"), cell(point, "y")];
    const place = x * (GRID.y + 1) + y;
    return x >= 0 && x <= GRID.x && y >= 0 && y <= GRID.y && !seen.has(place) && seen.add(place);
  });
}

function traces(comparison, points, ranges, whole) {
  return Object.entries(COLOURS).flatMap(([call, color]) => {
    const all = points.filter((point) => point.call === Number(call));
    const drawn = whole || points.length <= ALL_DRAWN ? all : uncovered(all, ranges);
    const trace = {
      name: comparison.words[call] && `${plain(comparison.words[call])} (${count(comparison.totals[call])})`,
      x: drawn.map((point) => point.x),
      y: drawn.map((point) => point.y),
      customdata: drawn.map((point) => point.gene),
      text: whole ? undefined : drawn.map((point) => hoverText(comparison, point.gene)),
      hoverinfo: "text",
      mode: "markers",
      marker: { color, size: points.length > 500 ? 5 : 7 },
    };
    return all.length ? [trace] : [];
  });
}

export class GeneScatter {
  constructor(kind) {
    this.kind = kind;
  }

  /** The points are kept between draws, so that choosing a gene redraws only the names. */
  prepare(comparison) {
    if (comparison === this.comparison) return;
    const { x, y } = this.kind;
    const point = (gene, row) => ({
      gene,
      call: comparison.calls[row],
      x: x.value(comparison, row),
      y: y.value(comparison, row),
    });
    this.points = Array.from(comparison.genes, point).filter(
      (each) => each.call !== genes.UNTESTED && Number.isFinite(each.x + each.y),
    );
    this.byGene = new Map(this.points.map((each) => [each.gene, each]));
    this.home = {
      x: span(
        this.points.map((each) => each.x),
        0.1,
      ),
      y: span(this.points.map((each) => each.y)),
    };
    this.comparison = comparison;
    this.zoom(this.home);
  }

  zoom(ranges) {
    this.ranges = ranges;
    this.cloud = uncovered(this.points, ranges);
    this.traces = traces(this.comparison, this.points, ranges, false);
  }

  describe({ comparison, gene, named }, { width, whole }) {
    this.prepare(comparison);
    const chosen = this.byGene.get(gene);
    const points = [...new Set([gene, ...named])].map((each) => this.byGene.get(each)).filter(Boolean);
    const label = (point) => ({
      ...point,
      text: plain(shortened(genes.nameOf(point.gene), Math.round(width / 22))),
      chosen: point === chosen,
    });
    const axis = (name) => ({
      title: plain(this.kind[name].title(comparison)),
      range: [...this.ranges[name]],
      zeroline: this.kind[name] === EFFECT,
      zerolinecolor: "#dde3e8",
    });
    return {
      name: `${this.kind.name} ${comparison.name}`,
      data: whole ? traces(comparison, this.points, this.ranges, true) : this.traces,
      layout: {
        xaxis: axis("x"),
        yaxis: axis("y"),
        annotations: this.points.length
          ? labels(points.map(label), this.ranges, width, this.cloud)
          : [notice("No gene has a size of change here.")],
        shapes: chosen ? [ring(chosen.x, chosen.y)] : [],
      },
    };
  }
}
