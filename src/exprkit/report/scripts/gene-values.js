// One gene's value in every sample, by class or along any column of the sheet. Filled values are hollow.

import * as genes from "exprkit/genes.js";
import { notice } from "exprkit/labels.js";
import * as sheet from "exprkit/sheet.js";
import { decimals, plain, shortened, widest } from "exprkit/text.js";
import { HOLLOW, INK, fontSize } from "exprkit/theme.js";

const GOLDEN = 0.618034;
const ROW = 17;

const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const measured = (cells, samples) =>
  samples
    .map((sample) => cells[sample])
    .filter((cell) => !cell.filled)
    .map((cell) => cell.value);

function points(cells, group, place, column) {
  const samples = group.samples.filter((sample) => place[sample] !== null);
  const told = ({ value, filled }) => `${decimals(value)}${filled ? " (filled, not measured)" : ""}`;
  return {
    x: samples.map((sample) => place[sample]),
    y: samples.map((sample) => cells[sample].value),
    text: samples.map((sample) => `${sheet.sampleText(sample, column)}<br>${told(cells[sample])}`),
    hoverinfo: "text",
    mode: "markers",
    marker: {
      size: sheet.pointSize - 1,
      symbol: group.shape,
      color: samples.map((sample) => (cells[sample].filled ? HOLLOW : group.colour)),
      line: { color: group.colour, width: 1.2 },
    },
  };
}

/** A legend entry of its own, since a trace's first point may be hollow. */
function key(name, marker) {
  return { name, x: [null], y: [null], mode: "markers", marker };
}

function classKeys(classes) {
  return classes
    .filter((group) => group.label)
    .map((group) => key(group.label, { color: group.colour, symbol: group.shape }));
}

function alongNumbers(cells, classes, column) {
  const lines = classes.map((group) => {
    const at = (x) =>
      measured(
        cells,
        group.samples.filter((sample) => column.values[sample] === x),
      );
    const x = [...new Set(group.samples.map((sample) => column.values[sample]))].filter(
      (each) => each !== null && at(each).length,
    );
    x.sort((a, b) => a - b);
    return {
      x,
      y: x.map((each) => mean(at(each))),
      mode: "lines",
      line: { color: group.colour, width: 1.5 },
      hoverinfo: "skip",
    };
  });
  const dots = classes.map((group) => points(cells, group, column.values, column));
  return {
    data: [...(column.isTime ? lines : []), ...dots, ...classKeys(classes)],
    layout: { xaxis: { title: plain(column.name) } },
  };
}

function inStrips(cells, classes, column, width) {
  const strips = sheet.groupsOf(column, sheet.everySample, Math.round(width / 18));
  const place = [];
  const means = { x: [], y: [], mode: "lines", line: { color: INK, width: 2 }, hoverinfo: "skip" };
  strips.forEach(({ samples }, strip) => {
    const spread = Math.min(0.6, 0.12 * samples.length);
    samples.forEach((sample, i) => (place[sample] = strip + spread * (((0.5 + i * GOLDEN) % 1) - 0.5)));
    const centre = mean(measured(cells, samples).filter(Number.isFinite));
    means.x.push(strip - 0.35, strip + 0.35, null);
    means.y.push(centre, centre, null);
  });
  const ticktext = strips.map((strip) => strip.label);
  const xaxis = {
    tickvals: strips.map((_, i) => i),
    ticktext,
    tickangle: 0,
    ticks: "",
    range: [-0.6, strips.length - 0.4],
  };
  const dots = classes.map((group) => points(cells, group, place, column));
  return {
    data: [...dots, means, ...(column === sheet.classColumn ? [] : classKeys(classes))],
    layout: { xaxis },
    crowded: (widest(ticktext, fontSize(width)) + 8) * strips.length > width - 80,
  };
}

/** Names that have no room side by side are read down the left edge. */
function turned({ data, layout: { xaxis, yaxis, ...layout } }) {
  const height = Math.max(300, ROW * xaxis.tickvals.length + 60);
  return {
    data: data.map((trace) => ({ ...trace, x: trace.y, y: trace.x })),
    layout: { ...layout, height, xaxis: yaxis, yaxis: { ...xaxis, range: xaxis.range.toReversed(), showgrid: true } },
  };
}

export function describeValues(gene, column, width) {
  const name = genes.nameOf(gene);
  const title = plain(shortened(name, 50));
  const cells = genes.valuesOf(gene);
  if (!cells) {
    const annotations = [notice("This gene’s values are left out,<br>to keep the page small.")];
    return { name, data: [], layout: { title, annotations, xaxis: { visible: false }, yaxis: { visible: false } } };
  }
  const classes = sheet.groupsOf(
    sheet.classColumn,
    sheet.everySample.filter((sample) => !Number.isNaN(cells[sample].value)),
  );
  const figure = column?.values ? alongNumbers(cells, classes, column) : inStrips(cells, classes, column, width);
  // The key stays for a gene without fills, so that the table below does not jump.
  if (genes.hasFills) figure.data.push(key("filled, not measured", { color: HOLLOW, line: { color: INK, width: 1 } }));
  Object.assign(figure.layout, { title, yaxis: { title: plain(genes.unit) } });
  return { name, ...(figure.crowded ? turned(figure) : figure) };
}
