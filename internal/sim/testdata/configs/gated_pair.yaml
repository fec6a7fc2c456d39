cluster: gated
nodes:
  - {name: c0, address: "10.0.0.10:7420", fence: {agent: fence_ipmilan, delay: 5s}}
  - {name: c1, address: "10.0.0.11:7420", fence: {agent: fence_ipmilan, delay: 5s}}
readiness: {forbid: /unhealthy}
groups:
  - name: main
    services:
      - {name: vim, exec: {command: [/bin/vim]}}
