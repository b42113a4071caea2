// The chosen commit: its value, its tools, and the way on to Compare and to the commands.
import {
  changesAt, commitLink, commitOf, commitOptions, formatRate, formatSize, gateCommand, intervalOf, isMeasured, isOutlier, lacksLinks, pageLink,
  ratioOf, site, toolsOf, valuesBetween,
} from "./data.js";
import { causeOf, formatChange, formatValue } from "./format.js";
import { changeOfMean, patternsOfMean } from "./history_mean.js";
import { casesAt, previousOf } from "./history_view.js";
import { button, code, element, fill, menu, muted, navigate, query, unique, withCode } from "./page.js";

/** After a click in the plot, which does not take the focus by itself. */
export function revealCommit() {
  document.getElementById("plot").focus({ preventScroll: true });
  document.getElementById("reading").scrollIntoView({ block: "nearest" });
}

export function showCommit(view) {
  const { at, subject, mean, range } = view;
  const cases = casesAt(view);
  const names = unique([...(cases.length ? view.bundles : []), ...cases].map((x) => x.name));
  const shown = mean ?? subject;
  /** From the URL, since keys can be faster than the draws. */
  const stepCommit = (step) => {
    const now = range.indexOf(commitOf(query().get("at")));
    const next = now < 0 && Number.isFinite(step) ? range.length - 1 : now + step;
    navigate({ at: range[Math.min(Math.max(next, 0), range.length - 1)].hash }, { isSmallStep: true });
  };
  const stepCase = (step) => {
    if (!shown) return stepCommit(0);
    const now = names.includes(query().get("case")) ? query().get("case") : shown.name;
    navigate({ case: names.at((names.indexOf(now) + step) % names.length) }, { isSmallStep: true });
  };
  const keys = {
    ArrowLeft: () => stepCommit(-1), ArrowRight: () => stepCommit(1),
    Home: () => stepCommit(-Infinity), End: () => stepCommit(Infinity),
    ArrowUp: () => stepCase(-1), ArrowDown: () => stepCase(1),
    Escape: () => navigate({ at: "", case: "" }),
  };
  document.getElementById("plot").onkeydown = (event) => {
    if (!keys[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  fill(
    "chooser",
    menu("Commit", "at", [["", "none chosen"], ...commitOptions(view.commits)], at?.hash ?? "", {}),
    button("←", keys.ArrowLeft, { name: "earlier", ariaLabel: "The commit before" }),
    button("→", keys.ArrowRight, { name: "later", ariaLabel: "The commit after" }),
    names.length > 1 && menu("Case", "case", names, shown.name, {}),
  );
  if (!at) {
    fill("reading");
    return fill("leads");
  }
  const title = [commitLink(at), ` ${at.subject} `, element("span", { className: "muted date" }, at.date), element("br")];
  if (!shown) {
    fill("reading", ...title, "This commit has measured none of these cases.");
    return fill("leads");
  }
  const i = shown.series.indices.get(at.place);
  const [text, leads] = mean ? aboutMean(view, i) : aboutCase(subject, i);
  const machine = view.shown.length > 1 ? ` on ${shown.series.label}` : "";
  fill("reading", ...title, element("b", {}, shown.name), `${machine}: `, element("span", { className: "prose" }, text));
  const results = pageLink("results", shown.series, { family: view.family, at: at.hash }, `All results of ${view.family} at this commit`);
  fill("leads", element("p", {}, results), ...leads);
}

function aboutCase(track, i) {
  const previous = previousOf(track, i);
  const { description } = track.benchmark;
  return [readingOf(track, i, previous), [...leadsOf(track, i, previous), description && muted(...withCode(description)), toolsList(track, i)]];
}

function aboutMean({ mean, all, family }, i) {
  const found = changeOfMean(mean, i);
  if (!found.span) return [found.text, []];
  const [base, last] = found.span.map((x) => mean.series.own[x]);
  const compare = pageLink("compare", mean.series, { from: base.hash, to: last.hash, family }, `Compare each case with ${base.short}`);
  const commands = [["Reproduce", gateCommand(base, last, patternsOfMean(mean, all), found.change)]];
  return [found.text, [element("p", {}, compare), !found.change?.isOfSurroundings && commandList(commands)]];
}

/** One commit can have a change of the code and one of its surroundings. */
const changeAt = (track, i, isOfSurroundings = false) => changesAt(track, i).find((x) => x.isOfSurroundings === isOfSurroundings);

function wholeOf(track, change) {
  const [first, last] = [change.start, change.end].map((i) => track.series.own[i].short);
  return `${track.scale ? "its values" : formatSize(track, change)} from ${first} to ${last}`;
}

function readingOf(track, i, previous) {
  const value = track.outcomes[i];
  if (!isMeasured(value)) return value;
  const format = (x) => formatValue(x, track.unit);
  let text = format(value);
  if (track.isStored) text += ", as stored";
  else if (track.isTime && intervalOf(track, i).length) text += ` (${intervalOf(track, i).map(format).join(" to ")})`;
  if (track.rate && value > 0) text += `, ${formatRate(track, value)}`;
  const [before, after] = previous === null ? [] : valuesBetween(track, previous, i);
  const ratio = ratioOf(before, after);
  if (ratio) text += `; ${formatChange(ratio, track)} against ${track.series.own[previous].short}`;
  if (ratio && formatChange(ratio, track) !== formatChange(value / track.outcomes[previous], track)) {
    text += ` (from ${format(before)} to ${format(after)}, as means over the commits on either side)`;
  }
  const [change, outside] = [changeAt(track, i), changeAt(track, i, true)];
  if (change?.isCreep) text += `, within a creep of ${wholeOf(track, change)}`;
  if (outside) text += `. It is ${wholeOf(track, outside)}${causeOf(outside.differences)}`;
  else if (ratio && ratio !== 1 && !change && track.series.own[i].onBranch) text += ", which is no reported change";
  return `${text}. ${lacksLinks(track, i) ? "It has no links, so it is uncertain." : otherFigureOf(track, i)}`.trim();
}

/** Results shows what the commit's own run has measured, and History by default its level. */
function otherFigureOf(track, i) {
  const [own, level] = [track.raw[i], track.levels[i]].map((x) => formatValue(x, track.unit));
  if (own === level) return "";
  const remark = isOutlier(track, i) ? ", which is an outlier: paired runs with other commits do not bear it out" : "";
  return track.isStored ? `Its level is ${level}${remark && ", so this time is an outlier"}.` : `That is its level. Its own run measured ${own}${remark}.`;
}

function leadsOf(track, i, previous) {
  const { series, pattern } = track;
  const head = series.own[i];
  if (previous === null) return [commandList([["Measure it again", `${site.commands.run} '${head.short}^!' --bench '${pattern}'`]])];
  // One step of a creep is too small for the gate or a profile, so the commands span all of it.
  const change = changeAt(track, i);
  const [base, last] = (change ? [change.start, change.end] : [previous, i]).map((x) => series.own[x]);
  const commands = [["Reproduce", gateCommand(base, last, [pattern], change)]];
  if (last.parent !== base.place && !change?.isCreep) {
    commands.push(["Find the commit", `${site.commands.find} ${base.short}..${last.short} '${pattern}'`]);
  }
  if (track.benchmark.hasProfile) {
    const fields = { base: base.short, head: last.short, pattern };
    commands.push(["Profile", site.commands.profile.replace(/\{(\w+)\}/g, (_, name) => fields[name])]);
  }
  // The gate and a profile give both commits today's surroundings, so neither would show that step.
  const isOutside = !change && changeAt(track, i, true);
  const compare = pageLink("compare", series, { from: base.hash, to: last.hash }, `Compare with ${base.short}, before ${change ? "the change" : "it"}`);
  return [element("p", {}, compare), !isOutside && commandList(commands)];
}

const definitions = (pairs, className) =>
  element("dl", { className }, ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
const commandList = (commands) => definitions(commands.map(([name, text]) => [name, code(text)]), "commands");

function toolsList(track, i) {
  const open = document.querySelector("#leads details")?.open;
  const summary = element("summary", {}, "The tools behind this value");
  return element("details", { open }, summary, definitions(Object.entries(toolsOf(track, i).versions), ""));
}
