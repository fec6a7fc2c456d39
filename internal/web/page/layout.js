// layout puts each service in a layer below all that it depends on, and keeps
// only the edges that no longer path implies.
export function layout(services) {
  const nodes = new Map(services.map((s) => [s.name, { name: s.name, parents: [], children: [] }]));
  for (const s of services) {
    const node = nodes.get(s.name);
    node.needs = new Set(s.needs ?? []);
    node.parents = [...new Set([...node.needs, ...(s.after ?? [])])].map((name) => nodes.get(name)).filter(Boolean);
    for (const parent of node.parents) parent.children.push(node);
  }
  const order = sorted([...nodes.values()]);
  const layers = [];
  const edges = [];
  for (const node of order) {
    node.depth = Math.max(-1, ...node.parents.map((p) => p.depth)) + 1;
    node.above = new Set(node.parents.flatMap((p) => [p.name, ...p.above]));
    node.required = new Set(node.parents.filter((p) => node.needs.has(p.name)).flatMap((p) => [p.name, ...p.required]));
    for (const parent of node.parents) {
      const need = node.needs.has(parent.name);
      const implied = node.parents.some((p) => (need ? node.needs.has(p.name) && p.required.has(parent.name) : p.above.has(parent.name)));
      if (!implied) edges.push({ from: parent.name, to: node.name, need });
    }
    (layers[node.depth] ??= []).push(node);
  }
  untangle(layers);
  return { layers: layers.map((layer) => layer.map((n) => n.name)), edges, nodes };
}

function sorted(nodes) {
  const waiting = new Map(nodes.map((n) => [n, n.parents.length]));
  const order = nodes.filter((n) => n.parents.length === 0);
  for (const node of order) {
    for (const child of node.children) {
      waiting.set(child, waiting.get(child) - 1);
      if (waiting.get(child) === 0) order.push(child);
    }
  }
  return order;
}

// untangle moves each service toward the mean of its neighbours, down and up in turn.
function untangle(layers) {
  const place = (layer) => layer.forEach((n, i) => { n.x = i - layer.length / 2; });
  layers.forEach(place);
  for (const side of ["parents", "children", "parents", "children", "parents"]) {
    for (const layer of side === "parents" ? layers : [...layers].reverse()) {
      for (const n of layer) n.pull = n[side].length ? n[side].reduce((sum, m) => sum + m.x, 0) / n[side].length : n.x;
      place(layer.sort((a, b) => a.pull - b.pull));
    }
  }
}
