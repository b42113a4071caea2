import { commits, familyOf, geometricMean, historyLink, intervalOf, isMeasured, kindOf, rateCells, rateTitles, seriesOf, site, tracksOf, valueCell } from "./data.js";
import { element, menu, onView, query, table } from "./page.js";
import { colour, draw, plain, style, symbol } from "./plot.js";

const MOST_LINES = 8;
const unique = (values) => [...new Set(values)];
const oneOf = (options, value) => (options.includes(value) ? value : options[0]);
const lacksLinks = (track, i) => !track.isStored && track.benchmark.unit === "seconds" && track.linked[i] === "0";
const metricOf = (unit) => new Map([["seconds", "time"], ["bytes", "memory"], ["unit", "value"]]).get(unit) ?? unit;

onView(async (id) => {
  const view = query();
  const families = unique(site.benchmarks.map(familyOf)).sort((a, b) => (b === site.firstFamily) - (a === site.firstFamily));
  const family = oneOf(families, view.get("family"));
  const benchmarks = site.benchmarks.filter((x) => familyOf(x) === family);
  const shown = unique([id, view.get("overlay")]).map(seriesOf).filter(Boolean);
  const values = oneOf(["level", "stored"], view.get("values"));
  const fetched = (await Promise.all(shown.map((series) => tracksOf(series, benchmarks)))).flat();
  const asStored = (track) => ({ ...track, isStored: true, outcomes: track.outcomes.map((x, i) => track.raw[i] ?? x) });
  const all = values === "stored" ? fetched.map(asStored) : fetched;
  const axes = unique(all.flatMap((track) => Object.keys(track.axes)));
  const matches = (track, except) =>
    axes.every((x) => x === except || !view.get(`by.${x}`) || track.axes[x] === view.get(`by.${x}`));
  const matching = all.filter((track) => matches(track));
  // One plot has one unit, so a family of several has a metric for each.
  const rateUnits = unique(matching.map((track) => track.benchmark.rateUnit).filter(Boolean));
  const metrics = unique((matching.length ? matching : all).map((track) => metricOf(track.benchmark.unit)));
  metrics.sort((a, b) => (b === "time") - (a === "time"));
  if (rateUnits.length === 1) metrics.push("throughput");
  const metric = oneOf(metrics, view.get("metric"));
  const tracks = matching.filter(({ benchmark }) => (metric === "throughput" ? benchmark.rateUnit : metricOf(benchmark.unit) === metric));
  const isPositive = tracks.every((track) => track.outcomes.every((x) => !isMeasured(x) || x > 0));
  const many = tracks.filter((track) => track.outcomes.some(isMeasured)).length > MOST_LINES;
  const scale = oneOf(many && isPositive ? ["log", "linear"] : ["linear", "log"], view.get("scale"));

  const same = (values) => values.map((x) => [x, x]);
  const noFilters = Object.fromEntries(axes.map((axis) => [`by.${axis}`, ""]));
  const others = site.series.filter((series) => series.id !== id).map((series) => [series.id, series.label]);
  document.getElementById("controls").replaceChildren(
    menu("Family", "family", same(families), family, noFilters),
    menu("Show", "metric", same(metrics), metric),
    menu("Values", "values", [["level", "level, from paired runs"], ["stored", "raw, as stored"]], values),
    menu("Scale", "scale", same(["linear", "log"]), scale),
    ...(others.length ? [menu("Overlay", "overlay", [["", "none"], ...others], shown[1]?.id ?? "")] : []),
  );
  document.getElementById("filters").replaceChildren(...axes.map((axis) => {
    const chosen = view.get(`by.${axis}`) ?? "";
    const options = unique([...all.filter((x) => matches(x, axis)).map((x) => x.axes[axis]), chosen]).filter(Boolean);
    return menu(axis, `by.${axis}`, [["", "all"], ...same(options)], chosen);
  }));

  const title = metric === "throughput" ? rateUnits[0] : plain(metric);
  const ticksuffix = metric === "time" ? "s" : metric === "memory" ? "B" : "";
  await plot(tracks, shown, many, metric === "throughput", { title, ticksuffix, type: scale });
  document.getElementById("legend").textContent = !tracks.length ? "No case matches."
    : many ? "Thin lines are cases; a thick one is their geometric mean. Filter down to eight cases to see each with its interval."
    : values === "stored" ? "A point is the stored value, and its whisker reaches the upper quartile of its samples. Open points are commits of other branches."
    : "A point is the level that follows from paired runs, with its 90% interval. A faint one has no links, and is the stored value. Open points are commits of other branches.";
  listReasons(matching);
  listGaps(matching);
  listCases(matching, shown.length > 1);
});

