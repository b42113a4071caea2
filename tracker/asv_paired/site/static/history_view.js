// From History's URL to what it shows.
import { commitOf, commits, families, isMeasured, ratioOf, seriesOf, site, tracksOf, usualFamily } from "./data.js";
import { counted } from "./format.js";
import { chosen, groupsOf, oneOf, query, unique } from "./page.js";

export const ABSOLUTE = "none";
const MOST_LINES = 8;
const METRICS = new Map([["seconds", "time"], ["bytes", "memory"], ["unit", "value"]]);
const metricOf = (track) => (METRICS.get(track.unit) ?? track.unit) + (track.sign < 0 ? ", higher is better" : "");

export async function readView(id) {
  const given = query();
  const overlay = chosen("overlay", site.series.map((x) => x.id), "", "machine");
  const shown = unique([id, overlay]).map(seriesOf).filter((x) => x?.commits.length);
  const view = { series: shown[0], shown, values: oneOf(["level", "stored"], given.get("values")) };
  readCommits(view, given);
  await readCases(view, given);
  readMetric(view, given);
  readBaseline(view, given);
  view.bundles = view.isMany ? bundlesOf(view) : [];
  const named = view.bundles.filter((x) => view.at && x.name === given.get("case") && x.series.indices.has(view.at.place));
  view.mean = named.find((x) => x.series.id === given.get("on")) ?? named[0];
  view.subject = view.mean ? undefined : subjectOf(view, given.get("case"), given.get("on"));
  return view;
}

function readCommits(view, given) {
  view.commits = unique(view.shown.flatMap((series) => series.commits)).sort((a, b) => a - b).map((place) => commits[place]);
  const [from, to, at] = ["from", "to", "at"].map((name) => commitOf(given.get(name)));
  const ends = [from ?? commits[0], to ?? commits.at(-1)].map((commit) => commit.place);
  const within = view.commits.filter((x) => Math.min(...ends) <= x.place && x.place <= Math.max(...ends));
  view.range = within.length ? within : view.commits;
  view.at = view.commits.includes(at) ? at : null;
  const found = { from, to, at: view.at };
  view.lost = Object.keys(found).filter((name) => given.get(name) && !found[name]).map((name) => given.get(name));
}

async function readCases(view, given) {
  // A link to a commit alone opens the family that has changed there.
  const usual = view.series.changedFamily[view.series.indices.get(view.at?.place)] ?? usualFamily(view.series);
  view.family = chosen("family", families, oneOf(families, usual));
  const fetched = (await Promise.all(view.shown.map((series) => tracksOf(series, view.family)))).flat();
  const asStored = (track) => ({ ...track, isStored: true, outcomes: track.outcomes.map((x, i) => track.raw[i] ?? x) });
  view.all = view.values === "stored" ? fetched.map(asStored) : fetched;
  view.axes = unique(view.all.flatMap((track) => Object.keys(track.axes)));
  const filters = view.axes.filter((axis) => given.get(`by.${axis}`));
  view.matches = (track, except) => filters.every((x) => x === except || track.axes[x] === given.get(`by.${x}`));
  view.matching = view.all.filter((track) => view.matches(track));
}

/** One plot has one unit, so a family of several has a metric for each. */
function readMetric(view, given) {
  const rateUnits = unique(view.matching.map((track) => track.benchmark.rateUnit).filter(Boolean));
  view.metrics = unique((view.matching.length ? view.matching : view.all).map(metricOf));
  view.metrics.sort((a, b) => (b === "time") - (a === "time"));
  const rateMetrics = rateUnits.map((unit) => (rateUnits.length > 1 ? `throughput in ${unit}` : "throughput"));
  view.metrics.push(...rateMetrics);
  const named = view.matching.find((track) => track.name === given.get("case"));
  view.metric = oneOf(view.metrics, given.get("metric") ?? (named && metricOf(named)));
  view.rateUnit = rateUnits[rateMetrics.indexOf(view.metric)] ?? null;
  const isOfMetric = (track) => (view.rateUnit ? track.benchmark.rateUnit === view.rateUnit : metricOf(track) === view.metric);
  view.tracks = view.matching.filter((track) => isOfMetric(track) && track.outcomes.some(isMeasured));
  view.isMany = view.tracks.length > MOST_LINES;
  view.isPositive = view.tracks.every((track) => track.outcomes.every((x) => !isMeasured(x) || x > 0));
}

