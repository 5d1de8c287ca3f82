// Elements and numbers. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null));
  return made;
}

/** A name that may wrap after its underscores and equals signs. */
function breakable(name) {
  return name.split(/(?<=[_=])/).flatMap((part) => [part, element("wbr")]);
}

function swatch(color) {
  return element("i", { className: "swatch", style: `background: ${color}` });
}

function table(className, headings, lines) {
  const head = element(
    "tr",
    {},
    headings.map((text) => element("th", { scope: "col" }, text)),
  );
  const body = lines.map(([first, ...cells]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, first),
      cells.map((cell) => element("td", {}, cell)),
    ),
  );
  const made = element(
    "table",
    { className },
    element("thead", {}, head),
    element("tbody", {}, body),
  );
  return element("div", { className: "scroll" }, made);
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DAY = 86400;

/** A value of a column's `kind`, as a person would write it. That of a category is a share. */
function format(value, kind = "number", digits = 4) {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return "–";
  if (kind === "category") return `${(100 * size).toFixed(size > 0.0005 && size < 0.1 ? 1 : 0)}%`;
  if (kind === "time") return isoTime(value).slice(0, 16).replace(" 00:00", "");
  if (kind === "duration") return size < DAY ? `${format(value)} s` : `${format(value / DAY)} days`;
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  if (size >= 10 ** (digits - 1)) return WHOLE.format(value);
  return String(Number(value.toPrecision(digits)));
}

function isoTime(seconds) {
  return (new Date(1000 * Math.round(seconds)).toJSON() ?? "").slice(0, 19).replace("T", " ");
}

function counted(count, noun) {
  return `${format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A spreadsheet would run a text that starts like a formula, so that gets an apostrophe. */
function asCsv(lines) {
  const field = (value) => {
    if (typeof value === "number")
      return Number.isFinite(value) ? Number(value.toPrecision(10)) : "";
    return `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  };
  const byteOrderMark = "\ufeff"; // Excel needs it to read UTF-8.
  return byteOrderMark + lines.map((line) => `${line.map(field).join(",")}\r\n`).join("");
}
