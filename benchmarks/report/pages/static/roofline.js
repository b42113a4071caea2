import { seriesOf } from "./data.js";
import { menu, onView, query } from "./page.js";
import { colour, draw, plain, style, symbol } from "./plot.js";

const SMALLEST_SET = 2 ** 14;

onView(async (id) => {
  const series = seriesOf(id);
  const devices = Object.keys(series.limits).filter((x) => series.roofline.some((one) => one.device === x));
  const device = devices.includes(query().get("device")) ? query().get("device") : devices[0];
  document.getElementById("plots").hidden = !device;
  document.getElementById("controls").replaceChildren(
    ...(devices.length > 1 ? [menu("Device", "device", devices.map((x) => [x, x]), device)] : []));
  if (!device) return;

  const limits = series.limits[device];
  const cases = series.roofline.filter((x) => x.device === device);
  const bytes = (x) => x.read + x.written;
  const dots = (getX, getY) => [...new Set(cases.map((x) => x.family))].map((family, index) => {
    const mine = cases.filter((x) => x.family === family);
    return {
      name: family, mode: "markers", x: mine.map(getX), y: mine.map(getY), hoverinfo: "text",
      text: mine.map((x) => `${plain(x.track)}<br>${Math.round(100 * x.share)}% of the limit${x.suspect ? ": suspect" : ""}`),
      marker: {
        color: colour(index), opacity: 0.8, size: mine.map((x) => (x.suspect ? 14 : 7)),
        symbol: mine.map((x) => (x.suspect ? "x" : symbol(index))),
      },
    };
  });
  const roof = (name, x, y, dash, shape) =>
    ({ name, x, y, mode: "lines", line: { color: style("text"), width: 1.5, dash, shape }, hoverinfo: "name+y" });

  const peak = limits.float32_flop / 1e9;
  const intensities = cases.map((x) => x.flop / bytes(x));
  const slope = (name, bandwidth, dash) => {
    const [low, ridge] = [Math.min(...intensities) / 2, peak / (bandwidth / 1e9)];
    return roof(name, [low, Math.max(low, ridge), Math.max(ridge, ...intensities) * 2], [Math.min((low * bandwidth) / 1e9, peak), peak, peak], dash);
  };
  const legend = { orientation: "h", x: 0, y: -0.2, yanchor: "top" };
  await draw("plot", [
    slope("roof: fastest cache", limits.read[0], "solid"), slope("roof: main memory", limits.read.at(-1), "dash"),
    ...dots((x) => x.flop / bytes(x), (x) => x.flop / x.seconds / 1e9),
  ], { legend, xaxis: { title: "FLOP per byte", type: "log", dtick: 1 }, yaxis: { title: "GFLOP/s", type: "log", dtick: 1 } });

  const sizes = limits.read.map((_, power) => SMALLEST_SET * 2 ** power);
  await draw("bandwidth", [
    roof("limit: read", sizes, limits.read.map((x) => x / 1e9), "solid", "hv"),
    roof("limit: write", sizes, limits.write.map((x) => x / 1e9), "dash", "hv"),
    ...dots(bytes, (x) => Math.max(x.read, x.written) / x.seconds / 1e9),
  ], {
    legend, xaxis: { title: "working set", type: "log", dtick: 1, tickformat: "~s", ticksuffix: "B" },
    yaxis: { title: "GB/s, read or written", type: "log", dtick: 1 },
  });
});
