// History's plot: the lines, and the marks for changes, tags and failures.
import { formatRate, geometricMean, intervalOf, isMeasured, isOutlier, kindOf, lacksLinks, site, valuesBetween } from "./data.js";
import { counted, formatChange, formatThroughput, formatValue, rateTitle, shortened } from "./format.js";
import { revealCommit } from "./history_commit.js";
import { changesOf } from "./history_lists.js";
import { baselineOf, hasBaseline } from "./history_view.js";
import { navigate, noZoom } from "./page.js";
import { TICK_PIXELS, colour, draw, isNarrow, plain, style, symbol, tooltip } from "./plot.js";

// A relative axis reaches at least this far, so that noise of a percent looks like noise.
const LEAST_REACH = 1.06;

export function plotHistory(view) {
  const positions = new Map(view.range.map((commit, x) => [commit.place, x]));
  const curves = view.tracks.map((track) => curveOf(view, track));
  const traces = view.isMany ? bundles(view, curves, positions) : curves.flatMap((x, index) => lines(x, positions, index));
  traces.push(...outlierOf(view, curves, positions));
  const values = traces.flatMap((trace) => trace.extent ?? trace.y).filter(isMeasured);
  document.getElementById("caption").textContent = captionOf(view, curves);
  const choose = async (commit, name, seriesId) => {
    await navigate({ at: commit.hash, case: name, on: view.shown.length > 1 && seriesId });
    revealCommit();
  };
  return draw("plot", traces.filter((trace) => trace.x.length), {
    xaxis: commitAxis(view),
    yaxis: { ...valueAxis(view, values), type: view.scale },
    ...marksOf(view),
    hoverdistance: -1,
    onClick: ({ x, data }) => choose(view.range[x], data.caseName, data.seriesId),
    // A mark can cover the very point that it is about.
    onMark: ({ choice }) => choice && choose(...choice),
  });
}

/** What a relative plot's words go by. A throughput is higher where its time is lower. */
const plotted = (view) => ({ isTime: !view.rateUnit && view.tracks[0]?.isTime });
const onMachine = (view, series) => (view.shown.length > 1 ? ` on ${series.label}` : "");

/** `at(i)` gives a point: its `y`, the `ends` of its whisker, and its `text`; or nothing. */
function curveOf(view, track) {
  const absolute = (value) => (view.rateUnit ? track.rate / value : value);
  const baseline = view.base && baselineOf(track, view.base);
  const divisor = view.base ? absolute(track.outcomes[baseline]) : 1;
  const at = (i) => {
    const value = track.outcomes[i];
    if (!isMeasured(value)) return null;
    const ends = track.isStored ? [track.highs[i]].filter(isMeasured) : intervalOf(track, i);
    return {
      y: absolute(value) / divisor,
      ratio: view.base && valuesBetween(track, baseline, i).map(absolute).reduce((before, after) => after / before),
      ends: ends.map((end) => absolute(end) / divisor),
      isFaint: !track.isStored && lacksLinks(track, i),
      text: view.rateUnit ? formatRate(track, value) : formatValue(value, track.unit),
    };
  };
  const storedAt = (i) => absolute(track.raw[i]) / divisor;
  const label = track.name + onMachine(view, track.series);
  return { track, series: track.series, label, caseName: track.name, ratioOf: view.base && plotted(view), at, storedAt };
}

/** The chosen point's own run, if that is an outlier. Marks for all of them would hide the line. */
function outlierOf(view, curves, positions) {
  const curve = curves.find(({ track }) => track === view.subject);
  const i = curve?.series.indices.get(view.at.place);
  if (!curve || !positions.has(view.at.place) || !isOutlier(curve.track, i)) return [];
  const label = `outlier: its own run measured ${formatValue(curve.track.raw[i])}`;
  return [{
    label, glyph: "✕", caseName: curve.caseName, seriesId: curve.series.id, mode: "markers", text: [tooltip(label)], hoverinfo: "text",
    x: [positions.get(view.at.place)], y: [curve.storedAt(i)], marker: { symbol: "x", size: 11, color: style("bad") },
  }];
}

