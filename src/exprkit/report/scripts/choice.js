// Choosing a gene anywhere on the page. The explorer listens, and shows it.

import { button } from "exprkit/dom.js";

/** A name that opens the "gene" or the "comparison" at this position. */
export function opener(kind, position, text) {
  const made = button(text, null, { className: "link" });
  made.dataset[kind] = position;
  return made;
}

/** Calls back with the `gene` or `comparison` of any element that names one, when it is clicked. */
export function onChoice(handler) {
  document.addEventListener("click", ({ target }) => {
    const chosen = target.closest("[data-gene], [data-comparison]");
    if (chosen) handler(chosen.dataset);
  });
}
