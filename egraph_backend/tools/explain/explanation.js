const items = [...document.querySelectorAll("[data-is]")];
const named = (item) => (item.dataset.with ?? "").split(" ");

// The selection is in the address, so that a link can point at an instruction and Back undoes a click.
function show() {
  const selected = items.find((item) => `#${item.dataset.is}` === location.hash);
  const wanted = new Set(selected ? named(selected) : []);
  for (const item of items) {
    item.classList.toggle("selected", item === selected);
    item.classList.toggle("related", wanted.has(item.dataset.is) || named(item).includes(selected?.dataset.is));
  }
  for (const pane of document.querySelectorAll("section")) {
    const item = pane.querySelector(".selected") ?? [...pane.querySelectorAll(".related")].at(-1);
    item?.scrollIntoView({ block: item === selected ? "nearest" : "center" });
  }
}

function select(event) {
  const item = event.target.closest("[data-is]");
  if (item && !event.target.closest("a, summary")) location.hash = item.dataset.is;
}

addEventListener("click", select);
addEventListener("keydown", (event) => event.key === "Enter" && select(event));
addEventListener("hashchange", show);
show();
