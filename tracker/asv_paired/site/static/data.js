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
export const classOf = (benchmark) => benchmark.name.split(".").at(-2);

/** Each case of the benchmarks, with an outcome and an upper quartile for each commit of the series. */
export async function tracksOf(series, benchmarks) {
  const files = await Promise.all(benchmarks.map((x) => fetchOnce(`${series.id}/${x.name}`)));
  return benchmarks.flatMap((benchmark, place) =>
    files[place].map(([outcomes, highs], index) => {
      const point = benchmark.points[index];
      const axes = { benchmark: classOf(benchmark) };
      benchmark.axes.forEach((axis, i) => {
        const [, shape, layout] = (axis === "shape" && point[i].match(/^(\S+) ([NT]{2})$/)) || [];
        Object.assign(axes, layout ? { shape, layout } : { [axis]: point[i] });
      });
      const name = `${classOf(benchmark)}(${point.join(", ")})`;
      return { series, benchmark, name, axes, outcomes, highs, rate: benchmark.rates[index] };
    }),
  );
}

export const isMeasured = (outcome) => typeof outcome === "number";
export const kindOf = (outcome) => (isMeasured(outcome) ? "measured" : (outcome ?? "unmeasured").split(":")[0]);
export const geometricMean = (values) => Math.exp(values.reduce((sum, x) => sum + Math.log(x), 0) / values.length);
export const digits = (x) => (x >= 999.5 ? x.toFixed(0) : x.toPrecision(3));

export function formatValue(value, unit = "seconds") {
  if (unit === "bytes") return `${digits(value / 2 ** 20)} MiB`;
  const [name, scale] = [["ns", 1e-9], ["us", 1e-6], ["ms", 1e-3]].find(([, x]) => value < 999.5 * x) ?? ["s", 1];
  return `${digits(value / scale)} ${name}`;
}

/** Cells for `table`. */
export function valueCell(track, outcome) {
  if (isMeasured(outcome)) return [formatValue(outcome, track.benchmark.unit), outcome];
  return [element("span", { className: `chip ${kindOf(outcome)}` }, outcome ?? "unmeasured")];
}

export function rateCell(track, outcome) {
  if (!isMeasured(outcome) || !track.rate) return [""];
  return [`${digits(track.rate / outcome)} ${track.benchmark.rateUnit}`, track.rate / outcome];
}

export function historyLink(track) {
  const view = new URLSearchParams({ series: track.series.id, family: familyOf(track.benchmark) });
  for (const [axis, value] of Object.entries(track.axes)) view.set(`by.${axis}`, value);
  return element("a", { href: `history.html?${view}` }, track.name);
}
