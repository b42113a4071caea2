// What every page has: a view that lives in the URL, the machine, the theme, and sortable tables.

const picker = document.getElementById("series");
let redraw = () => {};

export const query = () => new URLSearchParams(location.search);

/** Set parameters of the view; an empty value removes one. */
export function navigate(changes) {
  const next = query();
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  history.pushState(null, "", `?${next}`);
  show();
}

export function onView(draw) {
  // Draws take turns, so that a slow fetch cannot overwrite a later view.
  let last = Promise.resolve();
  redraw = () => {
    document.body.setAttribute("aria-busy", "true");
    const mine = (last = last.catch(reportError).then(async () => {
      const focused = document.activeElement.name;
      await draw(picker.value);
      if (focused) document.getElementsByName(focused)[0]?.focus();
      if (mine === last) document.body.setAttribute("aria-busy", "false");
    }));
  };
  redraw();
}

/** Children that are strings become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A labelled menu for the parameter `name`. Options are [value, text]. */
export function menu(label, name, options, value, alsoSet = {}) {
  const select = element("select", { name }, ...options.map(([x, text]) => new Option(text, x)));
  select.value = value;
  select.onchange = () => navigate({ ...alsoSet, [name]: select.value });
  return element("label", {}, label, select);
}

/** A title that starts with # stands over figures. A cell is [content, value to sort by, class]. */
export function table(titles, rows) {
  const classes = titles.map((title) => (title[0] === "#" ? "number" : ""));
  const head = titles.map((x, i) => element("th", { scope: "col", className: classes[i] }, x.replace("#", "")));
  const body = rows.map((cells) =>
    element("tr", {}, ...cells.map(([content, value, extra = ""], i) => {
      const cell = element("td", { className: `${classes[i]} ${extra}` }, content);
      if (classes[i]) cell.dataset.value = typeof value === "number" ? value : "";
      return cell;
    })),
  );
  const node = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
  makeSortable(node);
  return element("div", { className: "scroll", tabIndex: 0 }, node);
}

function makeSortable(node) {
  const titles = [...node.tHead.rows[0].cells];
  titles.forEach((title, column) => {
    const button = element("button", { type: "button" }, ...title.childNodes);
    title.append(button);
    button.onclick = () => {
      const sign = title.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of titles) other.removeAttribute("aria-sort");
      title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const key = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent;
      const order = (a, b) =>
        title.classList.contains("number") ? a - b : a.localeCompare(b, "en", { numeric: true });
      const rows = [...node.tBodies[0].rows];
      // Cells without a figure stay last in either direction.
      rows.sort((a, b) => !key(a) - !key(b) || sign * order(key(a), key(b)));
      node.tBodies[0].append(...rows);
    };
  });
}

function show() {
  if (picker) {
    picker.value = query().get("series");
    if (picker.selectedIndex < 0) picker.selectedIndex = 0;
    for (const part of document.querySelectorAll("[data-series]")) part.hidden = part.dataset.series !== picker.value;
    for (const link of document.querySelectorAll("[data-keeps-series]")) link.search = `series=${picker.value}`;
  }
  redraw();
}

picker?.addEventListener("change", () => navigate({ series: picker.value }));
addEventListener("popstate", show);
document.getElementById("theme").onclick = () => {
  const root = document.documentElement.dataset;
  localStorage.setItem("theme", (root.theme = root.theme === "dark" ? "light" : "dark"));
  redraw();
};
document.querySelectorAll("table.sortable").forEach(makeSortable);
show();
