cluster: tight
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
domains:
  - {name: free, apart_from: [pinned]}
  - {name: pinned, nodes: [c0]}
groups:
  - {name: free, domain: free, services: [{name: a, exec: {command: [/bin/a]}, restart: {retry: 2s}}]}
  - {name: pinned, domain: pinned, services: [{name: b, exec: {command: [/bin/b]}, restart: {retry: 2s}}]}
