// Genes x samples, each gene relative to its own mean, with the samples in order of class.

import * as genes from "exprkit/genes.js";
import { notice } from "exprkit/labels.js";
import * as sheet from "exprkit/sheet.js";
import { plain, shortNames, widest } from "exprkit/text.js";
import { DOWN, INK, UP, fontSize } from "exprkit/theme.js";

const ROW = 15;
const REACH = 2.5;
const SCALE = [
  [0, DOWN],
  [0.5, "#f7f7f7"],
  [1, UP],
];

function standardised(cells) {
  const values = cells.map((cell) => cell.value).filter(Number.isFinite);
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  const spread = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length) || 1;
  return cells.map((cell) => (cell.value - mean) / spread);
}

function groupsInOrder(classNames, width) {
  const along = sheet.axisColumn?.values;
  const groups = sheet.groupsOf(
    sheet.classColumn,
    sheet.everySample,
    width < 500 ? 16 : classNames.length > 2 ? 30 : 50,
  );
  let end = 0;
  return groups
    .filter((group) => !classNames.length || classNames.includes(group.name))
    .map((group) => {
      const samples = along ? group.samples.toSorted((a, b) => along[a] - along[b]) : group.samples;
      return { ...group, samples, start: end - 0.5, end: (end += samples.length) - 0.5 };
    });
}

/** `classNames` are the classes to show; all if there is none. Each cell's `customdata` is its gene. */
export function describeHeatmap(listed, classNames, width) {
  const shown = listed.filter((gene) => genes.valuesOf(gene));
  if (!shown.length)
    return {
      data: [],
      layout: {
        height: 150,
        annotations: [notice("No gene to show.")],
        xaxis: { visible: false },
        yaxis: { visible: false },
      },
    };
  const groups = groupsInOrder(classNames, width);
  const samples = groups.flatMap((group) => group.samples);
  const cells = shown.map(genes.valuesOf).map((row) => samples.map((sample) => row[sample]));
  const size = fontSize(width) - 1;
  const geneNames = shortNames(shown.map(genes.nameOf), width < 500 ? 14 : 26);
  const sampleWidth = (width - widest(geneNames, size) - 90) / samples.length;
  const sampleNames =
    sampleWidth > size + 1
      ? shortNames(
          samples.map((sample) => sheet.names[sample]),
          22,
        )
      : [];
  const level = groups.every((group) => widest([group.label], size + 1) + 6 < group.samples.length * sampleWidth);
  const margin = {
    t:
      16 +
      (level
        ? 18
        : widest(
            groups.map((group) => group.label),
            size + 1,
          )),
    b: 14 + widest(sampleNames, size),
  };

  const told = samples.map((sample) => sheet.sampleText(sample, sheet.axisColumn));
  const colours = {
    type: "heatmap",
    z: cells.map(standardised),
    text: cells.map((row, i) =>
      row.map((cell, j) => `<b>${geneNames[i]}</b> in ${told[j]}${cell.filled ? "<br>filled" : ""}`),
    ),
    customdata: shown.map((gene) => samples.map(() => gene)),
    hoverinfo: "text",
    colorscale: SCALE,
    zmin: -REACH,
    zmax: REACH,
    colorbar: {
      title: { text: "SDs from the mean", side: "right" },
      thickness: 10,
      outlinewidth: 0,
      lenmode: "pixels",
      len: 150,
      y: 1,
      yanchor: "top",
    },
  };
  const filled = cells.flatMap((row, y) => row.flatMap((cell, x) => (cell.filled ? [{ x, y }] : [])));
  const marker = { color: INK, size: Math.max(1.5, Math.min(4, sampleWidth / 2)) };
  const dots = {
    x: filled.map((cell) => cell.x),
    y: filled.map((cell) => cell.y),
    mode: "markers",
    marker,
    hoverinfo: "skip",
  };

  const above = { yref: "paper", ysizemode: "pixel", yanchor: 1, y0: 3, y1: 10, line: { width: 0 } };
  const bands = groups.map((group) => ({
    type: "rect",
    x0: group.start,
    x1: group.end,
    fillcolor: group.colour,
    ...above,
  }));
  const between = { type: "line", yref: "paper", y0: 0, y1: 1, line: { color: "#fff", width: 2 } };
  const borders = groups.slice(1).map((group) => ({ x0: group.start, x1: group.start, ...between }));
  const heading = { yref: "paper", y: 1, yanchor: "bottom", yshift: 11, showarrow: false, textangle: level ? 0 : -90 };
  const ticks = (ticktext) => ({
    ticktext,
    tickvals: ticktext.map((_, i) => i),
    tickfont: { size },
    ticks: "",
    showline: false,
    fixedrange: true,
  });
  const along = sheet.axisColumn ? `Samples, by ${plain(sheet.axisColumn.name)}` : "";
  return {
    data: [colours, dots],
    layout: {
      height: Math.max(150, ROW * shown.length) + margin.t + margin.b + (along ? 24 : 0),
      margin,
      xaxis: { ...ticks(sampleNames), tickangle: -90, range: [-0.5, samples.length - 0.5], title: along },
      yaxis: { ...ticks(geneNames), range: [shown.length - 0.5, -0.5] },
      shapes: sheet.classColumn ? [...bands, ...borders] : [],
      annotations: groups
        .filter((group) => group.label)
        .map((group) => ({ x: (group.start + group.end) / 2, text: group.label, ...heading })),
    },
  };
}
