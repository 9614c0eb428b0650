// The columns of the table of genes, on the page and in its download.

import { opener } from "exprkit/choice.js";
import { element } from "exprkit/dom.js";
import * as genes from "exprkit/genes.js";
import { decimals, rounded, shortened } from "exprkit/text.js";

/** With more classes than this, their means are only in the download. */
const MOST_CLASSES = 4;
const TONES = { [genes.HIGHER]: "up", [genes.LOWER]: "down", [genes.DIFFERENT]: "different" };

/** The page holds its numbers to about five digits. */
const trusted = (number, digits = 4) => Number(number.toPrecision(digits));
const orBlank = (number, format = decimals) => (Number.isNaN(number) ? "" : format(number));

function nameColumns() {
  const show = (gene) => opener("gene", gene, shortened(genes.nameOf(gene), 60));
  const name = { title: "Gene", value: genes.nameOf, show };
  const id = {
    title: "ID",
    value: (gene) => genes.ids[gene],
    show: (gene) => shortened(genes.ids[gene], 18),
    className: "name quiet",
  };
  return genes.symbols ? [name, id] : [name];
}

function resultColumns(comparison) {
  const result = (gene) => genes.resultOf(comparison, gene);
  const numbers = (title, field, digits) => ({
    title,
    numeric: true,
    value: (gene) => trusted(result(gene)[field], digits),
  });
  const effect = { ...numbers(comparison.effectName, "effect"), show: (gene) => orBlank(result(gene).effect) };
  if (!comparison.tested) return [effect];
  const verdict = (gene) => genes.verdict(comparison, gene);
  const show = (gene) => element("span", { className: `call ${TONES[result(gene).call] ?? ""}` }, verdict(gene));
  const lowest = {
    title: "Lowest in",
    value: (gene) => (result(gene).call > genes.UNCHANGED ? result(gene).lowest : ""),
  };
  return [
    { title: "Contrast", value: () => comparison.name, only: "file" },
    { title: "Result", value: verdict, show, className: "words verdict" },
    ...(comparison.highest ? [lowest] : []),
    comparison.hasEffect
      ? effect
      : {
          title: comparison.evidenceTitle,
          numeric: true,
          value: (gene) => trusted(comparison.evidence[comparison.rows[gene]]),
        },
    { ...numbers("p-value", "pval", 3), only: "file" },
    { ...numbers("q-value", "qvalue", 3), show: (gene) => orBlank(result(gene).qvalue, rounded) },
  ];
}

function classColumns({ name, size, mean, measured }, onPage) {
  const value = (gene) => trusted(mean[gene], 5);
  const share = (gene) =>
    element("small", { className: measured[gene] < size ? "short" : "" }, ` ${measured[gene]}/${size}`);
  const show = (gene) => element("span", {}, orBlank(mean[gene]), measured ? share(gene) : "");
  return [
    ...(onPage ? [{ title: `Mean in ${name}`, numeric: true, value, show, only: "page" }] : []),
    { title: `Mean in ${name}`, numeric: true, value, only: "file" },
    {
      title: `Measured in ${name}, of ${size}`,
      numeric: true,
      value: (gene) => measured?.[gene] ?? size,
      only: "file",
    },
  ];
}

export function geneColumns(comparison) {
  const compared = genes.classes.filter(
    (entry) => !comparison.classes.length || comparison.classes.includes(entry.name),
  );
  const level = {
    title: `Mean ${genes.unit}`,
    numeric: true,
    value: (gene) => trusted(genes.level[gene], 5),
    show: (gene) => orBlank(genes.level[gene]),
  };
  const note = ({ title, values }, i) => ({
    title,
    value: (gene) => values[gene],
    show: (gene) => (values[gene] ?? "").replace(/(?<=^.{60}).{2,}/su, "…"),
    className: "words quiet",
    only: i ? "file" : undefined,
  });
  return [
    ...nameColumns(),
    ...resultColumns(comparison),
    ...(compared.length ? [] : [level]),
    ...compared.flatMap((entry) => classColumns(entry, compared.length <= MOST_CLASSES)),
    ...genes.notes.map(note),
    ...(genes.warning ? [{ title: "Warning", value: () => genes.warning, only: "file" }] : []),
  ];
}
