// History: when did it change, and at which commit?
import { commitOptions, families, site } from "./data.js";
import { showCommit } from "./history_commit.js";
import { listCases, listChanges, listFailures } from "./history_lists.js";
import { plotHistory } from "./history_plot.js";
import { ABSOLUTE, readView } from "./history_view.js";
import { fill, menu, noZoom, onView, query, unique } from "./page.js";

onView(async (id) => {
  const view = await readView(id);
  showControls(view);
  showFilters(view);
  fill("lost", ...view.lost.map((name) => `There are no results here for the commit ${name}. `));
  showCommit(view);
  listChanges(view);
  listFailures(view);
  listCases(view);
  await plotHistory(view);
});

function showControls(view) {
  const noFilters = [...query().keys()].filter((x) => x.startsWith("by.")).map((x) => [x, ""]);
  const others = site.series.filter((x) => x !== view.series && x.commits.length).map((x) => [x.id, x.label]);
  const commits = commitOptions(view.commits);
  const baselines = [[ABSOLUTE, "nothing: absolute"], ...(view.isPositive ? commitOptions(view.series.own) : [])];
  fill(
    "controls",
    menu("Family", "family", families, view.family, { ...noZoom(), ...Object.fromEntries(noFilters), case: "" }),
    menu("Show", "metric", view.metrics, view.metric),
  );
  fill(
    "options",
    menu("Relative to", "base", baselines, view.base?.hash ?? ABSOLUTE),
    menu("From", "from", commits, view.range[0].hash),
    menu("To", "to", commits, view.range.at(-1).hash),
    menu("Values", "values", [["level", "levels"], ["stored", "as each run measured"]], view.values),
    menu("Scale", "scale", view.scales, view.scale),
    others.length && menu("Overlay", "overlay", [["", "none"], ...others], view.shown[1]?.id ?? ""),
  );
}

/** Each menu offers what the other menus leave. */
function showFilters(view) {
  fill("filters", ...view.axes.map((axis) => {
    const chosen = query().get(`by.${axis}`) ?? "";
    const options = unique([...view.all.filter((x) => view.matches(x, axis)).map((x) => x.axes[axis]), chosen]);
    return menu(axis, `by.${axis}`, [["", "all"], ...options.filter(Boolean)], chosen);
  }));
}
