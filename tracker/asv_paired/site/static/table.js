// Sortable tables. On a phone each row is a card, where a cell shows the title of its column.
import { addressWith, button, element, query } from "./page.js";
import { explainTerms } from "./terms.js";

/**
 * A title that starts with # stands over figures. A cell is [content, value to sort by, class, unit].
 * The order is in the URL, as `sort=Title` or `sort=-Title`, and `usualSort` names that of `rows`.
 * On a page with several tables, each has a `name`, and its parameter is `sort.name`.
 */
export function table(titles, rows, { usualSort = "", name = "" } = {}) {
  const classes = titles.map((title) => (title[0] === "#" ? "number" : ""));
  const head = titles.map((title, i) => element("th", { scope: "col", className: classes[i] }, title.replace("#", "")));
  const body = rows.map((cells, index) => {
    const row = element("tr", {}, ...cells.map(([content, value, extra = "", unit = ""], i) => {
      const cell = element("td", { className: `${classes[i]} ${extra}` }, content);
      if (classes[i]) Object.assign(cell.dataset, { value: Number.isFinite(value) ? value : "", unit });
      return cell;
    }));
    row.dataset.index = index;
    return row;
  });
  const node = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
  dropEmptyColumns(node);
  labelCells(node);
  makeSortable(node, name, usualSort);
  return element("div", { className: "scroll", tabIndex: 0 }, node);
}

/** The indices of the rows that `table` was given, in the order on the page. */
export const shownOrder = (id) => [...document.querySelectorAll(`#${id} tbody tr`)].map((row) => Number(row.dataset.index));

function dropEmptyColumns(node) {
  const rows = [...node.tBodies[0].rows];
  const isEmpty = (cell) => !cell.children.length && ["", "–"].includes(cell.textContent.trim());
  for (let column = node.tHead.rows[0].cells.length - 1; column > 0 && rows.length; column--) {
    if (rows.every((row) => isEmpty(row.cells[column]))) for (const row of node.rows) row.deleteCell(column);
  }
}

function labelCells(node) {
  const titles = [...node.tHead.rows[0].cells].map((title) => title.textContent);
  for (const row of node.tBodies[0].rows) {
    for (const cell of row.cells) cell.dataset.title = titles[cell.cellIndex];
  }
}

/** Returns whether the URL has sorted it. */
function makeSortable(node, name, usualSort = "") {
  const parameter = name ? `sort.${name}` : "sort";
  const titles = [...node.tHead.rows[0].cells];
  const rows = [...node.tBodies[0].rows];
  // The order by "At 1a2b3c4d" still holds when the reader moves on to another commit.
  const keyOf = (text) => text.replace(/ [0-9a-f]{8}$/, "");
  const sortBy = (sort) => {
    const sign = sort.startsWith("-") ? -1 : 1;
    const title = titles.find((x) => keyOf(x.textContent) === keyOf(sort.replace(/^-/, "")));
    if (!title) return false;
    for (const other of titles) other.removeAttribute("aria-sort");
    title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = (row) => row.cells[title.cellIndex].dataset.value ?? row.cells[title.cellIndex].textContent;
    const hasFigures = rows.some((row) => "value" in row.cells[title.cellIndex].dataset);
    const order = (a, b) => (hasFigures ? a - b : a.localeCompare(b, "en", { numeric: true }));
    const unit = (row) => row.cells[title.cellIndex].dataset.unit ?? "";
    // In either direction, cells without a figure stay last, and the figures of one unit stay together.
    node.tBodies[0].append(...rows.toSorted((a, b) => !key(a) - !key(b) || unit(a).localeCompare(unit(b)) || sign * order(key(a), key(b))));
    return true;
  };
  for (const title of titles) {
    const text = title.textContent;
    title.replaceChildren(button(text, () => {
      const sort = title.getAttribute("aria-sort") === "ascending" ? `-${text}` : text;
      sortBy(sort);
      history.replaceState(null, "", addressWith({ [parameter]: sort }) + location.hash);
    }));
  }
  const isAsked = sortBy(query().get(parameter) ?? "");
  if (!isAsked) sortBy(usualSort);
  return isAsked;
}

for (const node of document.querySelectorAll("table")) {
  dropEmptyColumns(node);
  labelCells(node);
  if (!node.classList.contains("sortable") || !makeSortable(node, node.dataset.name)) continue;
  // Whoever has shared the link had this table in view.
  for (let fold = node; (fold = fold.parentNode.closest("details")); ) fold.open = true;
}
explainTerms();
