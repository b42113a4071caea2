// What History lists below its plot: the changes, the failures, and each case's value.
import { commits, formatSize, hasChanged, historyLink, intervalOf, isMeasured, kindOf, lacksLinks, rateCells, rateTitles, ratioOf, toolsOf, valueCell, valuesBetween } from "./data.js";
import { causeOf, counted, formatChange, formatValue } from "./format.js";
import { baselineOf } from "./history_view.js";
import { code, element, fill, groupsOf, item, muted, unique, viewLink } from "./page.js";
import { table } from "./table.js";

const OUTCOMES = ["failed", "measured", "skipped", "unmeasured"];
const choiceOf = (track, commit) => ({ at: commit.hash, case: track.name, on: track.series.id });

/** Those of the plotted cases, joined where they have the same commits and state; the newest first. */
export function changesOf(view) {
  const changes = view.tracks.flatMap((track) => track.changes.map((change) => ({ track, ...change })));
  return groupsOf(changes, (x) => [x.track.series.id, x.start, x.end, x.state, x.isOfSurroundings].join()).map((members) => {
    const [{ track, start, end, size, state, isCreep, isOfSurroundings }] = members.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
    const direction = track.sign * size > 0 ? "higher" : "lower";
    const amount = track.scale ? direction : formatSize(track, members[0]);
    const subject = members.length > 1 ? `${members.length} cases,${track.scale ? "" : " up to"}` : `${track.name},`;
    const words = `${subject} ${amount}${isOfSurroundings ? causeOf(unique(members.flatMap((x) => x.differences))) : ""}`;
    const reasons = unique(members.map((member) => member.reason).filter(Boolean));
    return { track, from: track.series.own[start], to: track.series.own[end], size, state, isCreep, words, reasons };
  }).sort((a, b) => b.to.place - a.to.place);
}

/** It stays as the reader has left it, from one view to the next. */
function fold(id, className, title, items) {
  if (!items.length) return fill(id);
  const old = document.querySelector(`#${id} details`);
  const open = old?.firstChild.textContent === title ? old.open : items.length <= 8;
  const list = element("ul", {}, ...items.map((children) => item(...children)));
  fill(id, element("details", { className, open }, element("summary", {}, title), list));
}

export function listChanges(view) {
  const items = changesOf(view).map(({ track, from, to, state, isCreep, words, reasons }) => [
    viewLink(choiceOf(track, to), code(to.short), ` ${to.subject}`),
    `: ${words}`,
    isCreep ? `, in a creep after ${from.short} ` : " ",
    element("span", { className: `chip ${state === "open" ? "regressed" : ""}` }, state),
    view.shown.length > 1 && ` on ${track.series.label}`,
    ...reasons.map((reason) => element("p", { className: "reason" }, reason)),
  ]);
  fold("changes", "", counted(items.length, "change"), items);
}

/** An entry for each case and message, at its first commit. */
export function listFailures(view) {
  const failures = view.matching.flatMap((track) =>
    unique(track.outcomes.filter((outcome) => kindOf(outcome) === "failed")).map((message) => (
      { track, message, places: track.series.commits.filter((_, i) => track.outcomes[i] === message) }
    )));
  const items = failures.sort((a, b) => b.places.at(-1) - a.places.at(-1)).map(({ track, message, places }) => [
    viewLink(choiceOf(track, commits[places[0]]), code(commits[places[0]].short)),
    places.length > 1 ? ` and ${counted(places.length - 1, "later commit")}: ` : ": ",
    `${track.name} ${message}`,
  ]);
  fold("gaps", "failures", `${counted(items.length, "failure")} in these cases`, items);
}

/** At the chosen commit; or else each case's latest, with the commit that it is from. */
export function listCases(view) {
  const { at, base } = view;
  const known = view.matching.filter((track) => track.outcomes.some((x) => x !== null && x !== "skipped"));
  const rows = (known.length ? known : view.matching).map((track) => {
    const { indices, branch } = track.series;
    const i = at ? indices.get(at.place) : branch.findLast((x) => track.outcomes[x] !== null);
    return { track, i, outcome: track.outcomes[i] ?? null };
  });
  rows.sort((a, b) => OUTCOMES.indexOf(kindOf(a.outcome)) - OUTCOMES.indexOf(kindOf(b.outcome)));
  const kept = Object.fromEntries(Object.entries({ base, at }).filter(([, x]) => x).map(([name, x]) => [name, x.hash]));
  const columns = [
    ["Case", ({ track }) => [historyLink(track, kept)]],
    [at ? `#At ${at.short}` : "#Latest", ({ track, outcome }) => valueCell(track, outcome)],
    view.values === "level" && ["#Interval", intervalCell],
    base && [`#Since ${base.short}`, (row) => sinceCell(row, base)],
    ...rateTitles("#Throughput").map((title) => [title, ({ track, outcome }) => rateCells(track, outcome)[0]]),
    !at && ["Commit", sourceCell],
    view.shown.length > 1 && ["Machine", ({ track }) => [track.series.label]],
  ].filter(Boolean);
  const idle = view.matching.length - rows.length;
  fill(
    "cases",
    rows.length && table(columns.map(([title]) => title), rows.map((row) => columns.map(([, cell]) => cell(row)))),
    idle && muted(`Not listed: ${counted(idle, "case")} that no commit has run. The page Results says why.`),
  );
}

function intervalCell({ track, i, outcome }) {
  if (!isMeasured(outcome) || !track.isTime) return [""];
  const ends = intervalOf(track, i).map((x) => formatValue(x));
  if (!ends.length) return [lacksLinks(track, i) ? "" : "none: this is the reference", null, "muted"];
  return [ends.join(" to "), track.margins[i], "muted"];
}

function sinceCell({ track, i }, base) {
  const baseline = baselineOf(track, base);
  const ratio = ratioOf(...valuesBetween(track, baseline, i));
  if (!ratio) return [""];
  const own = track.series.own[baseline];
  const text = formatChange(ratio, track) + (own === base ? "" : ` since ${own.short}`);
  if (hasChanged(track, baseline, i)) return [text, ratio, track.sign * (ratio - 1) > 0 ? "bad" : "good"];
  return [Math.abs(Math.log(ratio)) < 0.05 ? text : `${text}, may be noise`, ratio, "muted"];
}

function sourceCell({ track, i }) {
  const commit = track.series.own[i];
  if (!commit) return [""];
  const link = viewLink(choiceOf(track, commit), code(commit.short));
  link.title = Object.entries(toolsOf(track, i).versions).map((pair) => pair.join(": ")).join("\n");
  return [link];
}
