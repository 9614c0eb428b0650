// Brings the page to life: the figures and tables that Python described, then the sections' own scripts.

import { data } from "exprkit/embedded.js";
import { opener } from "exprkit/choice.js";
import { element } from "exprkit/dom.js";
import { Figure } from "exprkit/figure.js";
import { acceptLists, searcher } from "exprkit/search.js";
import { Table } from "exprkit/table.js";

function described({ title, numeric, isTiny, values, opens, positions }) {
  const column = { title, numeric, value: (row) => values[row] };
  if (opens) column.show = (row) => opener(opens, positions[row], values[row]);
  const hasFractions = numeric && values.some((value) => value % 1);
  if (hasFractions && !isTiny) column.show = (row) => values[row]?.toFixed(2).replace("-0.00", "0.00") ?? "";
  return column;
}

function showTable(box, { name, columns }) {
  const rows = columns[0].values.map((_, row) => row);
  const search = searcher(columns.filter((column) => !column.numeric).map((column) => column.values));
  const field = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${name}` });
  if (rows.length > 10) box.append(element("div", { className: "controls" }, field));
  box.style.maxWidth = `${Math.max(36, 12 * columns.length)}rem`;
  const table = new Table(box);
  table.define(name, columns.map(described), (sorted) => search(sorted(rows), field.value).rows);
  acceptLists(field);
  field.oninput = () => table.refresh();
}

for (const script of data.scripts) await import(`exprkit/${script}`);
for (const [id, stored] of Object.entries(data.figures)) {
  new Figure(document.getElementById(id), () => structuredClone(stored));
}
for (const [id, stored] of Object.entries(data.tables)) showTable(document.getElementById(id), stored);
document.body.classList.add("ready");
