// Compare's heat map: a row for each benchmark, and a cell for each of its cases.
import { isMeasured, kindOf } from "./data.js";
import { formatChange, shortened } from "./format.js";
import { unique } from "./page.js";
import { draw, isNarrow, plain, style, tooltip } from "./plot.js";

const ROW_PIXELS = 22;
// For a cell without a ratio: its marker, that marker in the legend, and its name.
const GAPS = {
  failed: ["x", "✖", "failed"],
  skipped: ["line-ew-open", "–", "skipped"],
  unmeasured: ["circle-open", "○", "unmeasured"],
  measured: ["diamond-open", "◇", "no ratio"],
};

export function heatMap(rows) {
  const telling = rows.filter((row) => row.ratio || [row.before, row.after].map(kindOf).includes("failed"));
  document.getElementById("map").hidden = !telling.length;
  if (!telling.length) return;
  const grid = unique(telling.map((row) => row.track.benchmark)).map((x) => rows.filter((row) => row.track.benchmark === x));
  const width = Math.max(...grid.map((cells) => cells.length));
  const each = (get) => grid.map((cells) => Array.from({ length: width }, (_, x) => (cells[x] ? get(cells[x]) : null)));
  const strength = (row) => (row.isReal ? -row.track.sign * Math.log2(row.ratio ?? 1) : 0);
  const reach = Math.min(Math.max(1, ...rows.map((row) => Math.ceil(Math.abs(strength(row))))), 3);
  const [worse, better] = telling.every((row) => row.track.isTime) ? ["slower", "faster"] : ["worse", "better"];
  const cells = {
    type: "heatmap", z: each((row) => row.ratio && strength(row)), zmin: -reach, zmax: reach, xgap: 1, ygap: 2,
    text: each((row) => tooltip(row.track.name, row.ratio ? formatChange(row.ratio, row.track) : "")), hoverinfo: "text", hoverongaps: false,
    // The least change is already tinted, so that 5% shows beside 100%.
    colorscale: [[0, style("c1")], [0.499, style("worse")], [0.5, style("line")], [0.501, style("better")], [1, style("c0")]],
    colorbar: {
      orientation: "h", y: 0, yanchor: "top", len: 0.7, thickness: 8, outlinewidth: 0, tickangle: 0,
      tickvals: [-reach, 0, reach], ticktext: [`${2 ** reach}× ${worse}`, "1×", `${2 ** reach}× ${better}`],
    },
  };
  const gaps = grid.flatMap((line, y) => line.flatMap((row, x) => (row.ratio ? [] : [{ row, x, y }])));
  const marks = Object.entries(GAPS).map(([kind, [symbol, glyph, label]]) => {
    const own = gaps.filter(({ row }) => kindOf(isMeasured(row.after) ? row.before : row.after) === kind);
    return {
      label, glyph, mode: "markers", x: own.map(({ x }) => x), y: own.map(({ y }) => y),
      text: own.map(({ row }) => tooltip(row.track.name, label)), hoverinfo: "text",
      marker: { symbol, size: 8, color: style(kind === "failed" ? "bad" : "muted") },
    };
  });
  document.getElementById("plot").style.height = `${ROW_PIXELS * grid.length + 70}px`;
  const names = grid.map(([{ track }]) => plain(shortened(track.benchmark.shortName, isNarrow() ? 16 : 48)));
  return draw("plot", [cells, ...marks.filter((trace) => trace.x.length)], {
    margin: { t: 10, r: 4, b: 60, l: 4 },
    xaxis: { visible: false, range: [-0.5, width - 0.5] },
    yaxis: { range: [grid.length - 0.5, -0.5], showgrid: false, tickfont: { size: 11 }, tickvals: [...grid.keys()], ticktext: names },
  });
}
