// Compare in words: the verdict, each family, and what differs in the two environments.
import { commitLink, familyOf, isMeasured, kindOf, lacksLinks, quantile, site, toolsOf, unexplainedBetween } from "./data.js";
import { counted, digits, factorOf, formatChange, listed } from "./format.js";
import { code, element, fill, groupBy, groupsOf, item, muted, viewLink } from "./page.js";

const isCompared = ({ before, after }) => isMeasured(before) && isMeasured(after);
const isWorse = (row) => row.isReal && row.track.sign * (row.after - row.before) > 0;
const isBetter = (row) => row.isReal && row.track.sign * (row.after - row.before) < 0;
const newlyFails = ({ before, after }) => kindOf(after) === "failed" && kindOf(before) !== "failed";
const isRepaired = ({ before, after }) => kindOf(before) === "failed" && isMeasured(after);

export function summarise(rows, pair) {
  const { base, head, from, to, lost } = pair;
  fill(
    "verdict",
    ...lost.map((name) => `${name} is no hash or tag that this machine has measured. `),
    "From ", commitLink(base), " to ", commitLink(head), `: ${verdictOf(rows, pair)}`,
  );
  if (base === head) return fill("families");
  const families = [...groupBy(rows, (row) => familyOf(row.track.benchmark))]
    .map(([name, own]) => ({ name, findings: findingsOf(own), count: own.filter(isCompared).length }));
  const others = families.filter(({ findings }) => !findings.length).sort((a, b) => a.name.localeCompare(b.name));
  const named = (title, found) => found.length && item(`${title}: ${listed(found.map(({ name }) => name))}.`);
  const compared = rows.filter(isCompared).map((row) => row.track);
  const unexplained = compared.filter((track) => unexplainedBetween(track, from, to).length).length;
  const unlinked = compared.filter((track) => lacksLinks(track, from) || lacksLinks(track, to)).length;
  fill(
    "families",
    ...families.filter(({ findings }) => findings.length).map(({ name, findings, count }) =>
      item(viewLink({ family: name }, element("b", {}, name)), count && ` (${counted(count, "case")})`, `: ${findings.join("; ")}.`)),
    named("No change", others.filter(({ count }) => count)),
    named("Not measured on both", others.filter(({ count }) => !count)),
    unexplained && item(`In ${counted(unexplained, "case")}, the stored times have a step between the two with no change in the code.`),
    unlinked && item(`No links join the two in ${counted(unlinked, "case")}, so only a large change shows there. To link them, run `, code(site.commands.history), "."),
  );
}

function verdictOf(rows, { series, from, to }) {
  if (from === to) return "these are the same commit.";
  const compared = rows.filter(isCompared).length;
  const counts = [[isWorse, "worse"], [isBetter, "better"], [newlyFails, "newly failed"]]
    .map(([test, word]) => [rows.filter(test).length, word])
    .filter(([count]) => count);
  if (counts.length) return `${listed(counts.map(([count, word]) => `${counted(count, "case")} ${word}`))}; ${compared} are measured on both.`;
  if (!compared) return "no case is measured on both.";
  if (series.builds[from] === series.builds[to]) return "both build the same files, and no change was found.";
  return `no change was found in ${counted(compared, "case")}.`;
}

function findingsOf(rows) {
  const findings = [];
  // A mean of times and sizes together would be neither.
  for (const alike of groupsOf(rows, ({ track }) => `${track.sign} ${track.unit}`)) {
    for (const [test, word] of [[isWorse, "worse"], [isBetter, "better"]]) {
      const found = alike.filter(test);
      if (!found.length) continue;
      const [{ track, before, after }] = found;
      const size = sizeOf(found) ?? (after > before ? "higher" : "lower");
      findings.push(`${found.length} ${found.length > 1 ? "are" : "is"} ${size}${track.sign < 0 ? `, which is ${word}` : ""}`);
    }
  }
  for (const [test, words] of [[newlyFails, "newly failed"], [isRepaired, "no longer failed"]]) {
    const count = rows.filter(test).length;
    if (count) findings.push(`${count} ${words}`);
  }
  return findings;
}

/** By the median case, as the overview and the gate size a group. */
function sizeOf(rows) {
  if (!rows.every((row) => row.ratio)) return null;
  const median = formatChange(Math.exp(quantile(rows.map((row) => Math.log(row.ratio)), 0.5)), rows[0].track);
  const most = Math.max(...rows.map((row) => factorOf(row.ratio)));
  return rows.length > 1 ? `${median} in the median, and up to ${digits(most)}×` : median;
}

/** Of the cases on both: a filtered run lends its tools to no other case. */
export function describeEnvironments(rows, { from, to }, packages) {
  const compared = rows.filter(isCompared);
  if (from === to || !compared.length) return fill("environments");
  const differences = new Map();
  const unrecorded = new Set();
  for (const { track } of compared) {
    const [before, after] = [from, to].map((i, side) => ({ ...packages[side], ...toolsOf(track, i).versions }));
    const lacking = [from, to].filter((i) => !toolsOf(track, i).isRecorded);
    for (const i of lacking) unrecorded.add(track.series.own[i].short);
    // What one run has not recorded may well have been the same.
    const known = Object.keys({ ...before, ...after }).filter((x) => !lacking.length || (x in before && x in after));
    for (const tool of known.filter((x) => before[x] !== after[x])) {
      const text = `${tool}: from ${before[tool] ?? "none"} to ${after[tool] ?? "none"}`;
      differences.set(text, (differences.get(text) ?? 0) + 1);
    }
  }
  const said = unrecorded.size ? `The tools of ${listed([...unrecorded])} are not recorded.` : "The machine and the recorded tools are the same for both.";
  if (!differences.size) return fill("environments", muted(said));
  const items = [...differences].map(([text, count]) => item(text, count < compared.length && `, in ${counted(count, "case")}`));
  fill("environments", element("div", { className: "notice" }, "The two runs had different environments:", element("ul", {}, ...items)), unrecorded.size && muted(said));
}
