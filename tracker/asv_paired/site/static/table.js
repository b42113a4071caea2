// Sortable tables. On a phone each row is a card, where a cell shows the title of its column.
import { addressWith, button, element, query } from "./page.js";
import { explainTerms } from "./terms.js";

/**
 * A title that starts with # stands over figures. A cell is [content, value to sort by, class].
 * The order is in the URL, as `sort=Title` or `sort=-Title`; `usualSort` names that of `rows`.
 */
export function table(titles, rows, usualSort = "") {
  const classes = titles.map((title) => (title[0] === "#" ? "number" : ""));
  const head = titles.map((title, i) => element("th", { scope: "col", className: classes[i] }, title.replace("#", "")));
  const body = rows.map((cells, index) => {
    const row = element("tr", {}, ...cells.map(([content, value, extra = ""], i) => {
      const cell = element("td", { className: `${classes[i]} ${extra}` }, content);
      if (classes[i]) cell.dataset.value = Number.isFinite(value) ? value : "";
      return cell;
    }));
    row.dataset.index = index;
    return row;
  });
  const node = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
  dropEmptyColumns(node);
  labelCells(node);
  const sortBy = makeSortable(node, (sort) => history.replaceState(null, "", addressWith({ sort })));
  if (!sortBy(query().get("sort") ?? "")) sortBy(usualSort);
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

/** Returns the function that sorts it, and says whether there is such a column. */
function makeSortable(node, onSort = () => {}) {
  const titles = [...node.tHead.rows[0].cells];
  const rows = [...node.tBodies[0].rows];
  const sortBy = (sort) => {
    const sign = sort.startsWith("-") ? -1 : 1;
    const title = titles.find((x) => x.textContent === sort.replace(/^-/, ""));
    if (!title) return false;
    for (const other of titles) other.removeAttribute("aria-sort");
    title.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = (row) => row.cells[title.cellIndex].dataset.value ?? row.cells[title.cellIndex].textContent;
    const hasFigures = rows.some((row) => "value" in row.cells[title.cellIndex].dataset);
    const order = (a, b) => (hasFigures ? a - b : a.localeCompare(b, "en", { numeric: true }));
    // Cells without a figure stay last in either direction.
    node.tBodies[0].append(...rows.toSorted((a, b) => !key(a) - !key(b) || sign * order(key(a), key(b))));
    return true;
  };
  for (const title of titles) {
    const name = title.textContent;
    title.replaceChildren(button(name, () => {
      const sort = title.getAttribute("aria-sort") === "ascending" ? `-${name}` : name;
      sortBy(sort);
      onSort(sort);
    }));
  }
  return sortBy;
}

for (const node of document.querySelectorAll("table")) {
  dropEmptyColumns(node);
  labelCells(node);
  if (node.classList.contains("sortable")) makeSortable(node);
}
explainTerms();
