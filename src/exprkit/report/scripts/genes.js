// The genes: their names, their values in each sample, and their results in each comparison.

import { data } from "exprkit/embedded.js";
import { searcher } from "exprkit/search.js";
import * as sheet from "exprkit/sheet.js";

export const { ids, symbols, notes, level, unit, classes, comparisons, warning, hasFills } = data.sections.genes;
const { values, dropped } = data.sections.genes;

/** The codes of a comparison's `calls`. */
export const [UNTESTED, UNCHANGED, HIGHER, LOWER, DIFFERENT] = [0, 1, 2, 3, 4];

export const nameOf = (gene) => symbols?.[gene] || ids[gene];
export const search = searcher(
  symbols ? [symbols, ids] : [ids],
  notes.map((note) => note.values),
);

const searchDropped = searcher(dropped.names);

/** Why the gene with exactly this name was filtered out before the tests, if it was. */
export function whyDropped(name) {
  const [row] = searchDropped.exactly(name);
  return dropped.reasons[row];
}

/** Each sample's `value` (NaN in a gap) and whether it was `filled`; nothing if the page lacks the gene's values. */
export function valuesOf(gene) {
  const row = values.rows[gene];
  if (row < 0) return undefined;
  const codes = values.codes.subarray(row * sheet.names.length, (row + 1) * sheet.names.length);
  return Array.from(codes, (code) => ({
    value: code ? values.low[row] + ((code >> 1) - 1) * values.step[row] : NaN,
    filled: (code & 1) === 1,
  }));
}

/** What a comparison says of a gene; nothing if the page lacks it. Only a test of many classes has a `highest`. */
export function resultOf(comparison, gene) {
  if (!comparison.rows) {
    comparison.rows = new Int32Array(ids.length).fill(-1);
    comparison.genes.forEach((listed, row) => (comparison.rows[listed] = row));
  }
  const row = comparison.rows[gene];
  if (row < 0) return undefined;
  const { calls, effect, logP, logQ, highest, lowest, classes } = comparison;
  return {
    call: calls[row],
    effect: effect[row],
    pval: 10 ** -logP[row],
    qvalue: 10 ** -logQ[row],
    highest: highest && classes[highest[row]],
    lowest: lowest && classes[lowest[row]],
  };
}

/** A gene's result in words, such as "higher in Tumor". */
export function verdict(comparison, gene) {
  const { call, highest } = resultOf(comparison, gene);
  return call === DIFFERENT && highest ? `highest in ${highest}` : comparison.words[call];
}
