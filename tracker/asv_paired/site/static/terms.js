// Explains the glossary's terms: in every title, at their first use in the page's own words, and in a list below.
// Any other element with a `data-meaning`, such as the label of a case, explains itself in the same way.

const glossary = Object.entries(JSON.parse(document.getElementById("glossary").textContent)).map(([term, meaning]) => {
  const isAbbreviation = /[A-Z]{2}|\//.test(term);
  // A unit may have a prefix, as in GFLOP/s.
  const prefix = term.endsWith("/s") ? "[kMGT]?" : "";
  const pattern = new RegExp(`\\b${prefix}${term.replace(/[^\w ]/g, "\\$&")}s?\\b(?!/)`, isAbbreviation ? "" : "i");
  return { term, meaning, isAbbreviation, pattern };
});
// Elsewhere a word may be part of a commit's subject or of a name, and mean something else.
const TITLES = "thead th, h1, h2:not(.name), summary:not(.name)";
const PROSE = "p.muted, ul.muted, .notice, .prose, #families";
const tip = document.getElementById("meaning");
const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.offsetParent);

export function explainTerms() {
  for (const old of document.querySelectorAll("span.term.glossed")) {
    const parent = old.parentNode;
    old.replaceWith(old.textContent);
    parent.normalize();
  }
  const titles = shown(`main :is(${TITLES}):not(#terms *)`);
  const blocks = shown(`main :is(${PROSE})`);
  const cells = shown("tbody :is(td, th), h2 small, dd:not(#terms *)");
  const used = glossary.filter((entry) => {
    const having = (nodes) => nodes.filter((node) => entry.pattern.test(node.textContent));
    // An abbreviation means the same anywhere, and a reader may point at any of its uses.
    const everywhere = having([...titles, ...(entry.isAbbreviation ? cells : [])]);
    const once = having(blocks);
    for (const [index, node] of everywhere.entries()) mark(node, entry, index === 0);
    once.some((node) => mark(node, entry, true));
    return everywhere.length + once.length;
  });
  const list = document.getElementById("terms");
  list.hidden = !used.length;
  const item = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  list.lastChild.replaceChildren(...used.flatMap(({ term, meaning }) => [item("dt", term), item("dd", meaning)]));
}

/** Returns whether the term has its mark. The Tab key stops only at a term's first use. */
function mark(block, { meaning, pattern }, isFirst) {
  const texts = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const match = pattern.exec(text.data);
    if (!match || text.parentNode.closest("code, .term")) continue;
    const word = text.splitText(match.index);
    word.splitText(match[0].length);
    const span = Object.assign(document.createElement("span"), { className: "term glossed", ariaDescription: meaning });
    span.dataset.meaning = meaning;
    if (isFirst && !text.parentNode.closest("a, button, summary")) span.tabIndex = 0;
    word.replaceWith(span);
    span.append(word);
    return true;
  }
  return false;
}

function showMeaning({ target }) {
  const source = target.closest?.("[data-meaning]") ?? (target.matches?.("th, button") && target.querySelector("[data-meaning]"));
  tip.hidden = !source?.dataset?.meaning;
  if (tip.hidden) return;
  tip.textContent = source.dataset.meaning;
  const { left, bottom } = source.getBoundingClientRect();
  tip.style.left = `${scrollX + Math.max(Math.min(left, document.documentElement.clientWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${scrollY + bottom + 4}px`;
}

for (const type of ["mouseover", "focusin"]) addEventListener(type, showMeaning);
addEventListener("keydown", ({ key }) => key === "Escape" && (tip.hidden = true));
// A fold-out's table is not shown, and so not marked, until it opens.
addEventListener("toggle", ({ target }) => target.open && target.querySelector("table") && explainTerms(), true);
