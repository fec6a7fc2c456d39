// layout puts each service in the first layer below all that it depends on that
// has room for it, and keeps only the edges that no longer path implies.
// share gives the part of a layer's width that a service takes.
export function layout(services, share) {
  const nodes = new Map(services.map((s) => [s.name, { name: s.name, parents: [], children: [] }]));
  for (const s of services) {
    const node = nodes.get(s.name);
    node.needs = new Set(s.needs ?? []);
    node.parents = [...new Set([...node.needs, ...(s.after ?? [])])].map((name) => nodes.get(name)).filter(Boolean);
    for (const parent of node.parents) parent.children.push(node);
  }
  const order = sorted([...nodes.values()]);
  const layers = [];
  const used = [];
  const edges = [];
  for (const node of order) {
    node.depth = Math.max(-1, ...node.parents.map((p) => p.depth)) + 1;
    while (used[node.depth] + share(node.name) > 1) node.depth++;
    used[node.depth] = (used[node.depth] ?? 0) + share(node.name);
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

// sorted goes depth first, so that a chain gets neighbouring layers and short edges.
function sorted(nodes) {
  const waiting = new Map(nodes.map((n) => [n, n.parents.length]));
  const ready = nodes.filter((n) => n.parents.length === 0).reverse();
  const order = [];
  while (ready.length > 0) {
    order.push(ready.pop());
    for (const child of [...order.at(-1).children].reverse()) {
      waiting.set(child, waiting.get(child) - 1);
      if (waiting.get(child) === 0) ready.push(child);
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
