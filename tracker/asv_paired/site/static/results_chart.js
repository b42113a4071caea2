// The chart of one benchmark on Results: a row for each shape, and a colour for its other axes.
import { formatRate } from "./data.js";
import { formatValue, shortened } from "./format.js";
import { unique } from "./page.js";
import { colour, draw, isNarrow, plain, symbol, tooltip } from "./plot.js";

// Bars compare best. More than this many in a row are too thin, and become dots.
const MOST_BARS = 4;

export async function plotGrid(id, grid) {
  const rows = grid.filter(({ outcome }) => outcome > 0);
  const node = document.getElementById(id);
  if (rows.length < 2) return node.parentNode.remove();
  const [{ track: { benchmark } }] = rows;
  const valuesOf = (axis) => unique(rows.map(({ track }) => track.point[axis]));
  const varied = [...benchmark.axes.keys()].filter((axis) => valuesOf(axis).length > 1);
  const main = varied.find((axis) => benchmark.axes[axis] === "shape") ?? varied.toSorted((a, b) => valuesOf(b).length - valuesOf(a).length)[0];
  const shapes = valuesOf(main);
  const labelOf = ({ track }) => varied.filter((axis) => axis !== main).map((axis) => `${benchmark.axes[axis]} ${track.point[axis]}`).join(", ");
  const labels = unique(rows.map(labelOf));
  const hasRates = rows.every(({ track }) => track.rate);
  const figureOf = ({ track, outcome }) => (hasRates ? track.rate / outcome : outcome);
  const figures = rows.map(figureOf);
  // On a linear axis, all but the largest of such figures would have no visible bar.
  const isLog = Math.max(...figures) > 100 * Math.min(...figures);
  const hasBars = !isLog && labels.length <= MOST_BARS;
  const traces = labels.map((label, index) => {
    const own = rows.filter((row) => labelOf(row) === label);
    const words = ({ track, outcome }) => [formatValue(outcome, track.unit), hasRates && formatRate(track, outcome)].filter(Boolean).join(", ");
    return {
      label, x: own.map(figureOf), y: own.map(({ track }) => shapes.indexOf(track.point[main])),
      hovertext: own.map((row) => tooltip(row.track.name, words(row))), hoverinfo: "text",
      ...(hasBars ? { type: "bar", orientation: "h", marker: { color: colour(index) } }
        : { mode: "markers", marker: { color: colour(index), symbol: symbol(index), size: 9 } }),
    };
  });
  node.style.height = `${70 + shapes.length * Math.max(26, hasBars ? 8 + 9 * labels.length : 0)}px`;
  const unit = hasRates ? benchmark.rateUnit : benchmark.unit || "unit";
  const title = hasRates ? `throughput in ${unit}` : benchmark.isTime ? "time" : unit;
  return draw(id, traces, {
    margin: { t: 8, r: 24, b: 44, l: 4 },
    xaxis: { title: plain(title), unit, type: isLog ? "log" : "linear", values: [...figures, ...(isLog ? [] : [0])] },
    yaxis: {
      range: [shapes.length - 0.5, -0.5], showgrid: !hasBars, tickvals: [...shapes.keys()], ticklabelstandoff: 6,
      ticktext: shapes.map((shape) => plain(shortened(shape, isNarrow() ? 18 : 32))),
    },
  });
}
