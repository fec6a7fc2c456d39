import { $, count, el, fill, now, setClock, span, tick, ticking } from "./dom.js";
import { showServices } from "./services.js";

// The daemon answers at least every 2 s, so a longer silence means that it is gone or frozen.
const patience = 6000;
const maxAlarms = 5;

function showHeader(view) {
  const { tone, word: verdict } = view.verdict;
  document.title = `${verdict} · ${view.cluster} · smd`;
  fill($("cluster"), view.cluster, (name) => name);
  fill($("verdict"), [tone, verdict], () => el("span", `badge ${tone}`, verdict));
  const age = view.quorum ? "live" : `no quorum: what it knew ${span(view.age_seconds * 1000)} ago`;
  fill($("source"), `as seen by ${view.node}, ${age}`, (text) => text);
}

function alarm(a) {
  return el("article", `card ${a.tone}`,
    el("div", "heading", el("h3", "", `${a.kind} ${a.subject}`),
      el("span", "muted", [a.severity, a.id].filter(Boolean).join(" · "), ticking(" · for ", a.since))),
    el("p", "", a.reason),
    a.next && el("p", "", el("span", "muted", "Next: "), el("code", "", a.next)));
}

function alarms(all) {
  const more = all.slice(maxAlarms);
  const folded = el("details", "", el("summary", "", count(more.length, "more alarm")), more.map(alarm));
  folded.open = $("alarms").querySelector("details")?.open ?? false;
  return [...all.slice(0, maxAlarms).map(alarm), more.length > 0 && folded];
}

function strategy(s) {
  if (!s) return [];
  const noun = s.phase === "abort" ? "undo" : "step";
  const bar = el("progress");
  bar.max = Math.max(1, s.total);
  bar.value = s.ended;
  return el("article", `card ${s.tone}`,
    el("div", "heading", el("h3", "", `strategy ${s.name}`), el("span", `badge ${s.tone}`, s.state, ticking(" for ", s.since))),
    bar,
    s.running
      ? el("p", "", `${noun} ${s.ended + 1} of ${s.total}: ${s.running}`, ticking(", with at most ", s.deadline, " left"))
      : el("p", "", `${s.ended} of ${count(s.total, noun)} ended`),
    el("p", "muted", s.reason));
}

function domain(d, live) {
  const where = d.active ? `${live ? "active" : "was active"} on ${d.active}` : d.reason;
  return el("div", "item", el("b", `dot ${!d.active ? "bad" : live ? d.failover.tone : "old"}`, d.name), el("p", "", where), d.active && el("p", "muted", d.failover.word));
}

function copy(c) {
  const lag = c.lag_seconds >= 1 && `, ${span(c.lag_seconds * 1000)} behind`;
  return el("div", "item", el("b", `dot ${c.tone}`, `${c.service} on ${c.node}`), el("p", "", `${c.role}, ${c.word}`, lag), el("p", "muted", c.reason));
}

function node(n, domains, leader) {
  const old = n.tone === "old";
  const held = old ? [] : domains.filter((d) => d.active === n.name);
  const facts = [n.admin !== "unlocked" && n.admin, n.name === leader && "Raft leader", n.version].filter(Boolean);
  return el("article", `card ${n.tone}`,
    el("div", "heading", el("h3", "", n.name), el("span", `badge ${n.tone}`, n.word)),
    held.length ? held.map((d) => el("p", "", `holds domain ${d.name}`, ticking(" for ", d.since), `, epoch ${d.epoch}`)) : el("p", "", old ? "not heard of since the quorum was lost" : n.reason),
    el("p", "muted", facts.join(" · ")));
}

function work([items, more]) {
  if (items.length === 0) return el("p", "muted", "No node is locked, and no job is running.");
  return [...items.map((w) => el("div", "item",
    el("b", `dot ${w.tone}`, `${w.kind} ${w.name}`),
    el("p", "", w.reason),
    w.progress && el("p", "", w.progress),
    w.waiting_for && el("p", "", `waiting for ${w.waiting_for}`),
    el("p", "muted", w.state, ticking(" for ", w.since), w.owner && ` · ${w.owner}`))),
  more > 0 && el("p", "muted", `and ${count(more, "more job")}; see smd job list`)];
}

