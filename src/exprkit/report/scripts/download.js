// Saving tables as files. Users' text stays text: a spreadsheet must find no formula and no date in it.

import { DataTable } from "exprkit/embedded.js";
import { element } from "exprkit/dom.js";
import { isMissing, plain } from "exprkit/text.js";

const OFFICE = "http://schemas.openxmlformats.org";
const SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml";

export function save(blob, name, ending) {
  const stem = name.replace(/[^\p{L}\p{N}+-]+/gu, "_").replace(/^_|_$/g, "");
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${[...stem].slice(0, 80).join("")}.${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function csvCell(value) {
  if (isMissing(value)) return "";
  if (typeof value === "number") return String(value);
  // An apostrophe is all that keeps a spreadsheet from running such text as a formula.
  return `"${String(value)
    .replace(/^(?=[=+\-@\t\r])/, "'")
    .replaceAll('"', '""')}"`;
}

export function saveCsv(rows, name) {
  const lines = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`);
  // The byte order mark tells Excel that this is UTF-8.
  save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), name, "csv");
}

function excelCell(value) {
  if (isMissing(value)) return "<c/>";
  if (Number.isFinite(value)) return `<c><v>${value}</v></c>`;
  const text = plain(value).replace(/[\x00-\x08\x0b\x0c\x0e-\x1f]/g, " ");
  return `<c t="inlineStr"><is><t xml:space="preserve">${text}</t></is></c>`;
}

function link(kind, target) {
  const entry = `<Relationship Id="r1" Type="${OFFICE}/officeDocument/2006/relationships/${kind}" Target="${target}"/>`;
  return `<Relationships xmlns="${OFFICE}/package/2006/relationships">${entry}</Relationships>`;
}

/** The table library's own export would turn a gene named 007 into the number 7. */
export async function saveExcel(rows, name) {
  const main = `xmlns="${OFFICE}/spreadsheetml/2006/main"`;
  const cells = rows.map((row) => `<row>${row.map(excelCell).join("")}</row>`).join("");
  const parts = {
    "[Content_Types].xml": `<Types xmlns="${OFFICE}/package/2006/content-types">
      <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
      <Override PartName="/xl/workbook.xml" ContentType="${SPREADSHEET}.sheet.main+xml"/>
      <Override PartName="/xl/worksheets/sheet1.xml" ContentType="${SPREADSHEET}.worksheet+xml"/></Types>`,
    "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
    "xl/workbook.xml": `<workbook ${main} xmlns:r="${OFFICE}/officeDocument/2006/relationships">
      <sheets><sheet name="Table" sheetId="1" r:id="r1"/></sheets></workbook>`,
    "xl/worksheets/sheet1.xml": `<worksheet ${main}><sheetData>${cells}</sheetData></worksheet>`,
  };
  const archive = new (DataTable.Buttons.jszip())();
  for (const [path, xml] of Object.entries(parts)) {
    archive.file(path, `<?xml version="1.0" encoding="UTF-8"?>${xml}`, { createFolders: false });
  }
  const options = { type: "blob", compression: "DEFLATE", mimeType: `${SPREADSHEET}.sheet` };
  save(await archive.generateAsync(options), name, "xlsx");
}
