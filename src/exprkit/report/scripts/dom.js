// Making elements. Strings only ever become text, never markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

/** Replaces the choices of a menu by these [value, text] pairs, and keeps the chosen one if it is still there. */
export function offer(menu, choices) {
  const chosen = menu.value;
  menu.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
  if (choices.some(([value]) => String(value) === chosen)) menu.value = chosen;
}
