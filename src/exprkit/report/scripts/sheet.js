// The samples, and the columns of their sheet. A column has `values`, or `levels` and a code for each sample.

import { data } from "exprkit/embedded.js";
import { MUTED, colour, shape } from "exprkit/theme.js";
import { plain, rounded, shortNames } from "exprkit/text.js";

/** A legend of this many entries has room for long names. */
const FEW_LEVELS = 8;

export const { names, columns } = data.sheet;
export const everySample = names.map((_, sample) => sample);
export const classColumn = columns[data.sheet.classColumn];
/** The time or the outcome, if the study has one. */
export const axisColumn = columns[data.sheet.axisColumn];
export const columnChoices = columns.map((column, i) => [i, column.name]);

/** The samples of each level that has any, with how to draw them. Without a column there is one nameless group. */
export function groupsOf(column, samples = everySample, letters = column?.levels.length > FEW_LEVELS ? 30 : 60) {
  if (!column) return [{ label: "", colour: colour(0), shape: shape(0), samples }];
  const labels = shortNames(column.levels, letters);
  const groups = column.levels.map((name, code) => ({
    name,
    code,
    label: labels[code],
    colour: colour(code),
    shape: shape(code),
  }));
  groups.push({ name: "not given", code: -1, label: "not given", colour: MUTED, shape: shape(0) });
  return groups
    .map((group) => ({ ...group, samples: samples.filter((sample) => column.codes[sample] === group.code) }))
    .filter((group) => group.samples.length);
}

/** What a point tells of its sample: the name, and its entry in the class column and in these. */
export function sampleText(sample, ...shown) {
  const entries = [...new Set([classColumn, ...shown])].filter(Boolean).flatMap((column) => {
    const value = column.levels ? column.levels[column.codes[sample]] : column.values[sample];
    return value == null
      ? []
      : [plain(`${column.name}: ${column.levels ? value : (column.told?.[sample] ?? rounded(value))}`)];
  });
  return [`<b>${plain(names[sample])}</b>`, ...entries].join("<br>");
}

export const pointSize = names.length > 1000 ? 4 : names.length > 100 ? 6 : names.length > 30 ? 7 : 9;
