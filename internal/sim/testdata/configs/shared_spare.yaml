cluster: shared-spare
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains:
  - {name: db, nodes: [c0, c1], apart_from: [web]}
  - {name: web, nodes: [c1, c2], failback: 5s}
groups:
  - {name: db, domain: db, services: [{name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}]}
  - {name: web, domain: web, services: [{name: web, exec: {command: [/bin/web]}, restart: {retry: 2s}}]}
