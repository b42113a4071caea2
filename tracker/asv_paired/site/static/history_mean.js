// What the commit's panel says of a mean of many cases: its change, and the patterns that select those cases.
import { changesAt, formatSize, geometricMean, hasRun, isMeasured, valuesBetween } from "./data.js";
import { counted, formatChange } from "./format.js";
import { ancestorOf } from "./history_view.js";
import { groupBy, unique } from "./page.js";

/** The change at a commit: its `text`, and the `span` of commits that a comparison should cover. */
export function changeOfMean({ series, basis }, i) {
  const isWhole = (x) => basis.every((track) => isMeasured(track.outcomes[x]) && track.outcomes[x] > 0);
  if (!isWhole(i)) return { text: "This commit has not measured all of them." };
  const previous = ancestorOf(series, i, isWhole);
  if (previous === null) return { text: "No earlier commit has measured all of them." };
  const ratio = geometricMean(basis.map((track) => valuesBetween(track, previous, i)).map(([before, after]) => after / before));
  const text = `${formatChange(ratio, basis[0])} against ${series.own[previous].short}`;
  const changes = basis.flatMap((track) => changesAt(track, i).map((change) => ({ ...change, track })));
  if (!changes.length) return { text: `${text}, which is no reported change.`, span: [previous, i] };
  const [largest] = changes.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  const kind = largest.isCreep ? `A creep from ${series.own[largest.start].short} to ${series.own[largest.end].short}` : "A change";
  const cause = largest.isOfSurroundings ? ", with no change in the code" : "";
  const count = counted(unique(changes.map((x) => x.track)).length, "case");
  return { text: `${text}. ${kind} is reported in ${count}, up to ${formatSize(largest.track, largest)}${cause}.`, span: [largest.start, largest.end], change: largest };
}

/** For --bench. `all` are the cases of their family, on any of the shown machines. */
export function patternsOfMean({ series, basis }, all) {
  return [...groupBy(basis, (track) => track.benchmark)].flatMap(([benchmark, own]) => {
    const others = all.filter((x) => x.series === series && x.benchmark === benchmark && x.outcomes.some(hasRun) && !own.includes(x));
    return others.length ? own.map((track) => track.pattern) : [benchmark.pattern];
  });
}
