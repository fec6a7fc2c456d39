cluster: spread
spread: true
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains:
  - {name: d1, failback: 5s}
  - {name: d2, failback: 5s}
  - {name: d3, failback: 5s}
  - {name: d4, failback: 5s}
  - {name: d5, failback: 5s}
  - {name: d6, failback: 5s}
groups:
  - {name: d1, domain: d1, services: [{name: app1, exec: {command: [/bin/app1]}, restart: {retry: 2s}}]}
  - {name: d2, domain: d2, services: [{name: app2, exec: {command: [/bin/app2]}, restart: {retry: 2s}}]}
  - {name: d3, domain: d3, services: [{name: app3, exec: {command: [/bin/app3]}, restart: {retry: 2s}}]}
  - {name: d4, domain: d4, services: [{name: app4, exec: {command: [/bin/app4]}, restart: {retry: 2s}}]}
  - {name: d5, domain: d5, services: [{name: app5, exec: {command: [/bin/app5]}, restart: {retry: 2s}}]}
  - {name: d6, domain: d6, services: [{name: app6, exec: {command: [/bin/app6]}, restart: {retry: 2s}}]}
