// Pipeline: where does a round of the add chain spend its time?
import { quantile, seriesOf } from "./data.js";
import { counted, formatValue } from "./format.js";
import { chosen, code, element, fill, menu, onView } from "./page.js";
import { colour, draw } from "./plot.js";
import { table } from "./table.js";

const STAGES = ["copy", "compute", "copy back"];

onView(async (id) => {
  // Runs are numbered from the oldest, so that a link stays valid when more are stored.
  const runs = seriesOf(id).pipelines;
  const options = runs.map(([run], i) => [String(i + 1), `${i + 1}: ${run.device}, ${run.date.slice(0, 10)}`]).reverse();
  const number = chosen("run", options.map(([value]) => value));
  const [run, ...stored] = runs[number - 1];
  fill("controls", menu("Run", "run", options, number));
  fill(
    "run",
    `${counted(stored.length, "round")} on the ${run.device.toUpperCase()}, at `, code(run.commit.slice(0, 8)),
    run.uncommitted_changes && " with uncommitted edits",
    `, from ${counted(run.threads, "thread")}. Each copies two arrays of ${formatValue(4 * run.elements, "bytes")}, `,
    `makes ${counted(run.adds, "add")}, and copies one back. `,
    element("span", { className: "muted" }, Object.keys(run.versions).length
      ? `It ran on ${Object.entries(run.versions).map((pair) => pair.join(" ")).join(", ")}.`
      : "This run has not recorded its tools, or whether the tree had edits."),
  );

  const sumOf = (stamps) => stamps[3] - stamps[0];
  const rounds = stored.toSorted((a, b) => sumOf(a) - sumOf(b));
  const times = STAGES.map((_, stage) => rounds.map((stamps) => stamps[stage + 1] - stamps[stage]));
  const bars = STAGES.map((name, stage) => ({
    name, label: name, type: "bar", x: rounds.map((_, rank) => rank + 1), y: times[stage],
    marker: { color: colour([4, 0, 2][stage]) }, hoverinfo: "text", hovertext: times[stage].map((x) => `${name}: ${formatValue(x)}`),
  }));
  await draw("plot", bars, {
    barmode: "stack", bargap: 0.1,
    xaxis: { title: "rounds, sorted by their sum", showgrid: false },
    yaxis: { title: "time", unit: "seconds", values: [0, sumOf(rounds.at(-1))] },
  });
  const columns = [...times, rounds.map(sumOf)];
  fill("stages", table(
    ["Stage", "#Least", "#Median", "#9 in 10 below", "#Most", "#Unresolved rounds"],
    [...STAGES, "sum"].map((name, stage) => {
      const resolved = columns[stage].filter((x) => x > 0);
      const quantiles = [0, 0.5, 0.9, 1].map((share) => quantile(resolved, share));
      const unresolved = rounds.length - resolved.length;
      return [[name], ...quantiles.map((x) => (x ? [formatValue(x), x] : [""])), [String(unresolved), unresolved]];
    }),
  ));
});
