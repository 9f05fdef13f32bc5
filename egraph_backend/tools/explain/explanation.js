const items = [...document.querySelectorAll("[data-is]")];
const panes = [...document.querySelectorAll("section")];
const box = document.querySelector("#search");
const words = (text) => (text ?? "").split(" ").filter(Boolean);

const byName = new Map(items.map((item) => [item.dataset.is, item]));
const partners = new Map(items.map((item) => [item, []]));
for (const item of items) {
  for (const other of words(item.dataset.with).map((name) => byName.get(name)).filter(Boolean)) {
    partners.get(item).push(other);
    partners.get(other).push(item);
  }
}

// Only the items that change are touched, as a page may have a hundred thousand.
const marked = { selected: [], related: [], found: [] };
function mark(style, chosen) {
  for (const item of marked[style]) item.classList.remove(style);
  for (const item of chosen) item.classList.add(style);
  marked[style] = chosen;
}

// What is hidden at first waits in a template, which costs the browser no styles and no layout.
function unfold(element) {
  const template = element.querySelector(":scope > template");
  template?.replaceWith(template.content);
  for (const rule of element.querySelectorAll("[data-rule]:empty")) {
    rule.append(document.getElementById(rule.dataset.rule).content.cloneNode(true));
  }
}

// The selection is in the address, so that a link can point at an instruction and Back undoes a click.
function show() {
  const selected = byName.get(location.hash.slice(1));
  mark("selected", selected ? [selected] : []);
  mark("related", partners.get(selected) ?? []);
  if (selected) unfold(selected);
  for (const pane of panes) {
    const item = pane.contains(selected ?? null) ? selected : marked.related.findLast((each) => pane.contains(each));
    item?.scrollIntoView({ block: item === selected ? "nearest" : "center" });
  }
}

function select(event) {
  const item = event.target.closest("[data-is]");
  if (item && !event.target.closest("a, summary")) location.hash = item.dataset.is;
}

// A value's name must match whole: %12 is not %123. An opcode or a rule may match in part.
let texts;
function search() {
  texts ??= items.map((item) => `${item.textContent} ${item.dataset.find ?? ""}`.toLowerCase());
  const query = box.value.trim().toLowerCase();
  const name = /^[%t]\d+$/.test(query) && new RegExp(`(?<!\\w)${query}(?!\\w)`);
  const matches = (text) => text.includes(query) && (!name || name.test(text));
  mark("found", query ? items.filter((_, index) => matches(texts[index])) : []);
  for (const pane of panes) {
    const found = marked.found.filter((item) => pane.contains(item));
    pane.querySelector("output").value = query ? `${found.length} found` : "";
    found[0]?.scrollIntoView({ block: "center" });
  }
}

function selectNextFound(step) {
  const { found } = marked;
  const at = found.indexOf(marked.selected[0]);
  if (found.length) location.hash = found.at(at < 0 ? Math.min(step, 0) : (at + step) % found.length).dataset.is;
}

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target === box) selectNextFound(event.shiftKey ? -1 : 1);
  else if (event.key === "Enter") select(event);
  else if (event.key === "/" && event.target !== box) {
    event.preventDefault();
    box.select();
  }
});
addEventListener("click", select);
addEventListener("toggle", (event) => unfold(event.target), true);
addEventListener("hashchange", show);
box.addEventListener("input", search);
const all = document.querySelector("#all");
all.addEventListener("change", () => document.querySelector("#graph").classList.toggle("all", all.checked));

box.value = new URLSearchParams(location.search).get("q") ?? "";
if (box.value) search();
show();
