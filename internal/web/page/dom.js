// Text enters the page only through el, as text nodes. The server's
// Content-Security-Policy makes any use of innerHTML fail.

export const $ = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

const shown = new WeakMap();

// fill redraws a node only when its data has changed, which keeps a selection or a focus in it.
export function fill(node, data, draw) {
  const key = JSON.stringify(data, (name, value) =>
    ["since", "next_try", "deadline"].includes(name) ? Math.round(Date.parse(value) / 5000) : value);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  node.replaceChildren(...[draw(data)].flat().filter(Boolean));
}

// Times are counted on the daemon's clock, which may differ from the browser's.
let skew = 0;
export const setClock = (time) => { skew = Date.parse(time) - Date.now(); };
export const now = () => Date.now() + skew;

export function span(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  if (s < 172800) return `${Math.floor(s / 3600)} h`;
  return `${Math.floor(s / 86400)} days`;
}

// ticking is the time from or to an instant, which tick keeps true.
export function ticking(before, time, after = "") {
  if (!time) return null;
  const node = el("time");
  node.dateTime = time;
  node.title = new Date(time).toLocaleString();
  node.textContent = span(Math.abs(now() - Date.parse(time)));
  return el("span", "", before, node, after);
}

export function tick() {
  for (const node of document.querySelectorAll("time")) {
    const text = span(Math.abs(now() - Date.parse(node.dateTime)));
    if (node.textContent !== text) node.textContent = text;
  }
}

export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
