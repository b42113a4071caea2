// Explains the glossary's terms: at their first use in the page's own words, and in a list below.

const glossary = Object.entries(JSON.parse(document.getElementById("glossary").textContent)).map(([term, meaning]) => (
  { term, meaning, pattern: new RegExp(`\\b${term.replace(/[^\w ]/g, "\\$&")}s?\\b`, term === term.toUpperCase() ? "" : "i") }
));
// Elsewhere a word may be part of a commit's subject or of a name, and mean something else.
const PROSE = "p.muted, ul.muted, .notice, .prose, #families, thead";
const tip = document.getElementById("meaning");
const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.offsetParent);

export function explainTerms() {
  for (const old of document.querySelectorAll("span.term")) old.replaceWith(old.textContent);
  const blocks = shown(`main :is(${PROSE})`);
  const cells = shown("tbody :is(td, th), h2 small");
  const used = glossary.filter((entry) => {
    // An abbreviation means the same anywhere, as in the label of a case.
    const isAbbreviation = !entry.pattern.ignoreCase;
    const places = [...blocks, ...(isAbbreviation ? cells : [])].filter((node) => entry.pattern.test(node.textContent));
    places.some((node) => mark(node, entry));
    return places.length;
  });
  const list = document.getElementById("terms");
  list.hidden = !used.length;
  const item = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  list.lastChild.replaceChildren(...used.flatMap(({ term, meaning }) => [item("dt", term), item("dd", meaning)]));
}

/** Returns whether the term has its mark. A click on a link or a button does something else. */
function mark(block, { meaning, pattern }) {
  const texts = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const match = pattern.exec(text.data);
    const control = text.parentNode.closest("a, button");
    if (!match || text.parentNode.closest("code, .term")) continue;
    if (control) {
      control.title ||= meaning;
      continue;
    }
    const word = text.splitText(match.index);
    word.splitText(match[0].length);
    const span = Object.assign(document.createElement("span"), { className: "term", tabIndex: 0, ariaDescription: meaning });
    word.replaceWith(span);
    span.append(word);
    return true;
  }
  return false;
}

function showMeaning({ target }) {
  tip.hidden = !target.matches?.(".term");
  if (tip.hidden) return;
  tip.textContent = target.ariaDescription;
  const { left, bottom } = target.getBoundingClientRect();
  tip.style.left = `${scrollX + Math.max(Math.min(left, document.documentElement.clientWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${scrollY + bottom + 4}px`;
}

for (const type of ["mouseover", "focusin"]) addEventListener(type, showMeaning);
addEventListener("keydown", ({ key }) => key === "Escape" && (tip.hidden = true));
