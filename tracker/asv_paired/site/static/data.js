// The published results, and how their values read. An outcome is a number, "skipped",
// "failed: " and a message, or null where nothing was measured.
import { element } from "./page.js";

const fetched = new Map();

function fetchOnce(path) {
  if (!fetched.has(path)) fetched.set(path, fetch(`data/${path}.json`).then((x) => x.json()));
  return fetched.get(path);
}

export const site = await fetchOnce("site");
export const commits = site.commits.map(([hash, date, subject, onBranch]) => ({
  hash, short: hash.slice(0, 8), date, subject, onBranch,
}));
export const seriesOf = (id) => site.series.find((series) => series.id === id);
export const familyOf = (benchmark) => benchmark.name.split(".")[0];

/** Each case of the benchmarks, with the fields that `_track` in pages.py writes. */
export async function tracksOf(series, benchmarks) {
  const files = await Promise.all(benchmarks.map((x) => fetchOnce(`${series.id}/${x.file}`)));
  return benchmarks.flatMap((benchmark, place) =>
    files[place].map((fields, index) => {
      const point = benchmark.points[index];
      const name = benchmark.shortName + (point.length ? `(${point.join(", ")})` : "");
      const axes = benchmark.filters[index];
      return { series, benchmark, name, axes, ...fields, rate: benchmark.rates[index] };
    }),
  );
}

export const isMeasured = (outcome) => typeof outcome === "number";
export const kindOf = (outcome) => (isMeasured(outcome) ? "measured" : (outcome ?? "unmeasured").split(":")[0]);
export const geometricMean = (values) => Math.exp(values.reduce((sum, x) => sum + Math.log(x), 0) / values.length);
export const digits = (x) => (Math.abs(x) >= 999.5 ? x.toFixed(0) : x.toPrecision(3));

/** The 90% interval of a track's level at one of its commits. */
export function intervalOf(track, i) {
  const [value, margin] = [track.outcomes[i], track.margins[i]];
  return [-margin, margin].map((x) => (track.scale ? value + x * track.scale : value * Math.exp(x)));
}

const SCALES = new Map([
  ["seconds", [["ns", 1e-9], ["us", 1e-6], ["ms", 1e-3], ["s", 1]]],
  ["bytes", [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30]]],
]);

export function formatValue(value, unit = "seconds") {
  const scales = SCALES.get(unit);
  // "unit" is what asv calls it where a benchmark names none.
  if (!scales) return unit === "unit" ? `${value}` : `${value} ${unit}`;
  const [name, scale] = scales.find(([, x]) => Math.abs(value) < 999.5 * x) ?? scales.at(-1);
  return `${digits(value / scale)} ${name}`;
}

/** Cells for `table`. */
export function valueCell(track, outcome) {
  if (isMeasured(outcome)) return [formatValue(outcome, track.benchmark.unit), outcome];
  return [element("span", { className: `chip ${kindOf(outcome)}` }, outcome ?? "unmeasured")];
}

// The column for throughput, in a suite that has any.
const hasRates = site.benchmarks.some((benchmark) => benchmark.rateUnit);
export const rateTitles = (title) => (hasRates ? [title] : []);

export function rateCells(track, outcome) {
  if (!hasRates) return [];
  if (!isMeasured(outcome) || !track.rate) return [[""]];
  return [[`${digits(track.rate / outcome)} ${track.benchmark.rateUnit}`, track.rate / outcome]];
}

export function historyLink(track) {
  const view = new URLSearchParams({ series: track.series.id, family: familyOf(track.benchmark) });
  for (const [axis, value] of Object.entries(track.axes)) view.set(`by.${axis}`, value);
  return element("a", { href: `history.html?${view}` }, track.name);
}
