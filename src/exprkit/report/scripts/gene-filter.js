// Which genes the table shows: by significance, direction, size of change, and name.

import { offer } from "exprkit/dom.js";
import * as genes from "exprkit/genes.js";
import { acceptLists } from "exprkit/search.js";
import { count, counted } from "exprkit/text.js";

const MOST_UNKNOWN = 12;
export const form = document.getElementById("gene-filter");
const controls = form.elements;
acceptLists(controls.search);

export const isSearching = () => controls.search.value.trim() !== "";

/** Offers the choices that the comparison has. One without a significant gene starts by showing all. */
export function adaptTo(comparison) {
  const { words, totals } = comparison;
  const significant = totals[genes.HIGHER] + totals[genes.LOWER] + totals[genes.DIFFERENT];
  const directions = comparison.highest
    ? comparison.classes.map((name) => `highest in ${name}`)
    : [genes.HIGHER, genes.LOWER].filter((call) => totals[call]).map((call) => words[call]);
  const choices = [
    ["significant", `significant (${count(significant)})`],
    ...directions.map((text) => [`is ${text}`, text]),
  ];
  const untested = totals[genes.UNTESTED] ? [[`is ${words[genes.UNTESTED]}`, words[genes.UNTESTED]]] : [];
  // "All" stays chosen only if the reader chose it.
  if (controls.show.selectedIndex === 0) controls.show.replaceChildren();
  offer(controls.show, [...(significant ? choices : []), ["all", "all genes"], ...untested]);
  controls.change.labels[0].firstChild.textContent = `Least ${comparison.effectName}`;
}

function passes(comparison) {
  const [shown, least] = [controls.show.value, Number(controls.change.value)];
  const most = controls.qvalue.value === "" ? Infinity : Number(controls.qvalue.value);
  return (gene) => {
    const { call, effect, qvalue } = genes.resultOf(comparison, gene);
    const wanted =
      shown === "all" ||
      (shown === "significant" ? call > genes.UNCHANGED : shown === `is ${genes.verdict(comparison, gene)}`);
    return wanted && (least <= 0 || Math.abs(effect) >= least) && (most === Infinity || qvalue <= most);
  };
}

function filterWords(comparison) {
  const limits = [
    Number(controls.change.value) > 0 && `a ${comparison.effectName} of at least ${controls.change.value} either way`,
    controls.qvalue.value !== "" && `a q-value of at most ${controls.qvalue.value}`,
  ].filter(Boolean);
  const shown = controls.show.value === "all" ? "" : `: ${controls.show.value.replace(/^is /, "")}`;
  return `${shown}${limits.length ? `, with ${limits.join(" and ")}` : ""}.`;
}

function searchWords(comparison, found, unknown) {
  const more = unknown.length > MOST_UNKNOWN ? ` and ${unknown.length - MOST_UNKNOWN} more` : "";
  const withReason = (name) => (genes.whyDropped(name) ? `${name} (filtered out: ${genes.whyDropped(name)})` : name);
  const absent = found.filter((gene) => !genes.resultOf(comparison, gene)).length;
  return [
    ` found${comparison.tested ? ", significant or not" : ""}.`,
    unknown.length
      ? ` Not among the analysed genes: ${unknown.slice(0, MOST_UNKNOWN).map(withReason).join(", ")}${more}.`
      : "",
    absent ? ` The results of ${count(absent)} more are left out of this page.` : "",
  ].join("");
}

/** The `rows` to show, and a sentence that `says` which they are. A search looks at every gene, whatever the filters. */
export function find(comparison, sorted) {
  const listed = sorted(Array.from(comparison.genes));
  for (const name of ["show", "change", "qvalue"]) controls[name].disabled = isSearching();
  if (!isSearching()) {
    const rows = listed.filter(passes(comparison));
    return { rows, says: counted(rows.length, "gene") + filterWords(comparison) };
  }
  const absent = [...genes.ids.keys()].filter((gene) => !genes.resultOf(comparison, gene));
  const { rows: found, unknown } = genes.search([...listed, ...absent], controls.search.value);
  const rows = found.filter((gene) => genes.resultOf(comparison, gene));
  const name = controls.search.value.trim();
  const lacking = !genes.search.exactly(name).size && genes.whyDropped(name) ? [name] : unknown;
  return { rows, says: counted(rows.length, "gene") + searchWords(comparison, found, lacking) };
}
