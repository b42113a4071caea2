// What every page has: a view that lives in the URL, the menu of machines, and the theme.
import { explainTerms } from "./terms.js";

const picker = document.getElementById("series");
let redraw = () => {};
// What the URL names and the site lacks, by its parameter.
const unknown = new Map();

export class LoadError extends Error {}

export const query = () => new URLSearchParams(location.search);

/** The address of this view with those parameters. An empty value removes one. */
export function addressWith(changes) {
  const next = query();
  for (const [key, value] of Object.entries(changes)) {
    if (value) next.set(key, value);
    else next.delete(key);
  }
  return `?${next}`;
}

/** A small step, such as that of an arrow key, makes no entry in the browser's history. Settles once the view is drawn. */
export function navigate(changes, { isSmallStep = false } = {}) {
  history[isSmallStep ? "replaceState" : "pushState"](null, "", addressWith(changes));
  return show();
}

/** The parameters that hold a plot's zoom, each emptied. */
export const noZoom = () => Object.fromEntries([...query().keys()].filter((x) => x.startsWith("zoom.")).map((x) => [x, ""]));

export function onView(draw) {
  // Draws take turns, so that a slow fetch cannot overwrite a later view.
  let last = Promise.resolve();
  redraw = () => {
    document.body.setAttribute("aria-busy", "true");
    const mine = last.then(async () => {
      if (mine !== last) return;
      const focused = document.activeElement.name;
      try {
        if (hasData()) await draw(picker.value);
        showFailure(null);
      } catch (error) {
        showFailure(error);
      }
      showUnknown();
      explainTerms();
      if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
      if (mine === last) document.body.setAttribute("aria-busy", "false");
    });
    last = mine;
    return mine;
  };
  redraw();
}

/** What is on the page belongs to an earlier view, so it is hidden until a draw succeeds. */
export function showFailure(error) {
  const notice = document.getElementById("failure");
  notice.hidden = !error;
  document.getElementById("loading").hidden = true;
  document.getElementById("result").classList.toggle("stale", Boolean(error));
  if (!error) return;
  if (!(error instanceof LoadError)) reportError(error);
  notice.replaceChildren(`${error.message} `, button("Try again", () => location.reload()));
}

/** Children that are strings become text, never markup. A child such as `isShown && node` may be falsy, and is then left out. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (text, onclick, properties = {}) => element("button", { type: "button", onclick, ...properties }, text);
export const item = (...children) => element("li", {}, ...children);
export const muted = (...children) => element("p", { className: "muted" }, ...children);
export const code = (text) => element("code", {}, text);
/** Text that is written for the terminal, with commands in backticks. */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? code(part) : part));

/** Takes children as `element` does. With none, the node is hidden. */
export function fill(id, ...children) {
  const node = document.getElementById(id);
  node.replaceChildren(...children.filter(Boolean));
  node.hidden = !node.hasChildNodes();
}

/** A link to another view of this page, which needs no reload. */
export function viewLink(changes, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(changes);
  };
  return element("a", { href: addressWith(changes), onclick }, ...children);
}

/** A labelled menu for the parameter `name`. An option is a value, or [value, text]. */
export function menu(label, name, options, value, alsoSet = noZoom()) {
  const select = element("select", { name });
  for (const option of options) {
    const [given, text] = Array.isArray(option) ? option : [option, option];
    select.add(new Option(text, given));
  }
  select.value = value;
  select.onchange = () => navigate({ ...alsoSet, [name]: select.value });
  return element("label", {}, label, select);
}

export const oneOf = (options, value) => (options.includes(value) ? value : options[0]);

/** The URL's choice among the options, or else the usual one. The page says so if it is not theirs. */
export function chosen(name, options, usual = options[0], noun = name) {
  const given = query().get(name);
  if (options.includes(given)) return given;
  if (given) unknown.set(name, `This address names the ${noun} "${given}", which has no results here, so the page shows its default instead.`);
  return usual;
}

function showUnknown() {
  fill("unknown", ...[...unknown.values()].map((text) => `${text} `));
}

export const unique = (values) => [...new Set(values)];

/** As Map.groupBy, which Safari has only since 17.4. */
export function groupBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(value);
  }
  return groups;
}

export const groupsOf = (values, keyOf) => [...groupBy(values, keyOf).values()];

const hasData = () => !("empty" in picker.selectedOptions[0].dataset);

function show() {
  unknown.clear();
  if (picker) {
    picker.value = chosen("series", [...picker.options].map((x) => x.value), "", "machine");
    const isChosen = picker.selectedIndex >= 0;
    if (!isChosen) picker.value = (picker.querySelector(":not([data-empty])") ?? picker.options[0]).value;
    for (const part of document.querySelectorAll("[data-series]")) part.hidden = part.dataset.series !== picker.value;
    for (const link of document.querySelectorAll("[data-keeps-series]")) link.search = isChosen ? `series=${picker.value}` : "";
    document.getElementById("shared")?.toggleAttribute("hidden", !hasData());
  }
  document.documentElement.classList.remove("waiting");
  showUnknown();
  explainTerms();
  return redraw();
}

picker?.addEventListener("change", () => navigate({ ...noZoom(), series: picker.value }));
addEventListener("popstate", show);
// Ticks are chosen for the width. A phone's height changes as it scrolls.
let width = innerWidth;
addEventListener("resize", () => {
  if (width !== innerWidth) redraw();
  width = innerWidth;
});
document.getElementById("theme").onclick = () => {
  const root = document.documentElement.dataset;
  root.theme = root.theme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
  redraw();
};
show();
