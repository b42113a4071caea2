// Plotly, in the page's colours, with our own ticks and legend, and its zoom in the URL.
import { formatRatioTick, formatTick } from "./format.js";
import { button, element, navigate, query } from "./page.js";
import { ratioTicksOf, ticksOf } from "./ticks.js";

// Eleven shapes and eight colours give 88 pairs.
const GLYPHS = new Map([
  ["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle-up", "▲"], ["triangle-down", "▼"], ["star", "★"],
  ["cross", "✚"], ["triangle-left", "◀"], ["triangle-right", "▶"], ["hourglass", "⧗"], ["bowtie", "⧓"],
]);
const LINES = { solid: "──", dash: "╌╌", dot: "┈┈", dashdot: "─·" };
// The room that one label needs.
export const TICK_PIXELS = { x: 84, y: 44 };

export const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const colour = (index) => style(`c${index % 8}`);
export const symbol = (index) => [...GLYPHS.keys()][index % GLYPHS.size];
export const isNarrow = () => innerWidth < 600;

/** Plotly reads its labels as markup. */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A tooltip's lines, broken so that it fits on either side of a point. */
export function tooltip(...lines) {
  const width = isNarrow() ? 20 : 60;
  const pieces = new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "gu");
  return lines.flatMap((line) => line.match(pieces) ?? []).map(plain).join("<br>");
}

/**
 * A trace with a `label` is in the legend. Beyond Plotly's own keys, an axis may have:
 *   unit    it then gets ticks in that unit, and a zoom; `values` are those that it must show
 *   ratioOf with the unit "ratio": a track, which gives the words for up and down
 *   zoom    { to(low, high), reset, isZoomed }: its own parameters for the URL
 */
export async function draw(id, traces, { xaxis, yaxis, onClick, onMark, ...layout }) {
  const node = document.getElementById(id);
  // On a touch screen, a swipe scrolls the page.
  const canZoom = !matchMedia("(pointer: coarse)").matches;
  const axes = {
    xaxis: axisOf(xaxis, `zoom.${id}.x`, node.clientWidth / TICK_PIXELS.x - 1, canZoom),
    yaxis: axisOf(yaxis, `zoom.${id}.y`, node.clientHeight / TICK_PIXELS.y - 2, canZoom),
  };
  await Plotly.newPlot(node, traces, {
    paper_bgcolor: style("page"), plot_bgcolor: style("page"),
    font: { color: style("text"), family: "system-ui, sans-serif", size: isNarrow() ? 11 : 13 },
    margin: { t: 28, r: 32, b: 44, l: 44 }, hovermode: "closest", hoverlabel: { align: "left" },
    showlegend: false, dragmode: canZoom && "zoom", xaxis: axes.xaxis.layout, yaxis: axes.yaxis.layout, ...layout,
  }, { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  if (xaxis.unit) await thinTicks(node, axes.xaxis.layout);
  node.on("plotly_relayout", (event) => navigate(zoomOf(event, axes)));
  if (onClick) node.on("plotly_click", (event) => onClick(event.points[0]));
  if (onMark) node.on("plotly_clickannotation", (event) => onMark(event.annotation));
  showLegend(node, traces, Object.values(axes).map((axis) => axis.zoom).filter((zoom) => zoom?.isZoomed));
}

/** Drops every other tick while their labels touch. The room for them is known only after drawing. */
async function thinTicks(node, { tickvals, ticktext }) {
  // Plotly hides a label that would reach past the edge.
  const boxes = [...node.querySelectorAll(".xtick text")].map((label) => label.getBoundingClientRect()).filter((box) => box.width);
  if (tickvals.length <= 2 || !boxes.some((box, i) => i && box.left - boxes[i - 1].right < 4)) return;
  [tickvals, ticktext] = [tickvals, ticktext].map((ticks) => ticks.filter((_, i) => i % 2 === 0));
  await Plotly.relayout(node, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
  await thinTicks(node, { tickvals, ticktext });
}

function axisOf({ title, unit, values, zoom, ratioOf, ...given }, parameter, room, canZoom) {
  const layout = {
    gridcolor: style("line"), zeroline: false, automargin: true, tickangle: 0,
    title: { text: title, standoff: 8 }, fixedrange: !canZoom || !(unit || zoom), ...given,
  };
  if (!unit) return { layout, zoom };
  const isLog = given.type === "log";
  const asked = (query().get(parameter) ?? "").split(",").map(Number);
  const isZoomed = asked.length === 2 && asked.every(Number.isFinite) && asked[0] < asked[1] && !(isLog && asked[0] <= 0);
  const range = isZoomed ? asked : rangeOf(values, isLog);
  layout.range = isLog ? range.map(Math.log10) : range;
  layout.tickvals = (ratioOf ? ratioTicksOf : ticksOf)(range, Math.max(Math.floor(room), 3), { isLog, isBinary: unit === "bytes" });
  layout.ticktext = layout.tickvals.map((value) => (ratioOf ? formatRatioTick(value, ratioOf) : formatTick(value, unit)));
  const to = (...ends) => ({ [parameter]: ends.map((x) => (isLog ? 10 ** x : x).toPrecision(5)).join() });
  return { layout, zoom: { to, reset: { [parameter]: "" }, isZoomed } };
}

/** With a margin on either side, except below a zero. */
function rangeOf(values, isLog) {
  const positions = values.map((x) => (isLog ? Math.log(x) : x)).filter(Number.isFinite);
  const low = positions.reduce((a, b) => Math.min(a, b), positions[0] ?? 0);
  const high = positions.reduce((a, b) => Math.max(a, b), low);
  const margin = 0.06 * (high - low) || 0.5;
  if (isLog) return [Math.exp(low - margin), Math.exp(high + margin)];
  return [low === 0 && high > 0 ? 0 : low - margin, high + margin];
}

function zoomOf(event, axes) {
  const changes = {};
  for (const [name, { zoom }] of Object.entries(axes)) {
    const ends = [event[`${name}.range[0]`], event[`${name}.range[1]`]];
    if (zoom && ends.every(Number.isFinite)) Object.assign(changes, zoom.to(...ends));
  }
  return changes;
}

/** Below the plot and outside it, so that its length takes nothing from the plot. */
function showLegend(node, traces, zooms) {
  const items = traces.filter((trace) => trace.label).map((trace) => {
    const glyph = element("span", {}, trace.glyph ?? LINES[trace.line?.dash] ?? GLYPHS.get(trace.marker.symbol) ?? "■");
    glyph.style.color = trace.marker?.color ?? trace.line.color;
    return element("span", {}, glyph, ` ${trace.label}`);
  });
  if (zooms.length) items.push(button("Show all", () => navigate(Object.assign({}, ...zooms.map((zoom) => zoom.reset)))));
  if (node.nextElementSibling?.className === "legend") node.nextElementSibling.remove();
  node.after(element("div", { className: "legend" }, ...items));
}