function plot(tracks, shown, many, asRate, yaxis) {
  const places = unique(shown.flatMap((series) => series.commits)).sort((a, b) => a - b);
  const positions = new Map(places.map((place, x) => [place, x]));
  const describe = (place) => plain(`${commits[place].short} ${commits[place].date} ${commits[place].subject}`);
  const convert = (track, value) => (isMeasured(value) ? (asRate ? track.rate / value : value) : null);
  const value = asRate ? `%{y:.3r} ${yaxis.title}` : `%{y:.3s}${yaxis.ticksuffix}`;
  const where = (track) => (shown.length > 1 ? ` on ${track.series.label}` : "");

  /** One trace for the branch, and one for other commits. `at(i)` gives [value, its whisker's ends, whether it is faint]. */
  const lines = (series, name, index, width, at) => [true, false].map((onBranch) => {
    const points = series.commits
      .map((place, i) => ({ place, x: positions.get(place), i }))
      .map((point) => { const [y, ends = [], isFaint] = at(point.i); return { ...point, y, ends, isFaint }; })
      .filter(({ place, y }) => commits[place].onBranch === onBranch && y !== null);
    const reach = (sign) => points.map(({ y, ends }) => Math.max(0, ...ends.filter(isMeasured).map((end) => sign * (end - y))));
    const dense = points.length > 150;
    return {
      name: plain(name), legendgroup: name, showlegend: onBranch,
      x: points.map((p) => p.x), y: points.map((p) => p.y), text: points.map((p) => describe(p.place) + (p.isFaint ? "<br>uncertain: it has no links" : "")),
      mode: !onBranch ? "markers" : dense ? "lines" : "lines+markers",
      line: { color: colour(index), width },
      marker: { color: colour(index), size: 7, opacity: points.map((p) => (p.isFaint ? 0.35 : 1)), symbol: symbol(index) + (onBranch ? "" : "-open") },
      error_y: { array: reach(1), arrayminus: reach(-1), thickness: dense ? 0.4 : 1.2, width: 0, color: colour(index) },
      hovertemplate: `${value}<br>%{text}<extra></extra>`,
    };
  });

  const measured = tracks.filter((track) => track.outcomes.some(isMeasured));
  let traces;
  if (many) {
    const groups = new Map();
    for (const track of measured) {
      const name = (track.axes.device ? `, ${track.axes.device}` : "") + where(track);
      groups.set(name, [...(groups.get(name) ?? []), track]);
    }
    traces = [...groups].flatMap(([name, members], index) => {
      const { series } = members[0];
      const branch = series.commits.flatMap((place, i) => (commits[place].onBranch ? [i] : []));
      const paths = members.flatMap((track) => [
        ...branch.filter((i) => isMeasured(track.outcomes[i])).map((i) => [positions.get(series.commits[i]), convert(track, track.outcomes[i])]),
        [null, null],
      ]);
      const thin = {
        x: paths.map((p) => p[0]), y: paths.map((p) => p[1]), mode: branch.length > 1 ? "lines" : "markers",
        line: { color: colour(index), width: 0.7 }, opacity: 0.25, hoverinfo: "skip", showlegend: false,
      };
      // A mean over whichever cases a commit happens to have would move when no case does.
      const commitCount = series.commits.filter((_, i) => members.some((track) => isMeasured(track.outcomes[i]))).length;
      const usual = members.filter((track) => 2 * track.outcomes.filter(isMeasured).length > commitCount);
      const basis = usual.length ? usual : members;
      const mean = (i) => {
        const values = basis.map((track) => convert(track, track.outcomes[i]));
        if (!values.every((x) => x > 0)) return [null];
        const y = geometricMean(values);
        if (basis[0].isStored) return [y];
        // The times of one run move together, so only the errors of links average away.
        const isFaint = basis.some((track) => lacksLinks(track, i));
        const margin = Math.hypot(...basis.map((track) => track.margins[i])) / (isFaint ? Math.sqrt(basis.length) : basis.length);
        return [y, [y * Math.exp(-margin), y * Math.exp(margin)], isFaint];
      };
      return [thin, ...lines(series, `mean of ${basis.length} cases${name}`, index, 3, mean)];
    });
  } else {
    traces = measured.flatMap((track, index) => lines(track.series, track.name + where(track), index, 2, (i) => {
      const ends = track.isStored ? [track.highs[i]] : intervalOf(track, i);
      return [convert(track, track.outcomes[i]), ends.map((end) => convert(track, end)), lacksLinks(track, i)];
    }));
  }
  const failedAt = unique(tracks.flatMap((track) => track.series.commits.filter((_, i) => kindOf(track.outcomes[i]) === "failed")));
  const step = Math.ceil(places.length / (innerWidth < 600 ? 4 : 12));
  const ticks = places.filter((_, x) => (places.length - 1 - x) % step === 0);
  return draw("plot", traces.filter((trace) => trace.x.length), {
    showlegend: true,
    xaxis: {
      title: "commit", range: [-0.5, places.length - 0.5], showgrid: false,
      tickvals: ticks.map((place) => positions.get(place)), ticktext: ticks.map((place) => commits[place].short),
    },
    yaxis: { ...yaxis, rangemode: "tozero", ...(!asRate && { tickformat: "~s" }) },
    annotations: failedAt.slice(-50).map((place) => ({
      x: positions.get(place), y: 0, yref: "paper", yanchor: "bottom", text: "✕ failed", showarrow: false, font: { color: style("bad") },
    })),
  });
}

