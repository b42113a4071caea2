// Results: how fast is each case of a family, at one commit?
import {
  commitLink, commitOf, commitOptions, described, families, hasRun, historyLink, isOutlier, kindOf, pageLink, rateCells, rateTitles, seriesOf,
  site, tracksOf, usualFamily, valueCell,
} from "./data.js";
import { counted, formatValue } from "./format.js";
import { chosen, element, fill, groupBy, groupsOf, item, menu, noZoom, oneOf, onView, query, unique, withCode } from "./page.js";
import { plotGrid } from "./results_chart.js";
import { table } from "./table.js";

onView(async (id) => {
  const series = seriesOf(id);
  const family = chosen("family", families, oneOf(families, usualFamily(series)));
  const tracks = await tracksOf(series, family);
  const i = commitIndex(series, tracks);
  const commit = series.own[i];
  // A level is fitted to other commits' runs too. This page has what the commit's own run measured.
  const all = tracks.map((track) => ({ track, outcome: track.raw[i] ?? track.outcomes[i], level: isOutlier(track, i) && track.levels[i] }));
  const { rows, menus } = narrowed(all);
  const ran = rows.filter(({ outcome }) => hasRun(outcome));
  fill(
    "controls",
    menu("Family", "family", families, family, { ...noZoom(), benchmark: "", device: "" }),
    ...menus,
    menu("Commit", "at", commitOptions(series.own), commit.hash),
  );
  const outliers = ran.filter(({ level }) => level).length;
  fill("outliers", outliers && `This run has ${counted(outliers, "outlier")}. History draws such a case at its level, which the table gives too.`);
  fill(
    "commit", `${counted(ran.length, "case")} of ${family}, as measured at `, commitLink(commit), commit.subject ? `, "${commit.subject}". ` : ". ",
    series.own.length > 1 && pageLink("history", series, { family, at: commit.hash }, "Their history"),
  );
  const grids = groupsOf(ran, ({ track }) => track.benchmark);
  for (const old of document.querySelectorAll("#grids .plot")) Plotly.purge(old);
  fill("grids", ...grids.map((grid, index) => sectionOf(grid, `plot${index || ""}`, commit)));
  listGaps(rows.filter(({ outcome }) => !hasRun(outcome)), family, commit);
  for (const [index, grid] of grids.entries()) await plotGrid(`plot${index || ""}`, grid);
});

/** The rows that the URL chooses, and a menu for each choice that has several options. */
function narrowed(all) {
  const choices = [["Benchmark", "benchmark", (track) => track.benchmark.shortName], ["Device", "device", (track) => track.axes.device]];
  const menus = [];
  let rows = all;
  for (const [label, name, valueOf] of choices) {
    const options = unique(all.filter(({ track }) => track.outcomes.some(hasRun)).map(({ track }) => valueOf(track))).filter(Boolean);
    const value = chosen(name, ["", ...options]);
    if (value) rows = rows.filter(({ track }) => valueOf(track) === value);
    if (options.length > 1) menus.push(menu(label, name, [["", "all"], ...options], value));
  }
  return { rows, menus };
}

/** By default, the newest commit that has run the family. */
function commitIndex(series, tracks) {
  const name = query().get("at");
  const asked = series.indices.get(commitOf(name)?.place);
  if (asked !== undefined) return asked;
  chosen("at", [], "", "commit");
  return series.branch.findLast((i) => tracks.some((track) => hasRun(track.outcomes[i]))) ?? series.branch.at(-1);
}

function sectionOf(grid, id, commit) {
  const [{ track: first }] = grid;
  const all = Object.keys(first.axes).filter((axis) => axis !== "benchmark");
  // An axis with one value would fill a column with it, so the heading has it instead.
  const axes = all.filter((axis) => grid.length === 1 || grid.some(({ track }) => track.axes[axis] !== first.axes[axis]));
  const fixed = all.filter((axis) => !axes.includes(axis)).map((axis) => ` · ${axis} ${first.axes[axis]}`).join("");
  const isNumeric = (axis) => grid.every(({ track }) => Number.isFinite(Number(track.axes[axis] || NaN)));
  const titles = [...axes.map((axis) => (isNumeric(axis) ? `#${axis}` : axis)), first.isTime ? "#Time" : "#Value", ...rateTitles("#Throughput"), "#Level"];
  const cells = grid.map(({ track, outcome, level }) => {
    const [content, value] = valueCell(track, outcome);
    const marks = level ? [" ", element("span", { className: "chip outlier" }, "outlier")] : [];
    return [
      ...axes.map((axis, column) => [labelOf(track, axis, column), Number(track.axes[axis])]),
      [element("span", {}, historyLink(track, { at: commit.hash }, content), ...marks), value],
      ...rateCells(track, outcome),
      level ? [formatValue(level), level] : [""],
    ];
  });
  const { shortName, description } = first.benchmark;
  const plot = element("div", { id, className: "plot", role: "img", ariaLabel: "A chart of the table's figures" });
  return element(
    "section", { className: "grid" },
    element("h2", { className: "name" }, shortName, element("small", { className: "muted" }, fixed)),
    description && element("div", { className: "muted" }, ...withCode(description)),
    element("div", { className: "side-by-side" }, table(titles, cells, { name: shortName }), element("div", { className: "chart" }, plot)),
  );
}

/** The first column is what a benchmark's description explains, such as the shape of its input. */
function labelOf({ axes, benchmark }, axis, column) {
  const isExplained = benchmark.description && column === 0;
  return isExplained ? described(element("span", { className: "term" }, axes[axis]), benchmark) : (axes[axis] ?? "");
}

function listGaps(rows, family, commit) {
  const byReason = groupBy(rows, ({ track, outcome }) => track.gap || site.gaps[kindOf(outcome)]);
  const bench = ` --bench '^${family.replace(/\W/g, ".")}\\b'`;
  fill("gaps", ...[...byReason].map(([reason, own]) => {
    const text = reason.replace("{commit}", commit.short).replace("{bench}", bench);
    return item(`${counted(own.length, "case")}: `, ...withCode(text));
  }));
}
