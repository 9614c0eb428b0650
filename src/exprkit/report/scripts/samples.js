// The plots with a point for each sample, coloured by any column of the sheet.

import { data } from "exprkit/embedded.js";
import { offer } from "exprkit/dom.js";
import { Figure } from "exprkit/figure.js";
import { labels, ring, span } from "exprkit/labels.js";
import * as sheet from "exprkit/sheet.js";
import { plain, shortNames } from "exprkit/text.js";
import { MUTED, fontSize } from "exprkit/theme.js";

/** In a study this small, every sample is named where there is room. */
const isSmall = sheet.names.length <= 24;
const { plots, flagged } = data.sections.samples;
const controls = document.getElementById("sample-controls").elements;
const shortName = shortNames(sheet.names, 18);

function points(view, samples, column, marker) {
  const pick = (values) => samples.map((sample) => values[sample]);
  return {
    x: pick(view.x),
    y: pick(view.y),
    text: samples.map((sample) => sheet.sampleText(sample, column)),
    hoverinfo: "text",
    customdata: samples,
    mode: "markers",
    marker: { size: sheet.pointSize, line: { color: "#fff", width: 0.5 }, ...marker },
  };
}

function coloured(view, column, width) {
  if (!column?.values) {
    return sheet.groupsOf(column).map(({ samples, label, colour, shape }) => ({
      ...points(view, samples, column, { color: colour, symbol: shape }),
      name: label,
    }));
  }
  const known = sheet.everySample.filter((sample) => column.values[sample] !== null);
  const unknown = sheet.everySample.filter((sample) => column.values[sample] === null);
  const title = { text: shortNames([column.name], 30)[0], side: "right", font: { size: fontSize(width) } };
  const scale = { colorscale: "Viridis", colorbar: { title, thickness: 10, outlinewidth: 0 } };
  return [
    { ...points(view, unknown, column, { color: MUTED }), name: unknown.length ? "not given" : "" },
    points(view, known, column, { color: known.map((sample) => column.values[sample]), ...scale }),
  ];
}

function bars({ x, low, high }) {
  const line = { color: "#c5ced6", width: Math.min(3, 200 / x.length) };
  return {
    x: x.flatMap((at) => [at, at, null]),
    y: x.flatMap((_, i) => [low[i], high[i], null]),
    mode: "lines",
    line,
    hoverinfo: "skip",
  };
}

function describe(view, width) {
  const chosen = controls.sample.value === "" ? [] : [Number(controls.sample.value)];
  const ranges = {
    x: span(view.x, view.inOrder ? 0.04 : 0.1),
    y: span([...view.y, ...(view.low ?? []), ...(view.high ?? [])], 0.1),
  };
  const others = !view.inOrder && isSmall ? sheet.everySample : [];
  const drawn = (samples) => [...new Set(samples)].filter((sample) => view.y[sample] !== null);
  const label = (sample) => ({
    x: view.x[sample],
    y: view.y[sample],
    text: shortName[sample],
    chosen: chosen.includes(sample),
  });
  const column = sheet.columns[controls.colour.value];
  return {
    data: [...(view.low ? [bars(view)] : []), ...coloured(view, column, width)],
    layout: {
      xaxis: {
        range: ranges.x,
        ...(view.inOrder && isSmall ? { names: sheet.names, first: 1 } : { title: plain(view.xTitle) }),
      },
      yaxis: { title: plain(view.yTitle), range: ranges.y },
      annotations: labels(drawn([...chosen, ...flagged, ...others]).map(label), ranges, width),
      shapes: drawn([...chosen, ...flagged]).map((sample) => ring(view.x[sample], view.y[sample])),
    },
  };
}

function choose({ points: [point] }) {
  controls.sample.value = point.customdata;
  redraw();
}

offer(controls.colour, sheet.columns.length ? sheet.columnChoices : [["", "nothing"]]);
controls.colour.selectedIndex = Math.max(0, sheet.columns.indexOf(sheet.classColumn ?? sheet.axisColumn));
offer(controls.sample, [["", "none"], ...sheet.names.entries()]);

const figures = Object.entries(plots).map(([id, views]) => {
  const menu = document.querySelector(`#${id} select`);
  if (menu)
    offer(
      menu,
      views.map((view, i) => [i, view.name]),
    );
  const shown = ({ width }) => describe(views[menu?.value ?? 0], width);
  return new Figure(document.getElementById(id), shown, { plotly_click: choose });
});

function redraw() {
  figures.forEach((figure) => figure.redraw());
}

document.getElementById("samples").addEventListener("change", redraw);
