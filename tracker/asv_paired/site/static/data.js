// The published results. An outcome is a number, "skipped", "failed: " and a message, or null where
// nothing was measured. A `place` counts all machines' commits, and an `i` those of one series.
// A track's `sign` is that of a change for the worse: -1 where higher is better.
import { factorOf, formatChange, formatThroughput, formatValue, plainRate } from "./format.js";
import { LoadError, code, element, oneOf, showFailure, unique } from "./page.js";

const fetched = new Map();

/** A failure is not kept, so the next view asks again. */
async function fetchOnce(name) {
  const path = `data/${name}.json`;
  if (!fetched.has(path)) {
    try {
      const response = await fetch(path);
      if (!response.ok) throw new Error(`status ${response.status}`);
      fetched.set(path, await response.json());
    } catch (error) {
      throw new LoadError(`Could not load ${path} (${error.message}).`);
    }
  }
  return fetched.get(path);
}

export const site = await fetchOnce("site").catch((error) => {
  showFailure(error);
  throw error;
});
// `age` counts the unmeasured commits too, and `parent` is a place, if that commit is measured.
export const commits = site.commits.map(([hash, date, subject, onBranch, age, parent], place) => ({
  hash, short: hash.slice(0, 8), date, subject, onBranch, age, parent, place,
  tags: site.tags.filter(([, tagged]) => tagged === age).map(([name]) => name),
}));
for (const series of site.series) {
  series.own = series.commits.map((place) => commits[place]);
  series.indices = new Map(series.commits.map((place, i) => [place, i]));
  const everywhere = [...series.own.keys()];
  const onBranch = everywhere.filter((i) => series.own[i].onBranch);
  series.branch = onBranch.length ? onBranch : everywhere;
}

export const seriesOf = (id) => site.series.find((series) => series.id === id);
export const familyOf = (benchmark) => benchmark.name.split(".")[0];
export const families = unique(site.benchmarks.map(familyOf));
/** The family that a page opens with. After a run with a filter, most have no results. */
export const usualFamily = (series) => oneOf(series.families, site.firstFamily);
/** By a hash, its start, or a tag. */
export const commitOf = (name) => (name ? commits.find((x) => x.tags.includes(name) || x.hash.startsWith(name)) : undefined);

/** Each case of a family, or else of all, with the fields that data.py writes. */
export async function tracksOf(series, family) {
  if (!series.commits.length) return [];
  const benchmarks = site.benchmarks.filter((x) => !family || familyOf(x) === family);
  const files = await Promise.all(benchmarks.map((x) => fetchOnce(`${series.id}/${x.file}`)));
  return benchmarks.flatMap((benchmark, place) =>
    files[place].map((fields, index) => {
      const point = benchmark.points[index];
      const name = benchmark.shortName + (point.length ? `(${point.join(", ")})` : "");
      const own = { axes: benchmark.filters[index], pattern: benchmark.patterns[index], rate: benchmark.rates[index] };
      const { unit, isTime, sign } = benchmark;
      return { series, benchmark, point, name, unit, isTime, sign, ...own, ...fields, levels: fields.outcomes };
    }),
  );
}

/** Those of two commits. A run that has stored none says nothing of them, so then both are empty. */
export async function packagesOf({ series, from, to }) {
  const { at, packages } = await fetchOnce(`${series.id}-packages`);
  const both = [from, to].map((i) => packages[at[i]]);
  return both.every((x) => Object.keys(x).length) ? both : [{}, {}];
}

export const isMeasured = (outcome) => typeof outcome === "number";
export const kindOf = (outcome) => (isMeasured(outcome) ? "measured" : (outcome ?? "unmeasured").split(":")[0]);
export const hasRun = (outcome) => ["measured", "failed"].includes(kindOf(outcome));
export const geometricMean = (values) => Math.exp(values.reduce((sum, x) => sum + Math.log(x), 0) / values.length);
/** Between its neighbours in order, if the share falls between two values. */
export function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const position = share * (sorted.length - 1);
  const [below, above] = [Math.floor, Math.ceil].map((round) => sorted[round(position)]);
  return below + (above - below) * (position % 1);
}

export const lacksLinks = (track, i) => track.isTime && track.linked[i] === "0";
// Runs of the same code differ by 5 to 8% at the median, so this is far beyond the usual.
const OUTLIER_FACTOR = 1.25;
export const isOutlier = (track, i) => track.linked[i] === "1" && factorOf(track.raw[i] / track.levels[i]) > OUTLIER_FACTOR;
export const toolsOf = (track, i) => track.tools[i] ?? track.series.tools[track.series.toolsAt[i]];

/** Without links, a margin comes from the scatter of the case's runs, which a few do not show. */
export const hasMargin = (track, i) => track.linked[i] === "1" || track.hasSpread;

/** The 90% interval of a track's level at one of its commits, if it has one. The reference has none. */
export function intervalOf(track, i) {
  const [value, margin] = [track.outcomes[i], track.margins[i]];
  if (!margin || !hasMargin(track, i)) return [];
  return [-margin, margin].map((x) => (track.scale ? value + x * track.scale : value * Math.exp(x)));
}

/** After over before. A value of 0 or less has no ratio to another. */
export function ratioOf(before, after) {
  if (!isMeasured(before) || !isMeasured(after)) return null;
  if (before === after) return 1;
  return before > 0 && after > 0 ? after / before : null;
}

