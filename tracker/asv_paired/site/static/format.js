// How values read, in tables and on axes.

const SCALES = new Map([
  ["seconds", [["ns", 1e-9], ["us", 1e-6], ["ms", 1e-3], ["s", 1]]],
  ["bytes", [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]]],
]);
const PREFIXES = ["", "k", "M", "G", "T"];
// A unit such as "GB/s" or "M items/s". In any other, a first letter may be no prefix: "Tokens/s".
const RATE_UNIT = /^(?:([kMGT]?)(B\/s|FLOP\/s)|([kMGT] |(?=items\/s))(\w+\/s))$/;

/** The names and sizes that a value in this unit can be written in, if there are several. */
function scalesOf(unit) {
  const parts = RATE_UNIT.exec(unit);
  if (!parts) return SCALES.get(unit);
  const [prefix, name] = parts[2] ? [parts[1], parts[2]] : [parts[3].trim(), ` ${parts[4]}`];
  return PREFIXES.map((x, power) => [(x + name).trim(), 1000 ** (power - PREFIXES.indexOf(prefix))]);
}

/** A rate as [figure, unit] without a prefix, so that "GB/s" can be sorted with "MB/s". */
export function plainRate(rate, unit) {
  const [name, scale] = scalesOf(unit)?.[0] ?? [unit, 1];
  return [rate / scale, name];
}

/** The title of an axis, whose ticks have the unit unless that takes no prefix. */
export const rateTitle = (unit) => (scalesOf(unit) ? "throughput" : `throughput in ${unit}`);

export const digits = (x) => (Math.abs(x) >= 999.5 ? x.toFixed(0) : x.toPrecision(3));
const trimmed = (x) => String(Number(x.toPrecision(6)));

function scaled(value, unit, write) {
  const scales = scalesOf(unit);
  const [name, scale] = scales.find(([, x]) => Math.abs(value) < 999.5 * x) ?? scales.at(-1);
  return `${write(value / scale)} ${name}`;
}

export function formatValue(value, unit = "seconds") {
  if (SCALES.has(unit)) return scaled(value, unit, digits);
  // "unit" is what asv calls it where a benchmark names none.
  return ["unit", ""].includes(unit) ? trimmed(value) : `${trimmed(value)} ${unit}`;
}

export const formatThroughput = (rate, unit) => (scalesOf(unit) ? scaled(rate, unit, digits) : `${digits(rate)} ${unit}`);

export function formatTick(value, unit) {
  return value && scalesOf(unit) ? scaled(value, unit, trimmed) : trimmed(value);
}

// Every page says a ratio as a factor of 1 or more and a direction, as in "3.02× slower".
// The argument `ratio` is after over before, and `track` tells times from other values.
export const factorOf = (ratio) => Math.max(ratio, 1 / ratio);
export const directionOf = (ratio, { isTime }) => (isTime ? ["faster", "slower"] : ["lower", "higher"])[Number(ratio > 1)];

export function formatChange(ratio, track) {
  const factor = digits(factorOf(ratio));
  return factor === "1.00" ? "1.00×" : `${factor}× ${directionOf(ratio, track)}`;
}

export function formatInterval([low, high], track) {
  if (low < 1 && high > 1) return `${formatChange(low, track)} to ${formatChange(high, track)}`;
  const [near, far] = low < 1 ? [high, low] : [low, high];
  return `${digits(factorOf(near))} to ${formatChange(far, track)}`;
}

export function formatRatioTick(ratio, track) {
  const factor = Number(factorOf(ratio).toPrecision(factorOf(ratio) < 1.1 ? 4 : 3));
  return factor === 1 ? "1×" : `${factor}× ${directionOf(ratio, track)}`;
}

export const formatShare = (share) => `${share > 0.0095 ? Math.round(100 * share) : (100 * share).toPrecision(1)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** What follows the size of a change that the links do not explain. */
export const causeOf = (differences) => `, with no change in the code${differences.length ? ` (${differences.join("; ")})` : ""}`;
