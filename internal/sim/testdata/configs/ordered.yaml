cluster: ordered
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains:
  - {name: controller, nodes: [c0, c1, c2], failback: 5s, checks: [{gateway: 10.0.0.1}]}
groups:
  - {name: main, services: [{name: app, exec: {command: [/bin/app]}, restart: {retry: 2s}}]}