function listReasons(tracks) {
  const accepted = tracks.flatMap((track) => track.changes.filter(([, , , reason]) => reason)
    .map(([, end, , reason]) => `Accepted at ${commits[track.series.commits[end]].short}: ${reason}`));
  document.getElementById("reasons").replaceChildren(...unique(accepted).map((text) => element("p", { className: "reason" }, text)));
}

function listGaps(tracks) {
  const failures = tracks.flatMap((track) => track.outcomes.flatMap((outcome, i) =>
    kindOf(outcome) === "failed" ? [[track.series.commits[i], `${track.name} ${outcome}`]] : []));
  failures.sort((a, b) => b[0] - a[0]);
  const items = failures.slice(0, 50).map(([place, text]) => element("li", {}, element("code", {}, commits[place].short), ` ${text}`));
  document.getElementById("gaps").replaceChildren(...(items.length ? [
    element("details", { className: "failures", open: items.length <= 5 },
      element("summary", {}, `Failures in this view: ${failures.length}`), element("ul", {}, ...items)),
  ] : []));
}

function listCases(tracks, withMachine) {
  const rows = tracks.map((track) => {
    const known = (outcome, i) => outcome !== null && commits[track.series.commits[i]].onBranch;
    return { track, outcome: track.outcomes.findLast(known) ?? track.outcomes.at(-1) };
  });
  const rank = ({ outcome }) => ["failed", "measured", "skipped", "unmeasured"].indexOf(kindOf(outcome));
  document.getElementById("cases").replaceChildren(table(
    ["Case", "#Latest", ...rateTitles("#Throughput"), ...(withMachine ? ["Machine"] : [])],
    rows.sort((a, b) => rank(a) - rank(b)).map(({ track, outcome }) => [
      [historyLink(track)], valueCell(track, outcome), ...rateCells(track, outcome), ...(withMachine ? [[track.series.label]] : []),
    ]),
  ));
}