/** One trace for the branch, and one for other commits. */
function lines({ series, label, caseName, ratioOf, at }, positions, index, width = 2) {
  const branch = new Set(series.branch);
  const shown = series.own.flatMap((commit, i) => {
    const point = positions.has(commit.place) && at(i);
    return point ? [{ ...point, commit, x: positions.get(commit.place), onBranch: branch.has(i) }] : [];
  });
  const isDense = positions.size * 12 > innerWidth;
  const describe = ({ commit, ratio, text, isFaint }) => tooltip(
    `${commit.short} ${commit.date}`,
    shortened(commit.subject, isNarrow() ? 38 : 60),
    [ratioOf && formatChange(ratio, ratioOf), text].filter(Boolean).join(", "),
    isFaint ? "uncertain: no links" : "",
  );
  return [true, false].map((onBranch) => {
    const points = shown.filter((point) => point.onBranch === onBranch);
    const reach = (sign) => points.map(({ y, ends }) => Math.max(0, ...ends.map((end) => sign * (end - y))));
    const hasLegend = onBranch || !shown.some((point) => point.onBranch);
    return {
      name: plain(label), label: hasLegend && label, caseName, seriesId: series.id,
      x: points.map((point) => point.x), y: points.map((point) => point.y),
      extent: points.flatMap(({ y, ends }) => [y, ...ends]),
      text: points.map(describe), hoverinfo: "text",
      mode: onBranch ? "lines+markers" : "markers", line: { color: colour(index), width: isDense ? width * 0.7 : width },
      marker: {
        color: colour(index), size: isDense && onBranch ? 3 : 8, line: { width: onBranch ? 0 : 1.5 },
        opacity: points.map((point) => (point.isFaint ? 0.35 : 1)), symbol: symbol(index) + (onBranch ? "" : "-open"),
      },
      error_y: { array: reach(1), arrayminus: reach(-1), thickness: isDense ? 0.4 : 1.2, width: 0, color: colour(index) },
    };
  });
}

/** For each device and machine: a thin line for each case, and their mean. Then the chosen case. */
function bundles(view, curves, positions) {
  const curvesOf = (tracks) => curves.filter(({ track }) => tracks.includes(track));
  const traces = view.bundles.flatMap((bundle, index) => [
    thinLines(curvesOf(bundle.tracks), positions, index),
    ...lines(meanOf(view, bundle, curvesOf(bundle.basis)), positions, index, 3),
  ]);
  const chosen = curves.find((curve) => curve.track === view.subject);
  return chosen ? [...traces, ...lines(chosen, positions, view.bundles.length)] : traces;
}

function thinLines(members, positions, index) {
  const { series } = members[0];
  const branch = series.branch.filter((i) => positions.has(series.commits[i]));
  const path = members.flatMap(({ at }) => [
    ...branch.map((i) => [positions.get(series.commits[i]), at(i)?.y]).filter(([, y]) => isMeasured(y)),
    [null, null],
  ]);
  return {
    x: path.map(([x]) => x), y: path.map(([, y]) => y), mode: branch.length > 1 ? "lines" : "markers",
    line: { color: colour(index), width: 0.7 }, opacity: members.length > 30 ? 0.15 : 0.3, hoverinfo: "skip",
  };
}

function meanOf(view, { series, name }, basis) {
  const at = (i) => {
    const points = basis.map((curve) => curve.at(i));
    if (!points.every((point) => point?.y > 0)) return null;
    const y = geometricMean(points.map((point) => point.y));
    const ratio = view.base && geometricMean(points.map((point) => point.ratio));
    const absolute = view.rateUnit ? formatThroughput(y, view.rateUnit) : formatValue(y, basis[0].track.unit);
    const text = view.base ? "" : absolute;
    const isFaint = points.some((point) => point.isFaint);
    if (view.values === "stored" || points.some((point) => !point.ends.length)) return { y, ratio, ends: [], isFaint, text };
    // The times of one run move together, so only the errors of links average away.
    const margin = Math.hypot(...basis.map(({ track }) => track.margins[i])) / (isFaint ? Math.sqrt(basis.length) : basis.length);
    return { y, ratio, ends: [y * Math.exp(-margin), y * Math.exp(margin)], isFaint, text };
  };
  return { series, label: name + onMachine(view, series), caseName: name, ratioOf: view.base && plotted(view), at };
}

function valueAxis(view, values) {
  if (view.base) {
    const title = `${plain(view.metric)}, relative to ${view.base.short}`;
    return { title, unit: "ratio", ratioOf: plotted(view), values: [...values, LEAST_REACH, 1 / LEAST_REACH] };
  }
  return { title: plain(view.rateUnit ? rateTitle(view.rateUnit) : view.metric), unit: view.rateUnit ?? (view.tracks[0]?.unit || "unit"), values: [...values, 0] };
}

const pixelsPerCommit = ({ range }) => (document.getElementById("plot").clientWidth - 100) / range.length;