/** The reported changes between two commits, in either order. */
export const changesBetween = (track, i, j) => track.changes.filter(({ start, end }) => start < Math.max(i, j) && Math.min(i, j) < end);
/** The reported changes that a commit is a part of. */
export const changesAt = (track, i) => (track.series.own[i].onBranch ? changesBetween(track, i - 1, i) : []);
/** The size of a reported change, on a track whose values have ratios. */
export const formatSize = (track, { size }) => formatChange(Math.exp(track.sign * size), track);

/**
 * A case's values at two commits. A reported change is sized by several commits on either side of
 * it, so between its very ends those means are used, and it has the same size on every page.
 */
export function valuesBetween(track, from, to) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  const steps = track.isStored ? [] : changesBetween(track, from, to);
  if (steps.length !== 1 || steps[0].start !== first || steps[0].end !== last) return [track.outcomes[from], track.outcomes[to]];
  const values = from < to ? steps[0].values : steps[0].values.toReversed();
  return [from, to].map((i, side) => (isMeasured(track.outcomes[i]) ? values[side] : track.outcomes[i]));
}

/** The steps between two commits that the stored times show and the links do not. */
export const unexplainedBetween = (track, i, j) => changesBetween(track, i, j).filter((x) => x.isOfSurroundings);

/** Half the 90% interval of the ratio of two levels, as a logarithm. Their shared error cancels. */
export function marginBetween(track, i, j) {
  const steps = unexplainedBetween(track, i, j).map((step) => step.margin);
  if (track.series.builds[i] === track.series.builds[j] && !lacksLinks(track, i)) return Math.hypot(...steps);
  const shared = Math.min(track.shared[i], track.shared[j]);
  return Math.hypot(Math.sqrt(Math.max(track.margins[i] ** 2 + track.margins[j] ** 2 - 2 * shared ** 2, 0)), ...steps);
}

/** On the branch, by the changes that the overview lists. Off it, or where those are muted, by their rule for two lone points. */
export function hasChanged(track, from, to) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  const [before, after] = [track.outcomes[first], track.outcomes[last]];
  if (!isMeasured(before) || !isMeasured(after) || before === after) return false;
  const size = track.sign * (track.scale ? (after - before) / track.scale : Math.log(after / before));
  const margin = marginBetween(track, first, last);
  if (track.isMuted || !track.series.own[first].onBranch || !track.series.own[last].onBranch) {
    return Math.abs(size) > Math.max(site.threshold, site.sureMargins * margin);
  }
  const within = changesBetween(track, first, last);
  const parts = within.map(({ start, end, size: whole }) => (whole * (Math.min(end, last) - Math.max(start, first))) / (end - start));
  const net = parts.reduce((sum, part) => sum + part, 0);
  const isLeft = Math.abs(net) > Math.min(Math.min(...parts.map(Math.abs)) / 2, Math.log(1.05));
  // Inside a creep, a difference may be less than its noise, or a spike that the creep cannot explain.
  const isSpike = within.some(({ start, end }) => start < first || last < end) && Math.abs(size) > 2 * Math.abs(net) + margin;
  return net * size > 0 && isLeft && !isSpike && Math.abs(size) > Math.max(margin, 0.005);
}

/** Cells for `table`. */
export function valueCell(track, outcome) {
  if (isMeasured(outcome)) return [formatValue(outcome, track.unit), outcome, "", track.unit];
  return [element("span", { className: `chip ${kindOf(outcome)}` }, outcome ?? "unmeasured")];
}

// The column for throughput, in a suite that has any.
const hasRates = site.benchmarks.some((benchmark) => benchmark.rateUnit);
export const rateTitles = (title) => (hasRates ? [title] : []);
export const formatRate = (track, seconds) => formatThroughput(track.rate / seconds, track.benchmark.rateUnit);

export function rateCells(track, outcome) {
  if (!hasRates) return [];
  if (!(outcome > 0 && track.benchmark.rateUnit)) return [[""]];
  const [rate, unit] = plainRate(track.rate / outcome, track.benchmark.rateUnit);
  return [[formatRate(track, outcome), rate, "", unit]];
}

/** The gate between two commits, on the cases of these patterns, with the factor that a change needs. */
export function gateCommand(base, head, patterns, change) {
  const options = patterns.map((pattern) => ` --bench '${pattern}'`).join("");
  return `${site.commands.continuous} ${base.short} ${head.short}${options}${change?.factorOption ?? ""}`;
}

export function pageLink(page, series, view, ...children) {
  return element("a", { href: `${page}.html?${new URLSearchParams({ series: series.id, ...view })}` }, ...children);
}

export function historyLink(track, view = {}, text = track.name) {
  const filters = Object.fromEntries(Object.entries(track.axes).map(([axis, value]) => [`by.${axis}`, value]));
  const link = pageLink("history", track.series, { family: familyOf(track.benchmark), ...filters, ...view }, text);
  return text === track.name ? described(link, track.benchmark) : link;
}

/** Pointing at the node then says what the benchmark does, and how its labels read. */
export function described(node, { description }) {
  node.dataset.meaning = description.replaceAll("`", "");
  return node;
}

/** The commit on the web, where the repository has a site. */
export function commitLink(commit) {
  return site.commitUrl ? element("a", { href: site.commitUrl + commit.hash }, code(commit.short)) : code(commit.short);
}

/** The options of a menu, the newest first. */
export function commitOptions(given) {
  const notes = (commit) => [...commit.tags, ...(commit.onBranch ? [] : ["another branch"])].map((x) => ` [${x}]`).join("");
  return given.map((x) => [x.hash, `${x.short}${notes(x)} ${x.subject}`]).reverse();
}
