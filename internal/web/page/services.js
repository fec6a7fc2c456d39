import { $, count, el, fill, ticking } from "./dom.js";
import { layout } from "./layout.js";

// Up to this many services, each shows its reason in the graph.
const roomy = 12;
const maxTrouble = 6;

let graph = { layers: [], edges: [], nodes: new Map() };
let shape = "";
let services = new Map();
let chips = new Map();
let selected = "";
let shown;

export function showServices(view) {
  shown = view;
  services = new Map(view.services.map((s) => [s.name, s]));
  const next = JSON.stringify([$("graph").clientWidth, view.services.map((s) => [s.name, s.needs, s.after])]);
  if (next !== shape) {
    shape = next;
    build(view.services);
  }
  const all = [...services.values()];
  for (const s of all) {
    const chip = chips.get(s.name);
    chip.dataset.tone = s.tone;
    chip.title = `${s.name} is ${s.word} on ${s.node}: ${s.reason}`;
    fill(chip, all.length <= roomy ? [s.word, s.node, s.tone === "old" ? "" : s.reason] : [s.tone === "ok" || s.tone === "waiting" ? "" : s.word], ([word, node, reason]) =>
      [el("b", "", s.name), word && el("span", "word", node && word !== "down" ? `${word} on ${node}` : word), reason && el("small", "", reason)]);
  }
  showTally(view.tally);
  showTrouble(all.length <= roomy ? [] : view.trouble);
  showSelection();
}

function build(list) {
  // The widths are a guess. A layer that turns out too wide wraps.
  const room = $("graph").clientWidth;
  graph = layout(list, (name) => (list.length <= roomy ? 160 : 34 + 6.8 * name.length) / room);
  chips = new Map(list.map((s) => {
    const chip = el("button", "chip");
    chip.dataset.service = s.name;
    chip.onclick = () => select(s.name === selected ? "" : s.name);
    return [s.name, chip];
  }));
  $("graph").className = list.length <= roomy ? "roomy" : "";
  $("layers").replaceChildren(...graph.layers.map((layer) => el("div", "layer", layer.map((name) => chips.get(name)))));
}

function showTally(tally) {
  fill($("tally"), tally, () => tally.map((c) => el("span", `dot ${c.tone}`, `${c.services} ${c.word}`)));
}

// showTrouble gives the reasons that a crowded graph has no room for, causes first.
function showTrouble(troubled) {
  const rows = troubled.slice(0, maxTrouble);
  fill($("trouble"), [rows, troubled.length], () => [
    ...rows.map(({ name, tone, node, reason }) => {
      const row = el("button", "row", el("b", `dot ${tone}`, name), ` on ${node}: ${reason}`);
      row.onclick = () => select(name);
      return row;
    }),
    troubled.length > maxTrouble && el("p", "muted", `and ${count(troubled.length - maxTrouble, "more service")}`),
  ]);
}

function select(name) {
  selected = name;
  showSelection();
  const chip = chips.get(selected);
  if (chip) chip.style.scrollMarginBottom = `${$("detail").offsetHeight + 24}px`; // clear of the detail
  chip?.scrollIntoView({ block: "nearest" });
}

const related = (name) => name === selected || graph.nodes.get(selected).above?.has(name) || graph.nodes.get(name).above?.has(selected);

const wanted = () => $("find").value.trim().toLowerCase();
const matches = () => graph.layers.flat().filter((name) => name.toLowerCase().includes(wanted()));

function find() {
  select("");
  if (wanted()) chips.get(matches()[0])?.scrollIntoView({ block: "nearest" });
}

// selectNextMatch goes round the matches, one for each press of Enter.
function selectNextMatch() {
  const found = matches();
  if (found.length > 0) select(found[(found.indexOf(selected) + 1) % found.length]);
}

function showSelection() {
  if (!services.has(selected)) selected = "";
  const found = matches();
  fill($("found"), [found.length, wanted()], () => wanted() && (found.length === 0 ? "no match" : `${found.length} of ${chips.size}`));
  for (const [name, chip] of chips) {
    chip.setAttribute("aria-pressed", name === selected);
    chip.classList.toggle("faded", selected ? !related(name) : !name.toLowerCase().includes(wanted()));
  }
  $("detail").hidden = !selected;
  if (selected) fill($("detail"), services.get(selected), detail);
  drawEdges();
}

function detail(s) {
  const close = el("button", "close", "Close");
  close.onclick = () => select("");
  const facts = [`${s.impact}, in ${s.group}`, s.needs && `needs ${s.needs.join(", ")}`, s.after && `after ${s.after.join(", ")}`];
  return [
    el("div", "heading", el("h3", "", s.name), el("code", "", `smd why ${s.name}`), close),
    el("p", "muted", facts.filter(Boolean).join("; ")),
    ...s.instances.map((i) => el("p", "",
      el("b", `dot ${i.tone}`, `${i.node}: ${i.word}`), ticking(" for ", i.since), ` · ${i.reason}`,
      el("span", "muted", ` · ${i.budget_left} of ${count(s.budget, "restart")} left`, ticking(", next try in ", i.next_try)))),
  ];
}

// drawEdges follows the chips wherever the browser has put them, so the graph fits any width.
function drawEdges() {
  const origin = $("graph").getBoundingClientRect();
  const boxes = new Map([...chips].map(([name, chip]) => [name, chip.getBoundingClientRect()]));
  const paths = new Map();
  for (const { from, to, need } of graph.edges) {
    const [a, b] = [boxes.get(from), boxes.get(to)];
    const [x1, y1] = [a.left + a.width / 2 - origin.left, a.bottom - origin.top];
    const [x2, y2] = [b.left + b.width / 2 - origin.left, b.top - origin.top];
    const bend = Math.min((y2 - y1) * 0.7, 60);
    const holdsUp = need && services.get(to).tone === "waiting" && services.get(from).tone !== "ok";
    const emphasis = selected ? (related(from) && related(to) ? "chosen" : "faded") : holdsUp ? "holding" : "";
    const style = `${need ? "need" : "after"} ${emphasis}`;
    paths.set(style, `${paths.get(style) ?? ""}M${x1} ${y1}C${x1} ${y1 + bend} ${x2} ${y2 - bend} ${x2} ${y2}`);
  }
  $("edges").replaceChildren(...[...paths].map(([style, d]) => {
    const path = document.createElementNS($("edges").namespaceURI, "path");
    path.setAttribute("class", style);
    path.setAttribute("d", d);
    return path;
  }));
}

addEventListener("resize", () => shown && showServices(shown));
new ResizeObserver(drawEdges).observe($("layers"));
$("find").oninput = find;
$("find").onkeydown = (event) => { if (event.key === "Enter") selectNextMatch(); };
addEventListener("keydown", (event) => { if (event.key === "Escape") select(""); });