function commitAxis(view) {
  const { range, commits } = view;
  const step = Math.ceil(TICK_PIXELS.x / pixelsPerCommit(view));
  const tickvals = [...range.keys()].filter((x) => (range.length - 1 - x) % step === 0);
  const nearest = (x) => range[Math.min(Math.max(x, 0), range.length - 1)].hash;
  return {
    title: "commit", range: [-0.5, range.length - 0.5], showgrid: false, ticks: "outside",
    tickvals, ticktext: tickvals.map((x) => range[x].short), type: "linear",
    zoom: {
      to: (low, high) => ({ from: nearest(Math.ceil(low)), to: nearest(Math.floor(high)) }),
      reset: { ...noZoom(), from: "", to: "" },
      isZoomed: range.length < commits.length,
    },
  };
}

function marksOf(view) {
  const { range } = view;
  const last = range.length - 1;
  /** Of any commit. One that is not plotted lies between its neighbours, or beyond an end. */
  const positionOf = (age) => {
    const x = range.findIndex((commit) => commit.age >= age);
    if (x < 0) return last + 0.5;
    return range[x].age === age ? x : x - 0.5;
  };
  const band = (x0, x1, more) => ({ type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 }, ...more });
  const rule = (x, line) => band(x, x, { type: "line", line: { width: 1, ...line } });
  const note = (x, y, text, tone, more) => ({ x, y, yref: "paper", text, showarrow: false, font: { color: style(tone) }, ...more });
  const shapes = [];
  const annotations = [];
  for (const change of changesOf(view).filter((x) => x.to.age >= range[0].age && x.from.age < range[last].age)) {
    const tone = { open: "bad", gain: "good" }[change.state] ?? "muted";
    const end = Math.min(positionOf(change.to.age), last);
    shapes.push(band(positionOf(change.from.age), end, { name: "change", fillcolor: style(tone), opacity: 0.12 }));
    const isUp = (change.size < 0) === (Boolean(view.rateUnit) || change.track.sign < 0);
    const line = view.bundles.find(({ tracks }) => tracks.includes(change.track)) ?? change.track;
    const choice = [{ hash: change.to.hash }, line.name, line.series.id];
    annotations.push(note(end, 1, isUp ? "▲" : "▼", tone, { yanchor: "top", hovertext: tooltip(shortened(change.words, 100)), choice }));
  }
  let room = -Infinity;
  for (const [name, age] of site.tags.toSorted((a, b) => a[1] - b[1])) {
    if (age < range[0].age || age > range[last].age) continue;
    const x = positionOf(age);
    shapes.push({ ...rule(x, { color: style("muted"), dash: "dot" }), name: "tag" });
    // A name that would overlap the one before it shows on hovering.
    const text = x > room ? shortened(name, 12) : "▾";
    annotations.push(note(x, 1, plain(text), "muted", { yanchor: "bottom", yshift: x > room ? 6 : -6, hovertext: plain(name) }));
    if (x > room) room = x + TICK_PIXELS.x / pixelsPerCommit(view);
  }
  range.forEach((commit, x) => {
    const hasFailed = view.matching.some((track) => kindOf(track.outcomes[track.series.indices.get(commit.place)]) === "failed");
    if (hasFailed) annotations.push(note(x, 0, "✕", "bad", { yanchor: "bottom", hovertext: `${commit.short} failed`, choice: [{ hash: commit.hash }] }));
  });
  if (range.includes(view.at)) shapes.push(rule(range.indexOf(view.at), { color: style("text") }));
  return { shapes, annotations };
}

function captionOf(view, curves) {
  if (!curves.length) return "None of these cases has a result. Choose another family, or other filters.";
  const adrift = curves.filter((curve) => !hasBaseline(curve.track, view.base)).length;
  const hasFaint = view.tracks.some((track) => track.outcomes.some((x, i) => isMeasured(x) && lacksLinks(track, i)));
  const hasLevels = view.tracks.some((track) => track.linked.includes("1"));
  const hasWhiskers = hasLevels || view.tracks.some((track) => track.hasSpread);
  const isRaw = view.values === "stored";
  return [
    view.commits.length === 1 && "One commit has no history yet. The page Results shows its cases side by side.",
    view.commits.length > 1 && view.isMany && "Thin lines are cases, and a thick one is their geometric mean.",
    isRaw && "A whisker reaches the upper quartile of the samples.",
    !isRaw && hasLevels && "A point is the level at its commit.",
    !isRaw && hasWhiskers && "A whisker is the 90% interval.",
    !isRaw && hasFaint && "A faint point has no links, so it is the noisy time of a single run.",
    view.range.some((commit) => !commit.onBranch) && "An open point is of another branch.",
    adrift && `The baseline ${view.base.short} lacks ${counted(adrift, "case")}. Such a case is drawn relative to the nearest commit that has it.`,
  ].filter(Boolean).join(" ");
}
