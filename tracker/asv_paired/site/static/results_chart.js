// The chart of one benchmark on Results: a row for each shape, and a colour for its other axes.
import { formatRate, isMeasured } from "./data.js";
import { formatValue, rateTitle, shortened } from "./format.js";
import { groupBy, unique } from "./page.js";
import { colour, draw, isNarrow, plain, style, symbol, tooltip } from "./plot.js";

// More bars than this in one row are hard to tell apart, so further axes get rows of their own.
const MOST_BARS = 4;

export async function plotGrid(id, grid) {
  const rows = grid.filter(({ track, outcome }) => isMeasured(outcome) && (outcome > 0 || !track.benchmark.rateUnit));
  const node = document.getElementById(id);
  if (rows.length < 2) return node.parentNode.remove();
  const [{ track: { benchmark } }] = rows;
  const valuesOf = (axis) => unique(rows.map(({ track }) => track.point[axis]));
  const varied = [...benchmark.axes.keys()].filter((axis) => valuesOf(axis).length > 1);
  const main = varied.find((axis) => benchmark.axes[axis] === "shape") ?? varied.toSorted((a, b) => valuesOf(b).length - valuesOf(a).length)[0];
  const coloured = [];
  for (const axis of varied.filter((x) => x !== main).reverse()) {
    if ([...coloured, axis].reduce((count, x) => count * valuesOf(x).length, 1) <= MOST_BARS) coloured.unshift(axis);
  }
  const inRows = varied.filter((axis) => !coloured.includes(axis));
  const shapeOf = ({ track }) => inRows.map((axis) => track.point[axis]).join(", ");
  const labelOf = ({ track }) => coloured.map((axis) => `${benchmark.axes[axis]} ${track.point[axis]}`).join(", ");
  const shapes = unique(rows.map(shapeOf));
  const byLabel = groupBy(rows, labelOf);
  const hasRates = Boolean(benchmark.rateUnit);
  const figureOf = ({ track, outcome }) => (hasRates ? track.rate / outcome : outcome);
  const figures = rows.map(figureOf);
  // On a linear axis, all but the largest of such figures would have no visible bar.
  const isLog = Math.min(...figures) > 0 && Math.max(...figures) > 100 * Math.min(...figures);
  const hasBars = !isLog;
  const traces = [...byLabel].map(([label, own], index) => {
    const words = ({ track, outcome }) => [formatValue(outcome, track.unit), hasRates && formatRate(track, outcome)].filter(Boolean).join(", ");
    return {
      label, x: own.map(figureOf), y: own.map((row) => shapes.indexOf(shapeOf(row))),
      hovertext: own.map((row) => tooltip(row.track.name, words(row))), hoverinfo: "text",
      ...(hasBars ? { type: "bar", orientation: "h", marker: { color: colour(index) } }
        : { mode: "markers", marker: { color: colour(index), symbol: symbol(index), size: 9 } }),
    };
  });
  node.style.height = `${90 + shapes.length * Math.max(26, hasBars ? 8 + 9 * byLabel.size : 0)}px`;
  const unit = hasRates ? benchmark.rateUnit : benchmark.unit || "unit";
  const title = hasRates ? rateTitle(unit) : benchmark.isTime ? "time" : unit;
  return draw(id, traces, {
    margin: { t: 24, r: 24, b: 44, l: 4 },
    annotations: [{
      text: plain(inRows.map((axis) => benchmark.axes[axis]).join(", ")), showarrow: false, font: { color: style("muted") },
      xref: "paper", x: 0, xanchor: "left", yref: "paper", y: 1, yanchor: "bottom",
    }],
    xaxis: { title: plain(title), unit, type: isLog ? "log" : "linear", values: [...figures, ...(isLog ? [] : [0])] },
    yaxis: {
      range: [shapes.length - 0.5, -0.5], showgrid: !hasBars, tickvals: [...shapes.keys()], ticklabelstandoff: 6,
      ticktext: shapes.map((shape) => plain(shortened(shape, isNarrow() ? 22 : 36))),
    },
  });
}
