// Names beside the points of a plot, where there is room.

import { INK, fontSize } from "exprkit/theme.js";
import { widthOf } from "exprkit/text.js";

const MOST_COVERED = 1;

/** An axis range that holds the values with a little to spare. */
export function span(values, spare = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const margin = (high - low) * spare || 1;
  return [low - margin, high + margin];
}

/**
 * Annotations for `points` ({ x, y, text, chosen }), the most important first. A name that would print over another
 * name, or over more than a few points of the `cloud`, is left out. `ranges` are those of the axes, and `width` the figure's.
 */
export function labels(points, ranges, width, cloud = []) {
  const size = fontSize(width) - 1;
  const area = { width: width - 75, height: width < 400 ? 210 : 270 };
  const pixel = (value, [low, high], length) => ((value - low) / (high - low)) * length;
  const placeOf = ({ x, y }) => [pixel(x, ranges.x, area.width), pixel(y, ranges.y, area.height)];
  const [places, others] = [points.map(placeOf), cloud.map(placeOf)];
  // A name must not hide another of these points either.
  const taken = places.map(([x, y]) => ({ left: x - 4, right: x + 4, y, height: 4 }));
  const isFree = (box) =>
    box.left >= 0 &&
    box.right <= area.width &&
    Math.abs(box.y - area.height / 2) < area.height / 2 &&
    !taken.some(
      (other) =>
        box.left < other.right && other.left < box.right && Math.abs(box.y - other.y) < box.height + other.height,
    ) &&
    others.filter(([x, y]) => x > box.left && x < box.right && Math.abs(y - box.y) < box.height).length <= MOST_COVERED;

  return points.flatMap(({ x, y, text, chosen }, i) => {
    const [across, up] = places[i];
    if (!(across >= 0 && across <= area.width && up >= 0 && up <= area.height)) return [];
    const length = widthOf(text, size) * (chosen ? 1.15 : 1) + 4;
    const sides = across > area.width / 2 ? [1, -1] : [-1, 1];
    const options = [0, 14, -14, 26, -26].flatMap((rise) =>
      sides.map((side) => {
        const left = side > 0 ? across + 8 : across - 8 - length;
        return { side, rise, left, right: left + length, y: up + rise, height: size / 2 + 1.5 };
      }),
    );
    const place = options.find(isFree) ?? (chosen && options[1]);
    if (!place) return [];
    taken.push(place);
    const line = { ax: 9 * place.side, ay: -place.rise, arrowhead: 0, arrowwidth: 0.7, arrowcolor: "#52606d" };
    const font = { size, color: INK, weight: chosen ? 700 : 400 };
    const backing = { bgcolor: "rgba(255,255,255,0.55)", borderpad: 0, standoff: chosen ? 6 : 2 };
    return [{ x, y, text, font, xanchor: place.side > 0 ? "left" : "right", ...line, ...backing }];
  });
}

/** A ring around a point, as a shape of the layout. */
export function ring(x, y) {
  const box = { xsizemode: "pixel", ysizemode: "pixel", x0: -6, x1: 6, y0: -6, y1: 6 };
  return { type: "circle", xanchor: x, yanchor: y, ...box, line: { color: INK, width: 1.5 } };
}

/** Words in the middle of a plot that has nothing to show. */
export const notice = (text) => ({ text, showarrow: false, xref: "paper", yref: "paper" });
