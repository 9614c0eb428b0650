// A table that is paged, sorted, downloaded and printed. DataTables shows one page of it, so its size costs nothing.

import { DataTable } from "exprkit/embedded.js";
import { button, element } from "exprkit/dom.js";
import { saveCsv, saveExcel } from "exprkit/download.js";
import { count, isMissing, rounded } from "exprkit/text.js";

const PAGE = 10;
const alphabet = new Intl.Collator("en", { numeric: true });

/**
 * Rows are numbers. A column has a `title` and `value(row)`, and may have: `numeric`; `show(row)`, giving text or an
 * element; `className`; and `only`, which is "page" or "file".
 */
export class Table {
  constructor(box, { printed = 100, onDraw = () => {} } = {}) {
    Object.assign(this, { box, printed, onDraw, rows: [], order: undefined });
    this.onScreen = element("div", { className: "on-screen" });
    this.onPaper = element("div", { className: "on-paper" });
    this.downloads = element(
      "div",
      { className: "downloads" },
      "Download",
      button("Excel", () => saveExcel(this.cells(), this.name)),
      button("CSV", () => saveCsv(this.cells(), this.name)),
    );
    box.append(this.onScreen, this.onPaper);
    addEventListener("beforeprint", () => this.print());
  }

  /** `find(sorted)` gives the rows to show, and passes them through `sorted` before any ranking of its own. */
  define(name, columns, find) {
    Object.assign(this, { name, find });
    this.shown = columns.filter((column) => column.only !== "file");
    this.saved = columns.filter((column) => column.only !== "page");
    this.widget?.destroy();
    const table = element("table", { ariaLabel: name }, this.heading());
    this.onScreen.replaceChildren(table);
    this.widget = new DataTable(table, {
      serverSide: true,
      ajax: (request, answer) => answer(this.page(request)),
      columns: this.shown.map((column) => ({
        data: null,
        type: column.numeric ? "num" : "string",
        className: this.classOf(column),
        render: (entry, purpose) => (purpose === "display" ? this.cell(column, entry.row) : ""),
      })),
      createdRow: (line, entry) => (line.dataset.row = entry.row),
      drawCallback: () => this.onDraw(),
      layout: { topStart: null, topEnd: null, bottomStart: ["info", this.downloads], bottomEnd: "paging" },
      language: { info: "_START_ to _END_ of _TOTAL_", infoEmpty: "", emptyTable: "Nothing matches" },
      pageLength: PAGE,
      order: [],
      orderMulti: false,
      autoWidth: false,
    });
  }

  refresh() {
    this.widget.draw();
  }

  page({ draw, start, length, order }) {
    this.rows = this.find((rows) => (order.length ? this.sorted(rows, order[0]) : rows));
    this.box.classList.toggle("one-page", this.rows.length <= PAGE);
    const data = this.rows.slice(start, start + length).map((row) => ({ row }));
    return { draw, data, recordsTotal: this.rows.length, recordsFiltered: this.rows.length };
  }

  /** Empty cells go last in both directions. */
  sorted(rows, { column, dir }) {
    const { value, numeric } = this.shown[column];
    const compare = numeric ? (a, b) => a - b : alphabet.compare;
    const sign = dir === "asc" ? 1 : -1;
    const keyed = rows.map((row) => [value(row), row]);
    keyed.sort(([a], [b]) => isMissing(a) - isMissing(b) || sign * compare(a, b));
    return keyed.map(([, row]) => row);
  }

  classOf(column) {
    return column.className ?? (column.numeric ? "number" : "words");
  }

  heading() {
    const cell = (column) => element("th", { scope: "col", className: this.classOf(column) }, column.title);
    return element("thead", {}, element("tr", {}, ...this.shown.map(cell)));
  }

  cell(column, row) {
    const value = column.value(row);
    const text = isMissing(value) ? "" : column.numeric ? rounded(value) : String(value);
    return element("span", { title: column.numeric ? "" : text }, column.show?.(row) ?? text);
  }

  cells() {
    const body = this.rows.map((row) => this.saved.map((column) => column.value(row)));
    return [this.saved.map((column) => column.title), ...body];
  }

  print() {
    const cell = (column, row) => element("td", { className: this.classOf(column) }, this.cell(column, row));
    const line = (row) => element("tr", {}, ...this.shown.map((column) => cell(column, row)));
    const total = this.rows.length;
    const cut = `The first ${this.printed} of ${count(total)} rows are printed. Download the table for the rest.`;
    const note = total > this.printed ? element("p", { className: "aside" }, cut) : "";
    const body = element("tbody", {}, ...this.rows.slice(0, this.printed).map(line));
    this.onPaper.replaceChildren(note, element("table", {}, this.heading(), body));
  }
}
