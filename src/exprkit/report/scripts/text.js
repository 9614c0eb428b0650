// Numbers and names as people read them.

export const isMissing = (value) => value === null || value === undefined || value === "" || Number.isNaN(value);

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Three significant digits. */
export function rounded(number) {
  const size = Math.abs(number);
  if (Number.isInteger(number) || size >= 999.5) return count(Math.round(number));
  return size < 0.001 ? number.toExponential(1) : number.toPrecision(3);
}

/** Two decimals, for values that line up in a column; more where that would hide them. */
export function decimals(number) {
  const size = Math.abs(number);
  return size > 0 && (size < 0.01 || size >= 1000) ? rounded(number) : number.toFixed(2);
}

/** A name for a plot, where the library would read tags and entities. */
export const plain = (name) => String(name).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A name without its middle, if it is too long: related names differ at their ends. */
export function shortened(name, most) {
  const letters = [...name];
  if (letters.length <= most) return name;
  return `${letters.slice(0, Math.ceil(most / 2) - 1).join("")}…${letters.slice(-Math.floor(most / 2)).join("")}`;
}

/** Names for a plot, shortened only as far as they stay distinct. */
export function shortNames(names, most) {
  const short = names.map((name) => shortened(name, most));
  return new Set(short).size === new Set(names).size ? short.map(plain) : shortNames(names, most + 4);
}

export const FONT = "Arial, Helvetica, 'Liberation Sans', sans-serif";
const ruler = document.createElement("canvas").getContext("2d");

/** The width in pixels of a plot's text. */
export function widthOf(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return Math.max(
    ...text
      .replace(/&\w+;/g, "&")
      .split("<br>")
      .map((line) => ruler.measureText(line).width),
  );
}

export const widest = (texts, size) => Math.max(0, ...texts.map((text) => widthOf(text, size)));

/** A plot's text, broken into lines of at most this width. */
export function wrapped(text, width, size) {
  const lines = [""];
  for (const word of text.match(/[\u3000-\u9fff]\s*|[^\s\u3000-\u9fff]+\s*/g) ?? []) {
    if (lines.at(-1) && widthOf(lines.at(-1) + word.trimEnd(), size) > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => line.trimEnd()).join("<br>");
}
