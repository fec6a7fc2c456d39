cluster: told
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
hooks:
  - {name: page, on: alarm-raised, command: [pager, 1s]}
  - {name: unpage, on: alarm-cleared, command: [pager, 1s]}
  - {name: step-down, on: domain-lost, command: [script, 100ms]}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, health: [{tcp: "127.0.0.1:5432"}], impact: minor}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db], restart: {retry: 2s, stable_after: 5s}}