// timeline folds a run of like events, so that a crash loop does not push the swacts off the page.
function timeline(events) {
  const runs = [];
  for (const e of events) {
    const last = runs.at(-1);
    if (last?.lane === "restarts" && e.kind === last.kind && e.subject === last.subject && e.node === last.node) runs[runs.length - 1] = { ...e, times: last.times + 1 };
    else runs.push({ ...e, times: 1 });
  }
  return runs.reverse().map((e) => {
    const item = el("li", "item",
      el("div", "heading", el("b", `dot ${e.tone}`, `${e.kind} ${e.subject}`, e.times > 1 && ` ×${e.times}`), el("span", "muted", ticking("", e.time, " ago"))),
      el("p", "", e.reason), el("p", "muted", `${new Date(e.time).toLocaleTimeString()} on ${e.node}`));
    item.dataset.key = `${e.time} ${e.kind} ${e.subject}`;
    return item;
  });
}

// showTimeline keeps the event that the reader has scrolled to where it is, however many arrive above it.
function showTimeline(events) {
  const list = $("timeline");
  const top = (item) => item.getBoundingClientRect().top - list.getBoundingClientRect().top;
  const read = list.scrollTop > 0 && [...list.children].find((item) => top(item) >= 0);
  const was = read && top(read);
  fill(list, events, timeline);
  const same = read && [...list.children].find((item) => item.dataset.key === read.dataset.key);
  if (same) list.scrollTop += top(same) - was;
}

// strip draws swacts and restarts on one time axis, where a loop shows at a glance.
function strip(events) {
  const lanes = ["swacts", "restarts"];
  const marked = events.filter((e) => e.lane);
  if (marked.length === 0) return [];
  const length = Math.max(60000, (now() - Date.parse(marked[0].time)) * 1.05);
  const mark = (e) => {
    const line = el("i", e.tone);
    line.style.right = `${Math.min(100, Math.max(0, (now() - Date.parse(e.time)) / length * 100))}%`;
    line.title = e.reason;
    return line;
  };
  return [
    ...lanes.flatMap((name) => [el("span", "", name), el("div", "lane", marked.filter((e) => e.lane === name).map(mark))]),
    el("span"), el("div", "axis", el("span", "", `${span(length)} ago`), el("span", "", "now")),
  ];
}

function show(view) {
  setClock(view.now);
  document.querySelector("main").hidden = false;
  showHeader(view);
  fill($("alarms"), view.alarms, alarms);
  fill($("nodes"), [view.nodes, view.domains, view.leader], () => view.nodes.map((n) => node(n, view.domains, view.leader)));
  showServices(view);
  fill($("work"), [view.work, view.more_jobs], work);
  fill($("strategy"), view.strategy ?? null, strategy);
  fill($("domains"), [view.domains, view.quorum], () => view.domains.map((d) => domain(d, view.quorum || d.active === view.node)));
  $("domains").parentNode.hidden = view.domains.length === 0;
  fill($("copies"), view.copies, (copies) => copies.map(copy));
  $("data").hidden = view.copies.length === 0;
  showTimeline(view.events);
  $("strip").replaceChildren(...strip(view.events));
}

function showLost(heard, cause) {
  document.body.classList.add("lost");
  document.title = "Lost the daemon · smd";
  fill($("verdict"), "lost", () => el("span", "badge off", "unknown"));
  fill($("source"), "not live", (text) => text);
  $("lost").hidden = false;
  fill($("lost"), [heard, cause], () => [
    el("b", "", "Lost the daemon. "), ticking("This page is ", heard, " old. "), `Still trying (${cause}). Another node's page may answer.`]);
}

async function follow() {
  for (let last; ;) {
    try {
      const answer = await fetch(`status.json?after=${last?.frame ?? ""}`, { signal: AbortSignal.timeout(patience) });
      // The text may be a proxy's whole page.
      if (!answer.ok) throw new Error(`the answer was HTTP ${answer.status}`);
      last = await answer.json();
      document.body.classList.remove("lost");
      $("lost").hidden = true;
      show(last);
    } catch (error) {
      showLost(last?.now, error.name === "Error" ? error.message : "no answer");
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

setInterval(tick, 1000);
follow();
