// Links the plots and the table of genes to the chosen comparison and the chosen gene.

import { onChoice } from "exprkit/choice.js";
import { button, offer } from "exprkit/dom.js";
import { Figure } from "exprkit/figure.js";
import { geneColumns } from "exprkit/gene-columns.js";
import * as filter from "exprkit/gene-filter.js";
import { GeneScatter, MA, VOLCANO } from "exprkit/gene-scatter.js";
import { describeValues } from "exprkit/gene-values.js";
import * as genes from "exprkit/genes.js";
import { describeHeatmap } from "exprkit/heatmap.js";
import * as sheet from "exprkit/sheet.js";
import { Table } from "exprkit/table.js";
import { count, decimals, rounded, shortened } from "exprkit/text.js";

const MOST_NAMED = 10;
const HEATMAP_ROWS = 30;
const byId = (id) => document.getElementById(id);
const [comparisonMenu, alongMenu] = [byId("comparison"), byId("along")];
/** `named` are the genes whose points carry a name. */
const state = { comparison: undefined, gene: undefined, named: [] };

export const chooseOnClick = { plotly_click: ({ points: [point] }) => reveal(point.customdata) };

function scatterFigure(id, kind) {
  const scatter = new GeneScatter(kind);
  const figure = new Figure(byId(id), (options) => scatter.describe(state, options), {
    ...chooseOnClick,
    plotly_relayout: () => zoom({ x: [...figure.plot.layout.xaxis.range], y: [...figure.plot.layout.yaxis.range] }),
    plotly_doubleclick: () => setTimeout(() => zoom(scatter.home)),
  });
  function zoom(ranges) {
    scatter.zoom(ranges);
    figure.redraw();
  }
  return figure;
}

const values = new Figure(byId("gene-values"), ({ width }) =>
  describeValues(state.gene, sheet.columns[alongMenu.value], width),
);
const scatters = Object.entries({ volcano: VOLCANO, ma: MA })
  .filter(([id]) => byId(id))
  .map(([id, kind]) => scatterFigure(id, kind));
const table = new Table(byId("gene-table"), { printed: 40, onDraw: markChosenRow });
const heatmap = new Figure(
  byId("heatmap"),
  ({ width }) => ({
    name: `heatmap ${state.comparison.name}`,
    ...describeHeatmap(table.rows.slice(0, HEATMAP_ROWS), state.comparison.classes, width),
  }),
  chooseOnClick,
);

function markChosenRow() {
  for (const line of byId("gene-table").querySelectorAll("tr[data-row]")) {
    line.classList.toggle("chosen", Number(line.dataset.row) === state.gene);
  }
}

function geneSentence({ comparison, gene }) {
  const result = genes.resultOf(comparison, gene);
  const about = genes.notes[0]?.values[gene];
  const name = `${genes.nameOf(gene)}${about ? ` (${shortened(about, 60)})` : ""}`;
  if (!result || !comparison.tested) return `${name}.`;
  const numbers = [
    Number.isNaN(result.effect) ? "" : `, ${comparison.effectName} ${decimals(result.effect)}`,
    Number.isNaN(result.qvalue) ? "" : `, q = ${rounded(result.qvalue)}`,
  ];
  return `${name}: ${genes.verdict(comparison, gene)}${numbers.join("")}.`;
}

function chooseGene(gene) {
  state.gene = gene;
  byId("gene-result").textContent = geneSentence(state);
  markChosenRow();
  [values, ...scatters].forEach((figure) => figure.redraw());
}

function reveal(gene) {
  chooseGene(gene);
  values.plot.scrollIntoView({ block: "nearest" });
}

function findRows(sorted) {
  const { rows, says } = filter.find(state.comparison, sorted);
  const notable = (gene) => filter.isSearching() || genes.resultOf(state.comparison, gene).call > genes.UNCHANGED;
  byId("gene-count").textContent = says;
  state.named = rows.slice(0, MOST_NAMED).filter(notable);
  [...scatters, heatmap].forEach((figure) => figure.redraw());
  return rows;
}

function chooseComparison() {
  const comparison = (state.comparison = genes.comparisons[comparisonMenu.value]);
  byId("comparison-name").textContent = `${comparison.name}.`;
  byId("comparison-result").textContent = comparison.sentence;
  filter.adaptTo(comparison);
  table.define(comparison.name, geneColumns(comparison), findRows);
  chooseGene(table.rows[0] ?? comparison.genes[0]);
}

async function copyNames({ target }) {
  await navigator.clipboard.writeText(table.rows.map(genes.nameOf).join("\n"));
  target.textContent = `Copied ${count(table.rows.length)}`;
  setTimeout(() => (target.textContent = "Copy names"), 2000);
}

/** The volcano and the MA plot share a place. Each has both buttons, so the focus moves with the choice. */
function showScatter(id) {
  byId("genes").dataset.shown = id;
  document.querySelector(`#${id} [data-scatter=${id}]`).focus();
}

for (const choice of document.querySelectorAll("[data-scatter]"))
  choice.onclick = () => showScatter(choice.dataset.scatter);
offer(alongMenu, sheet.columns.length ? sheet.columnChoices : [["", "nothing"]]);
alongMenu.selectedIndex = Math.max(0, sheet.columns.indexOf(sheet.axisColumn ?? sheet.classColumn));
alongMenu.onchange = () => values.redraw();
comparisonMenu.onchange = chooseComparison;
table.downloads.append(button("Copy names", copyNames));
filter.form.onsubmit = (event) => event.preventDefault();
filter.form.oninput = () => {
  table.refresh();
  if (filter.isSearching() && table.rows.length) chooseGene(table.rows[0]);
};
byId("gene-table").addEventListener("click", ({ target }) => {
  const line = target.closest("tr[data-row]");
  if (line) chooseGene(Number(line.dataset.row));
});
onChoice(({ comparison, gene }) => {
  if (comparison !== undefined) {
    comparisonMenu.value = comparison;
    chooseComparison();
  }
  if (gene === undefined) byId("genes").scrollIntoView();
  else reveal(Number(gene));
});
chooseComparison();
