// Searching, sorting and paging. Cells are only ever set as text.
const PAGE = 15;

function activate(box) {
  const { rows, numeric } = JSON.parse(box.querySelector("script").textContent);
  const search = box.querySelector("input");
  const [previous, next] = box.querySelectorAll(".controls button");
  const headings = [...box.querySelectorAll("th")];
  let ordered = rows;
  let first = 0;

  function show() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (row) => row.some((cell, i) => (i === 0 || !numeric[i]) && cell.toLowerCase().includes(wanted));
    const found = wanted ? ordered.filter(matches) : ordered;
    const body = box.querySelector("tbody");
    body.replaceChildren();
    for (const row of found.slice(first, first + PAGE)) {
      const line = body.insertRow();
      row.forEach((text, i) => {
        Object.assign(line.insertCell(), { textContent: text, title: text, className: numeric[i] ? "number" : "" });
      });
    }
    const range = `${first + 1} to ${Math.min(first + PAGE, found.length)} of ${found.length.toLocaleString("en")}`;
    box.querySelector("[role=status]").textContent = found.length ? range : "Nothing matches";
    previous.disabled = first === 0;
    next.disabled = first + PAGE >= found.length;
  }

  function sortBy(column) {
    const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const number = (text) => Number(text.replaceAll(",", "").replace("inf", "Infinity"));
    const compare = numeric[column] ? (a, b) => number(a) - number(b) : new Intl.Collator("en", { numeric: true }).compare;
    // Empty cells go last in both directions.
    ordered = [...rows].sort((a, b) => !a[column] - !b[column] || sign * compare(a[column], b[column]));
    first = 0;
    show();
  }

  headings.forEach((heading, column) => {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
    heading.replaceChildren(button);
    heading.addEventListener("click", () => sortBy(column));
  });
  search.addEventListener("input", () => { first = 0; show(); });
  for (const button of [previous, next]) {
    button.addEventListener("click", () => { first += PAGE * button.dataset.step; show(); });
  }
  box.querySelector(".controls").hidden = false;
  show();
}

document.querySelectorAll(".table[id]").forEach(activate);
