// Roofline: what should be tuned next?
import { historyLink, pageLink, rateCells, seriesOf, site } from "./data.js";
import { counted, formatShare, formatValue } from "./format.js";
import { chosen, code, element, fill, item, menu, oneOf, onView, unique } from "./page.js";
import { colour, draw, style, symbol, tooltip } from "./plot.js";
import { table } from "./table.js";

const SMALLEST_SET = 2 ** 14;
const bytesOf = (one) => one.read + one.written;
const toWin = (one) => Math.max(one.seconds - one.limit, 0);
const shareOf = (one) => one.limit / one.seconds;

onView(async (id) => {
  const series = seriesOf(id);
  const devices = unique(series.roofline.map((one) => one.device)).sort();
  const suspect = series.roofline.find((one) => one.isSuspect);
  const device = chosen("device", devices, oneOf(devices, suspect?.device));
  const onDevice = series.roofline.filter((one) => one.device === device);
  const families = unique(onDevice.map((one) => one.family));
  const family = chosen("family", ["", ...families]);
  const cases = onDevice.filter((one) => !family || one.family === family).sort((a, b) => toWin(b) - toWin(a));
  fill(
    "controls",
    menu("Family", "family", [["", "all"], ...families], family),
    devices.length > 1 && menu("Device", "device", devices, device),
  );
  advise(series, cases);
  listCases(series, cases);
  // A family keeps its marker under any filter.
  const dots = (getX, getY) => families.flatMap((name, index) => {
    const own = cases.filter((one) => one.family === name);
    return own.length ? [dotsOf(name, index, own, getX, getY)] : [];
  });
  await plotArithmetic(series.devices[device], cases, dots);
  await plotBandwidth(series.devices[device], cases, dots);
});

/** As much of a track as a link and a throughput need. */
function trackOf(series, one) {
  const benchmark = site.benchmarks.find(({ name }) => name === one.benchmark);
  return { series, benchmark, name: one.label, axes: benchmark.filters[one.index], rate: benchmark.rates[one.index] };
}

const linkTo = (series, one) => historyLink(trackOf(series, one), { at: one.commit });

function advise(series, cases) {
  const [most] = cases;
  const farthest = cases.reduce((a, b) => (shareOf(b) < shareOf(a) ? b : a));
  fill("advice", ...(toWin(most) ? [
    linkTo(series, most), ` could save the most: up to ${formatValue(toWin(most))} of its ${formatValue(most.seconds)}`,
    `. The farthest from its limit, at ${formatShare(shareOf(farthest))}, is `, linkTo(series, farthest), ".",
  ] : ["Every case is at its limit."]));
  const suspects = series.roofline.filter((one) => one.isSuspect).map((one) => item(linkTo(series, one), `, at ${formatShare(shareOf(one))} of its limit`));
  const title = `${counted(suspects.length, "suspect rate")}, where the work may have vanished:`;
  fill("suspects", ...(suspects.length ? [title, element("ul", {}, ...suspects)] : []));
}

function listCases(series, cases) {
  const timeCell = (seconds) => [seconds ? formatValue(seconds) : "none", seconds];
  const rows = cases.map((one) => {
    const source = pageLink("provenance", series, {}, code(one.commit.slice(0, 8)));
    source.hash = `at-${series.id}-${one.anchor}`;
    const share = shareOf(one);
    const remark = one.isSuspect ? ", suspect" : "";
    return [
      [linkTo(series, one)], timeCell(toWin(one)), timeCell(one.seconds), timeCell(one.limit),
      [formatShare(share) + remark, share, one.isSuspect ? "bad" : ""], [one.bound], ...rateCells(trackOf(series, one), one.seconds), [source],
    ];
  });
  const titles = ["Case", "#To win", "#Time", "#Limit", "#Of the limit", "Limit set by", "#Throughput", "Commit"];
  fill("cases", table(titles, rows, { usualSort: "-To win" }));
}

function dotsOf(name, index, cases, getX, getY) {
  return {
    name, label: name, mode: "markers", x: cases.map(getX), y: cases.map(getY), hoverinfo: "text",
    text: cases.map((one) => tooltip(one.label, `${formatShare(shareOf(one))} of the limit`, one.isSuspect ? "suspect" : "")),
    marker: {
      color: colour(index), symbol: symbol(index), opacity: 0.8, size: cases.map((one) => (one.isSuspect ? 15 : 7)),
      line: { color: style("text"), width: cases.map((one) => (one.isSuspect ? 2 : 0)) },
    },
  };
}

function roof(label, x, y, line) {
  return { name: label, label, x, y, mode: "lines", line: { color: style("text"), width: 1.5, ...line }, hoverinfo: "skip" };
}

function drawOnLogAxes(id, traces, xaxis, yaxis) {
  const axis = (given, key) => ({ unit: "unit", type: "log", values: traces.flatMap((trace) => trace[key]), ...given });
  return draw(id, traces, { xaxis: axis(xaxis, "x"), yaxis: axis(yaxis, "y") });
}

function plotArithmetic({ whole }, cases, dots) {
  const intensities = cases.map((one) => one.flop / bytesOf(one));
  const [low, high] = [Math.min(...intensities) / 2, Math.max(...intensities) * 2];
  const slope = (label, peak, bandwidth, dash) => {
    const x = [low, Math.max(low, peak / bandwidth), Math.max(high, 2 * peak / bandwidth)];
    return roof(label, x, x.map((intensity) => Math.min(intensity * bandwidth, peak) / 1e9), { dash });
  };
  const roofs = [
    slope("fastest cache", whole.float32_flop, whole.read[0], "solid"),
    slope("main memory", whole.float32_flop, whole.read.at(-1), "dash"),
    ...(cases.some((one) => one.isDouble) ? [slope("float64", whole.float64_flop, whole.read[0], "dot")] : []),
  ];
  const traces = [...roofs, ...dots((one) => one.flop / bytesOf(one), (one) => one.flop / one.seconds / 1e9)];
  return drawOnLogAxes("plot", traces, { title: "FLOP per byte" }, { title: "GFLOP/s" });
}

function plotBandwidth({ whole, oneThread }, cases, dots) {
  const steps = (label, rates, dash) =>
    roof(label, rates.map((_, power) => SMALLEST_SET * 2 ** power), rates.map((x) => x / 1e9), { dash, shape: "hv" });
  const roofs = [steps("read", whole.read, "solid"), steps("write", whole.write, "dash")];
  if (oneThread && cases.some((one) => one.threads === 1)) roofs.push(steps("write, one thread", oneThread.write, "dot"));
  const traces = [...roofs, ...dots(bytesOf, (one) => Math.max(one.read, one.written) / one.seconds / 1e9)];
  return drawOnLogAxes("bandwidth", traces, { title: "working set", unit: "bytes" }, { title: "GB/s, read or written" });
}
