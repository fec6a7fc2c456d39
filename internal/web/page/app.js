import { $, count, el, fill, now, setClock, span, tick, ticking } from "./dom.js";
import { showServices } from "./services.js";

// The daemon answers at least every 2 s, so a longer silence means that it is gone or frozen.
const patience = 6000;
const maxAlarms = 5;
const tones = { critical: "bad", major: "warn", minor: "warn" };

function showHeader(view) {
  const tone = view.healthy ? "ok" : !view.quorum || view.alarms.some((a) => a.severity === "critical") ? "bad" : "warn";
  const verdict = view.healthy ? "All is well" : view.alarms.length ? count(view.alarms.length, "alarm") : view.summary;
  document.title = `${verdict} · ${view.cluster} · smd`;
  fill($("cluster"), view.cluster, (name) => name);
  fill($("verdict"), [tone, verdict], () => el("span", `badge ${tone}`, verdict));
  const age = view.quorum ? "live" : `no quorum: what it knew ${span(view.age_seconds * 1000)} ago`;
  fill($("source"), `as seen by ${view.node}, ${age}`, (text) => text);
}

function alarm(a) {
  return el("article", `card ${tones[a.severity]}`,
    el("div", "heading", el("h3", "", `${a.kind} ${a.subject}`),
      el("span", "muted", [a.severity, a.id].filter(Boolean).join(" · "), ticking(" · for ", a.since))),
    el("p", "", a.reason),
    a.next && el("p", "", el("span", "muted", "Next: "), el("code", "", a.next)));
}

function alarms(all) {
  const more = all.slice(maxAlarms);
  return [...all.slice(0, maxAlarms).map(alarm), more.length > 0 && el("details", "", el("summary", "", count(more.length, "more alarm")), more.map(alarm))];
}

function node(n, domains, leader) {
  const tone = !n.online ? "bad" : n.role === "active" ? "ok" : n.role === "unavailable" || n.admin !== "unlocked" ? "warn" : "off";
  const held = domains.filter((d) => d.active === n.name);
  const facts = [n.admin !== "unlocked" && n.admin, n.name === leader && "Raft leader", n.version].filter(Boolean);
  return el("article", `card ${tone}`,
    el("div", "heading", el("h3", "", n.name), el("span", `badge ${tone}`, n.online ? n.role : "offline")),
    held.length ? held.map((d) => el("p", "", `holds domain ${d.name}`, ticking(" for ", d.since), `, epoch ${d.epoch}`)) : el("p", "", n.reason),
    el("p", "muted", facts.join(" · ")));
}

function work([items, more]) {
  if (items.length === 0) return el("p", "muted", "No node is locked, and no job is running.");
  return [...items.map((w) => el("div", "item",
    el("b", `dot ${w.state === "running" ? "ok" : "warn"}`, `${w.kind} ${w.name}`),
    el("p", "", w.reason),
    w.waiting_for && el("p", "", `waiting for ${w.waiting_for}`),
    el("p", "muted", w.state, ticking(" for ", w.since), w.owner && ` · ${w.owner}`))),
  more > 0 && el("p", "muted", `and ${count(more, "more job")}; see smd job list`)];
}

function eventTone(e) {
  if (/failed|quarantined|raised|lapsed|lost/.test(e.kind)) return "bad";
  if (/swact|failover|activated|claimed|takeover/.test(e.kind)) return "move";
  return /recovered|cleared/.test(e.kind) ? "ok" : "off";
}

// timeline folds a run of like events, so that a crash loop does not push the swacts off the page.
function timeline(events) {
  const runs = [];
  for (const e of events) {
    const last = runs.at(-1);
    if (last?.kind === "service-failed" && e.kind === last.kind && e.subject === last.subject && e.node === last.node) runs[runs.length - 1] = { ...e, times: last.times + 1 };
    else runs.push({ ...e, times: 1 });
  }
  return runs.reverse().map((e) => el("li", "item",
    el("div", "heading", el("b", `dot ${eventTone(e)}`, `${e.kind} ${e.subject}`, e.times > 1 && ` ×${e.times}`), el("span", "muted", ticking("", e.time, " ago"))),
    el("p", "", e.reason), el("p", "muted", `${new Date(e.time).toLocaleTimeString()} on ${e.node}`)));
}

// strip draws swacts and restarts on one time axis, where a loop shows at a glance.
function strip(events) {
  const lanes = [["swacts", "move", ["swact", "failover"]], ["restarts", "bad", ["service-failed"]]];
  const marked = events.filter((e) => lanes.some(([, , kinds]) => kinds.includes(e.kind)));
  if (marked.length === 0) return [];
  const length = Math.max(60000, (now() - Date.parse(marked[0].time)) * 1.05);
  const mark = (e, tone) => {
    const line = el("i", tone);
    line.style.right = `${Math.min(100, Math.max(0, (now() - Date.parse(e.time)) / length * 100))}%`;
    line.title = e.reason;
    return line;
  };
  return [
    ...lanes.flatMap(([name, tone, kinds]) => [el("span", "", name), el("div", "lane", marked.filter((e) => kinds.includes(e.kind)).map((e) => mark(e, tone)))]),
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
  fill($("timeline"), view.events, timeline);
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
      if (!answer.ok) throw new Error((await answer.text()).trim());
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
