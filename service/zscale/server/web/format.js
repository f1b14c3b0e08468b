// Numbers, sizes and times as people read them.

export const NONE = "–";

const LOCALE = "en-US"; // one decimal mark, the same as in the snippets and the API
const AGES = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat(LOCALE);
const formats = new Map(); // making one takes far longer than using it

export const byName = new Intl.Collator(LOCALE, { numeric: true }).compare;

/** Text as a search sees it: without case or accents. */
export function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
}

/** Four significant digits, or as many more as it takes to show three of `spread`. */
export function digitsFor(value, spread) {
  const needed = value && spread ? magnitude(value) - magnitude(spread) + 3 : 0;
  return Math.min(Math.max(4, needed), 17);
}

export function number(value, spread) {
  if (value == null) return NONE;
  const size = Math.abs(value);
  const digits = digitsFor(value, spread);
  if (size && (size < 1e-4 || size >= 1e12)) {
    return written(value, { notation: "scientific", maximumSignificantDigits: digits });
  }
  // Whole digits are never rounded away: 1,234,567 is no longer than 1,235,000.
  return written(value, { maximumSignificantDigits: Math.max(digits, magnitude(size || 1) + 1) });
}

export function fixed(value, decimals, signDisplay = "negative") {
  if (value == null) return NONE;
  if (Math.abs(value) >= 1e6) return number(value);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return written(value, { ...digits, signDisplay });
}

/** A few is never shown as none, nor most as all. */
export function percent(fraction) {
  if (fraction == null) return NONE;
  if (fraction > 0 && fraction < 0.001) return "<0.1%";
  if (fraction < 1 && fraction > 0.999) return ">99.9%";
  return `${fixed(100 * fraction, fraction % 1 ? 1 : 0)}%`;
}

/** A small ratio keeps a digit, so that it is not taken for a constant's 0. */
export function ratio(value) {
  if (value == null) return NONE;
  return `×${value > 0 && value < 0.01 ? number(Number(value.toPrecision(1))) : fixed(value, 2)}`;
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytes(size) {
  const step = Math.min(Math.floor(magnitude(size || 1) / 3), 3);
  if (!step) return counted(size, "byte");
  return `${fixed(size / 1000 ** step, 1)} ${["kB", "MB", "GB"][step - 1]}`;
}

export function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, length] = AGES.find(([, length]) => seconds >= length) ?? [];
  return unit ? relative.format(-Math.floor(seconds / length), unit) : "just now";
}

export function duration(seconds) {
  const [unit, length] = AGES.slice(2).find(([, length]) => seconds % length === 0) ?? [
    "second",
    1,
  ];
  return counted(seconds / length, unit);
}

export function moment(time) {
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** The first few names, and how many more there are. */
export function listed(names, shown = 6) {
  const more = names.length - shown;
  return names.slice(0, shown).join(", ") + (more > 0 ? ` and ${number(more)} more` : "");
}

function magnitude(value) {
  return Math.floor(Math.log10(Math.abs(value)));
}

function written(value, options) {
  const name = JSON.stringify(options);
  if (!formats.has(name)) {
    formats.set(name, new Intl.NumberFormat(LOCALE, { signDisplay: "negative", ...options }));
  }
  return formats.get(name).format(value).replace("E", "e").replaceAll("-", "−");
}