/** Without one in the URL, it is the first commit that has half of the cases. */
function readBaseline(view, given) {
  const { series } = view;
  const own = view.tracks.filter((track) => track.series === series);
  const counts = series.branch.map((i) => own.filter((track) => isMeasured(track.outcomes[i])).length);
  const enough = Math.min(own.length / 2, Math.max(...counts));
  const first = series.own[series.branch[counts.findIndex((count) => count >= enough)]];
  const hasHistory = own.some((track) => track.outcomes.filter(isMeasured).length > 1);
  const name = given.get("base");
  const asked = series.own.find((commit) => commit === commitOf(name));
  if (name && name !== ABSOLUTE && !asked) view.lost.push(name);
  const usual = hasHistory && !view.rateUnit ? first : null;
  view.base = view.isPositive && name !== ABSOLUTE ? (asked ?? usual) : null;
  view.scales = view.isPositive ? ["linear", "log"] : ["linear"];
  const usualScale = view.base || view.isMany ? "log" : "linear";
  view.scale = oneOf(view.scales, given.get("scale") ?? usualScale);
}

/**
 * The cases of each device and machine, and the `basis` of their mean. A mean over whichever cases
 * a commit happens to have would move when no case does.
 */
function bundlesOf(view) {
  const countOf = (track) => track.outcomes.filter(isMeasured).length;
  return groupsOf(view.tracks, (track) => `${track.series.id} ${track.axes.device}`).map((tracks) => {
    const [{ series, axes: { device } }] = tracks;
    const most = Math.max(...tracks.map(countOf));
    const usual = tracks.filter((track) => 2 * countOf(track) > most);
    const anchored = usual.filter((track) => hasBaseline(track, view.base));
    const basis = anchored.length ? anchored : usual;
    return { series, tracks, basis, name: `mean of ${counted(basis.length, "case")}${device ? `, ${device}` : ""}` };
  });
}

export const hasBaseline = (track, base) => !base || track.series.own[baselineOf(track, base)] === base;

/** The track's commit that stands for the baseline: that one, or else its nearest with a value. */
export function baselineOf(track, base) {
  const distance = (i) => Math.abs(track.series.own[i].place - base.place);
  const measured = [...track.outcomes.keys()].filter((i) => isMeasured(track.outcomes[i]));
  return measured.reduce((best, i) => (distance(i) < distance(best) ? i : best), measured[0]);
}

/** The nearest ancestor that passes the test, or null. */
export function ancestorOf(series, i, test) {
  let before = series.previous[i];
  while (before !== null && !test(before)) before = series.previous[before];
  return before;
}

/** The nearest ancestor that has a value. */
export const previousOf = (track, i) => ancestorOf(track.series, i, (x) => isMeasured(track.outcomes[x]));

/** The cases that have an outcome at the chosen commit. */
export function casesAt(view) {
  return view.matching.filter((track) => (track.outcomes[track.series.indices.get(view.at?.place)] ?? null) !== null);
}

/** The case that the commit's panel is about: the one named, or else the one that has moved most,
 * and first among those with a reported change. With an overlay, `on` says of which machine. */
function subjectOf(view, name, on) {
  const move = (track) => {
    const i = track.series.indices.get(view.at.place);
    const ratio = ratioOf(track.outcomes[previousOf(track, i)], track.outcomes[i]);
    return ratio ? Math.abs(Math.log(ratio)) : -1 - (track.outcomes[i] === "skipped");
  };
  const narrowed = (tracks, test) => (tracks.some(test) ? tracks.filter(test) : tracks);
  const isReported = (track) => track.changes.some(({ end }) => track.series.own[end] === view.at);
  const named = narrowed(narrowed(casesAt(view), (track) => track.series.id === on), (track) => track.name === name);
  return narrowed(named, isReported).toSorted((a, b) => move(b) - move(a))[0];
}
