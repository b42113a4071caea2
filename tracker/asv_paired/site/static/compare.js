// Compare: is the difference between two commits real?
import { heatMap } from "./compare_map.js";
import { describeEnvironments, summarise } from "./compare_words.js";
import {
  commitOf, commitOptions, families, hasChanged, hasMargin, hasRun, historyLink, kindOf, marginBetween, packagesOf, rateCells, rateTitles, ratioOf,
  seriesOf, site, tracksOf, valueCell, valuesBetween,
} from "./data.js";
import { counted, directionOf, factorOf, formatChange, formatInterval } from "./format.js";
import { button, chosen, element, fill, menu, onView, query } from "./page.js";
import { shownOrder, table } from "./table.js";

const ranOnEither = ({ before, after }) => hasRun(before) || hasRun(after);

onView(async (id) => {
  const pair = pairOf(seriesOf(id));
  const { series, base, head } = pair;
  const family = chosen("family", ["", ...families]);
  const all = (await tracksOf(series, family)).map((track) => rowOf(track, pair));
  const packages = await packagesOf(pair);
  const rows = all.filter(ranOnEither).sort((a, b) => rankOf(a) - rankOf(b));
  const idle = all.filter((row) => !ranOnEither(row));

  const options = commitOptions(series.own);
  fill(
    "controls",
    menu("From", "from", options, base.hash, { to: head.hash }),
    menu("To", "to", options, head.hash, { from: base.hash }),
    menu("Family", "family", [["", "all"], ...families], family),
    button("Download CSV", () => download([...shownOrder("cases").map((x) => rows[x]), ...idle], pair)),
  );
  summarise(rows, pair);
  describeEnvironments(rows, pair, packages);
  const titles = ["Case", "#Before", "#After", "#Change", "#Interval", ...rateTitles("#Throughput after")];
  fill("cases", rows.length && table(titles, rows.map((row) => cellsOf(row, pair))));
  fill("unlisted", idle.length && `Not listed: ${counted(idle.length, "case")} that neither commit has run.`);
  await heatMap(all.filter(ranOnEither));
});

/** By default, the main branch's newest commit and the one before it. */
function pairOf(series) {
  const lost = [];
  const find = (parameter, otherwise) => {
    const name = query().get(parameter);
    const i = series.indices.get(commitOf(name)?.place);
    if (name && i === undefined) lost.push(name);
    return i ?? otherwise;
  };
  const main = series.branch.filter((i) => series.own[i].place <= site.mainEnd);
  const to = find("to", [main, series.branch].find((x) => x.length > 1)?.at(-1) ?? series.own.length - 1);
  const from = find("from", series.previous[to] ?? Math.max(to - 1, 0));
  return { series, from, to, base: series.own[from], head: series.own[to], lost };
}

function rowOf(track, { from, to }) {
  const [before, after] = valuesBetween(track, from, to);
  const ratio = ratioOf(before, after);
  const row = { track, before, after, ratio, isReal: hasChanged(track, from, to) };
  const margin = ratio && !track.scale && hasMargin(track, from) && hasMargin(track, to) && marginBetween(track, from, to);
  if (margin) row.interval = [-1, 1].map((sign) => Math.exp(sign * margin) * ratio);
  return row;
}

/** Failures first, then changes from the worst to the best, then the rest, and what has no ratio. */
function rankOf({ track, after, ratio, isReal }) {
  if (kindOf(after) === "failed") return -1;
  const withinTier = ratio ? 1 / (1 + ratio ** track.sign) : 1;
  return isReal ? withinTier : 2 + withinTier;
}

function cellsOf({ track, before, after, ratio, interval, isReal }, { base, head }) {
  const tone = track.sign * (after - before) < 0 ? "good" : "bad";
  const direction = after < before ? "lower" : "higher";
  const change = ratio ? formatChange(ratio, track) : isReal && direction;
  return [
    [historyLink(track, { base: base.hash, at: head.hash })],
    valueCell(track, before),
    valueCell(track, after),
    [change || "", ratio && ratio ** -track.sign, isReal ? tone : "muted"],
    interval ? [formatInterval(interval, track), interval[1] / interval[0], "muted"] : [""],
    ...rateCells(track, after),
  ];
}

/** As the page says it: a direction, a factor of 1 or more, and the interval of that factor. */
function changeFields({ track, ratio, interval = [] }) {
  if (!ratio) return [null, null, null, null];
  const [low, high] = ratio < 1 ? interval.map((x) => 1 / x).reverse() : interval;
  return [ratio === 1 ? null : directionOf(ratio, track), factorOf(ratio), low, high];
}

function download(rows, { series, base, head }) {
  // A spreadsheet would run a cell that starts like a formula.
  const cell = (x) => (typeof x === "string" ? `"${x.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : (x ?? ""));
  const lines = [
    [
      "machine", "from", "from_subject", "to", "to_subject", "case", "unit", "before", "after",
      "direction", "factor", "factor_low", "factor_high", "changed",
    ],
    ...rows.map((row) => [
      series.label, base.hash, base.subject, head.hash, head.subject, row.track.name, row.track.unit,
      row.before ?? "unmeasured", row.after ?? "unmeasured", ...changeFields(row), row.isReal,
    ]),
  ];
  const file = new Blob(lines.map((line) => `${line.map(cell).join(",")}\r\n`), { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: `${base.short}-${head.short}.csv` }).click();
}
