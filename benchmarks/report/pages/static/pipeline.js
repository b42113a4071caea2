import { formatValue, seriesOf } from "./data.js";
import { menu, onView, query, table } from "./page.js";
import { colour, draw } from "./plot.js";

const STAGES = ["copy", "compute", "copy back"];

onView(async (id) => {
  const runs = seriesOf(id).pipelines;
  for (const part of ["controls", "plot", "stages"]) document.getElementById(part).hidden = !runs.length;
  if (!runs.length) return;
  // Runs are numbered from the oldest, so that a link stays valid when more are stored.
  const labels = [...document.querySelectorAll(`[data-series="${id}"] .run`)].map((x, i) => [String(runs.length - i), x.textContent]);
  const chosen = Math.max(labels.findIndex(([number]) => number === query().get("run")), 0);
  document.getElementById("controls").replaceChildren(menu("Run", "run", labels, labels[chosen][0]));

  const rounds = runs[chosen].toSorted((a, b) => a[3] - a[0] - (b[3] - b[0]));
  const times = STAGES.map((_, stage) => rounds.map((stamps) => stamps[stage + 1] - stamps[stage]));
  await draw("plot", STAGES.map((name, stage) => ({
    name, type: "bar", x: rounds.map((_, rank) => rank + 1), y: times[stage], marker: { color: colour([4, 0, 2][stage]) },
    hovertemplate: "%{y:.3s}s",
  })), {
    barmode: "stack", bargap: 0.1,
    xaxis: { title: "rounds, sorted by their sum", showgrid: false }, yaxis: { title: "time", tickformat: "~s", ticksuffix: "s" },
  });
  const columns = [...times, rounds.map((stamps) => stamps[3] - stamps[0])];
  document.getElementById("stages").replaceChildren(table(
    ["Stage", "#Least", "#Median", "#9 in 10 below", "#Most"],
    [...STAGES, "sum"].map((name, stage) => {
      const sorted = columns[stage].toSorted((a, b) => a - b);
      const at = (share) => sorted[Math.round(share * (sorted.length - 1))];
      return [[name], ...[0, 0.5, 0.9, 1].map((share) => [formatValue(at(share)), at(share)])];
    }),
  ));
});
