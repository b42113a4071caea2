import { commits, geometricMean, historyLink, isMeasured, kindOf, rateCells, rateTitles, seriesOf, site, tracksOf, valueCell } from "./data.js";
import { element, menu, onView, query, table } from "./page.js";
import { draw, plain, style } from "./plot.js";

onView(async (id) => {
  const series = seriesOf(id);
  const own = series.commits.map((place) => commits[place]);
  const lost = [];
  const find = (name, otherwise) => {
    const hash = query().get(name);
    const place = hash ? own.findIndex((commit) => commit.hash.startsWith(hash)) : otherwise;
    if (place < 0) lost.push(hash);
    return place < 0 ? otherwise : place;
  };
  const to = find("to", own.length - 1);
  const from = find("from", Math.max(to - 1, 0));
  const rows = (await tracksOf(series, site.benchmarks)).map((track) => {
    const [before, after] = [track.outcomes[from], track.outcomes[to]];
    return { track, before, after, speed: speedOf(before, after), isReal: hasChanged(track, own, from, to) };
  });
  // New failures first, then from the worst to the best, and then what has no ratio.
  const rank = ({ before, after, speed }) =>
    speed ?? (kindOf(after) === "failed" ? -1 : kindOf(before) !== kindOf(after) ? 1e30 : 1e31);
  const ranked = rows.toSorted((a, b) => rank(a) - rank(b));

  const options = own.map((x) => [x.hash, `${x.short} ${x.date} ${x.subject}`]).reverse();
  const button = element("button", { type: "button", onclick: () => download(ranked, series, own[from], own[to]) }, "Download CSV");
  document.getElementById("controls").replaceChildren(
    menu("From", "from", options, own[from].hash, { to: own[to].hash }),
    menu("To", "to", options, own[to].hash, { from: own[from].hash }),
    button,
  );
  // A mean of times and sizes together would be neither.
  const timed = rows.filter((row) => row.speed && row.track.benchmark.unit === "seconds");
  const speeds = (timed.length ? timed : rows).map((row) => row.speed).filter(Boolean);
  document.getElementById("verdict").textContent = [
    ...lost.map((hash) => `This machine has no results for ${hash}.`),
    from === to ? "These are the same commit."
      : speeds.length ? `${speeds.length} cases are ${timed.length ? "timed" : "measured"} on both. Their speed changed by ${geometricMean(speeds).toFixed(2)}× in the geometric mean.`
      : "No case is measured on both.",
    ...(from !== to && speeds.length ? [`Changed beyond noise, and so in colour: ${rows.filter((row) => row.isReal).length || "none"}.`] : []),
  ].join(" ");
  await heatMap(rows);
  document.getElementById("cases").replaceChildren(table(
    ["Case", "#Before", "#After", "#Speed", ...rateTitles("#Throughput after")],
    ranked.map(({ track, before, after, speed, isReal }) => [
      [historyLink(track)], valueCell(track, before), valueCell(track, after),
      speed ? [`${speed.toFixed(2)}×`, speed, !isReal ? "" : speed > 1 ? "good" : "bad"] : [""],
      ...rateCells(track, after),
    ]),
  ));
});

/** On the branch, by the changes that the overview lists. Off it, by their rule for two lone points. */
function hasChanged(track, own, from, to) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  const [before, after] = [track.outcomes[first], track.outcomes[last]];
  if (first === last || !speedOf(before, after)) return false;
  const size = Math.log(after / before);
  if (own[first].onBranch && own[last].onBranch) {
    const between = track.changes.filter(([start, end]) => start < last && first < end);
    const share = (start, end) => (Math.min(end, last) - Math.max(start, first)) / (end - start);
    const net = between.reduce((sum, [start, end, part]) => sum + part * share(start, end), 0);
    const least = Math.min(...between.map(([start, end, part]) => Math.abs(part) * share(start, end)));
    return net * size > 0 && Math.abs(net) > Math.min(least / 2, Math.log(1.05));
  }
  return Math.abs(size) > Math.max(site.threshold, site.sureMargins * Math.hypot(track.margins[first], track.margins[last]));
}

/** A value of 0 or less has no ratio to another. */
function speedOf(before, after) {
  if (!isMeasured(before) || !isMeasured(after)) return null;
  if (before === after) return 1;
  return before > 0 && after > 0 ? before / after : null;
}

/** A row for each benchmark, and a cell for each case that either commit has run. */
function heatMap(rows) {
  const ran = ({ before, after }) => [before, after].some((x) => ["measured", "failed"].includes(kindOf(x)));
  const grid = site.benchmarks
    .map((benchmark) => rows.filter((row) => row.track.benchmark === benchmark && ran(row)))
    .filter((cells) => cells.length);
  const width = Math.max(0, ...grid.map((cells) => cells.length));
  const each = (get) => grid.map((cells) => Array.from({ length: width }, (_, x) => (cells[x] ? get(cells[x]) : null)));
  const gap = ({ before, after }) => kindOf(isMeasured(after) ? before : after);
  const reach = Math.min(Math.max(1, ...rows.map((row) => Math.ceil(Math.abs(Math.log2(row.speed ?? 1))))), 3);
  const marks = grid.flatMap((cells, y) => cells.flatMap((row, x) => (row.speed ? [] : [{ row, x, y }])));
  const symbols = { failed: "x", skipped: "line-ew-open", unmeasured: "circle-open", measured: "diamond-open" };
  return draw("plot", [
    {
      type: "heatmap", z: each((row) => row.speed && (row.isReal ? Math.log2(row.speed) : 0)), zmin: -reach, zmax: reach, xgap: 1, ygap: 2,
      text: each((row) => `${plain(row.track.name)}<br>${row.speed?.toFixed(2)}×`), hoverinfo: "text", hoverongaps: false,
      colorscale: [[0, style("c1")], [0.5, style("line")], [1, style("c0")]],
      colorbar: {
        orientation: "h", y: -0.02, yanchor: "top", len: 0.7, thickness: 10, outlinewidth: 0,
        tickvals: [-reach, 0, reach], ticktext: [`${2 ** reach}× slower`, "same", `${2 ** reach}× faster`],
      },
    },
    ...Object.entries(symbols).map(([kind, symbol]) => {
      const mine = marks.filter(({ row }) => gap(row) === kind);
      return {
        name: kind === "measured" ? "no ratio" : kind, mode: "markers", x: mine.map((p) => p.x), y: mine.map((p) => p.y), showlegend: true,
        text: mine.map((p) => plain(p.row.track.name)), hoverinfo: "text+name",
        marker: { symbol, size: 8, color: style(kind === "failed" ? "bad" : "muted") },
      };
    }),
  ], {
    xaxis: { visible: false },
    yaxis: { autorange: "reversed", showgrid: false, tickfont: { size: 11 }, tickvals: grid.map((_, y) => y), ticktext: grid.map((cells) => plain(cells[0].track.benchmark.shortName)) },
  });
}

function download(rows, series, from, to) {
  // A spreadsheet would run a cell that starts like a formula.
  const cell = (x) => (typeof x === "string" ? `"${x.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : (x ?? ""));
  const lines = [
    ["machine", "from", "from_subject", "to", "to_subject", "case", "unit", "before", "after", "speed"],
    ...rows.map(({ track, before, after, speed }) => [
      series.label, from.hash, from.subject, to.hash, to.subject, track.name, track.benchmark.unit,
      before ?? "unmeasured", after ?? "unmeasured", speed,
    ]),
  ];
  const file = new Blob(lines.map((line) => `${line.map(cell).join(",")}\r\n`), { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: `${from.short}-${to.short}.csv` }).click();
}
