// Finding rows by name: exact names first, and a pasted list at once.

const LINES = /[\n\r\t;]+/;
const SEPARATORS = /[\s,;|]+/;
const fold = (text) =>
  String(text ?? "")
    .trim()
    .toLowerCase();

/** A search over rows 0, 1, ...; `names` and `notes` are lists of columns. Notes match only at the start of a word. */
export function searcher(names, notes = []) {
  let index;

  function rowsNamed(name) {
    if (!index) {
      index = new Map();
      for (const column of names) {
        column.forEach((cell, row) => {
          // A protein group such as "P1;P2" answers to each of its members.
          for (const key of [cell, ...String(cell ?? "").split(/[;,|]|\/\/\//)].map(fold)) {
            index.set(key, (index.get(key) ?? new Set()).add(row));
          }
        });
      }
    }
    return index.get(name) ?? new Set();
  }

  function byList(rows, list) {
    const wanted = new Set(list.flatMap((name) => [...rowsNamed(fold(name))]));
    const unknown = list.filter((name) => !rowsNamed(fold(name)).size);
    return { rows: rows.filter((row) => wanted.has(row)), unknown };
  }

  function byText(rows, text) {
    const exact = rowsNamed(text);
    const atWord = new RegExp(`(^|[^a-z0-9])${text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")}`);
    const tests = [
      (row) => exact.has(row),
      (row) => names.some((column) => fold(column[row]).startsWith(text)),
      (row) => names.some((column) => fold(column[row]).includes(text)),
      (row) => notes.some((column) => atWord.test(fold(column[row]))),
    ];
    const tiers = tests.map(() => []);
    for (const row of rows) tiers[tests.findIndex((test) => test(row))]?.push(row);
    return { rows: tiers.flat(), unknown: [] };
  }

  /** The matching rows, and the names of a list that no row has. */
  function search(rows, query) {
    const text = fold(query);
    if (!text) return { rows, unknown: [] };
    // Names may hold spaces and commas, so the coarsest split that finds any name is tried first.
    if (!rowsNamed(text).size) {
      for (const separator of [LINES, /,/, SEPARATORS]) {
        const list = [
          ...new Set(
            query
              .split(separator)
              .map((name) => name.trim())
              .filter(Boolean),
          ),
        ];
        const isPasted = list.length > 1 && separator === LINES;
        if (isPasted || list.some((name) => rowsNamed(fold(name)).size)) {
          const asPhrase = separator === SEPARATORS && byText(rows, text);
          return asPhrase.rows?.length ? asPhrase : byList(rows, list);
        }
      }
    }
    return byText(rows, text);
  }

  return Object.assign(search, { exactly: (name) => rowsNamed(fold(name)) });
}

/** A one-line field would run the lines of a pasted column together. */
export function acceptLists(field) {
  field.addEventListener("paste", (event) => {
    event.preventDefault();
    const list = event.clipboardData
      .getData("text")
      .trim()
      .replace(/\s*[\n\r\t]+\s*/g, "; ");
    field.setRangeText(list, field.selectionStart, field.selectionEnd, "end");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  });
}
