// The look that all figures share, with room for titles and legends of any length.

import { data } from "exprkit/embedded.js";
import { FONT, shortNames, widest, wrapped } from "exprkit/text.js";

export const { up: UP, down: DOWN, muted: MUTED, ink: INK } = data.look;
export const HOLLOW = "#ffffff";
const LINE = 19;
/** The room that a legend's symbol takes beside its text. */
const LEGEND_KEY = 46;
const AXIS = {
  automargin: true,
  showgrid: false,
  zeroline: false,
  showline: true,
  linecolor: "#8895a2",
  ticks: "outside",
  tickcolor: "#8895a2",
  ticklen: 4,
  exponentformat: "power",
};

export const colour = (index) => data.look.colours[index % data.look.colours.length];

/** When the colours run out, the shape changes. */
export const shape = (index) =>
  data.look.shapes[Math.floor(index / data.look.colours.length) % data.look.shapes.length];

export const fontSize = (width) => (width < 400 ? 10 : 12);

const lines = (text) => (text ? text.split("<br>").length : 0);

function axis(given = {}, room, size) {
  const title = { text: wrapped(given.title ?? "", room, size), standoff: 8, font: { size } };
  return { ...AXIS, ...given, title };
}

/** Ticks for an axis that has `names`, the `first` of them at 0 unless it says otherwise. */
function ticked(given, letters) {
  if (!given?.names) return given;
  const tickvals = given.names.map((_, i) => i + (given.first ?? 0));
  return { ...given, tickvals, ticktext: shortNames(given.names, letters), ticks: "" };
}

/** The layout with the names of its axes as ticks. Those along the foot stand upright if they must, and add height. */
function withTicks(layout, width, size) {
  const letters = Math.min(30, Math.round(width / 22));
  const [xaxis, yaxis] = [ticked(layout.xaxis, letters), ticked(layout.yaxis, letters)];
  const height = layout.height ?? (width < 400 ? 270 : 330);
  if (!xaxis?.names) return { ...layout, yaxis, height };
  const room = (width - 50 - widest(yaxis?.ticktext ?? [], size)) / xaxis.names.length;
  const longest = widest(xaxis.ticktext, size);
  const upright = { tickangle: -90, tickfont: { size: Math.min(size, room) } };
  const isLevel = longest + 6 < room;
  return {
    ...layout,
    xaxis: { ...xaxis, ...(isLevel ? { tickangle: 0 } : upright) },
    yaxis,
    height: height + (isLevel ? 0 : longest - size),
  };
}

function legendHeight(names, width, size) {
  if (!names.length) return 0;
  const perRow = Math.max(1, Math.floor((width - 10) / (widest(names, size) + LEGEND_KEY)));
  const inOneRow = names.reduce((sum, name) => sum + widest([name], size) + LEGEND_KEY, 0) < width - 70;
  return (inOneRow ? 1 : Math.ceil(names.length / perRow)) * LINE * Math.max(...names.map(lines)) + 10;
}

/** `layout.height` is that of the plot and its axes. Titles are plain strings. A trace with a name is in the legend. */
export function styled({ data: traces, layout: given }, width) {
  const size = fontSize(width);
  const layout = withTicks(given, width, size);
  const named = traces.map((trace) => ({
    ...trace,
    name: wrapped(trace.name ?? "", width - 2 * LEGEND_KEY, size),
    showlegend: Boolean(trace.name),
  }));
  const title = wrapped(layout.title ?? "", width - 20, size + 1);
  const titleHeight = title ? lines(title) * (size + 5) + 8 : 0;
  const top = titleHeight + legendHeight(named.map((trace) => trace.name).filter(Boolean), width, size);
  const height = layout.height + top;
  return {
    data: named,
    layout: {
      hovermode: "closest",
      // A finger that drags over a plot means to scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      hoverlabel: { bgcolor: "#fff", bordercolor: "#8895a2", font: { color: INK, family: FONT }, align: "left" },
      font: { family: FONT, size, color: INK },
      ...layout,
      width,
      height,
      margin: { l: 50, r: 14, b: 40, ...layout.margin, t: top + (layout.margin?.t ?? 10) },
      title: {
        text: title,
        font: { size: size + 1, weight: 700 },
        x: 12 / width,
        y: 1 - (size + 4) / height,
        yanchor: "bottom",
      },
      showlegend: top > titleHeight,
      legend: {
        orientation: "h",
        xref: "container",
        yref: "container",
        x: 4 / width,
        y: 1 - titleHeight / height,
        yanchor: "top",
        maxheight: height,
        itemsizing: "constant",
        traceorder: "normal",
        bgcolor: "transparent",
      },
      xaxis: axis(layout.xaxis, width - 90, size),
      yaxis: axis(layout.yaxis, layout.height - 60, size),
    },
  };
}
