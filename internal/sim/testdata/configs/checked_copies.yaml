cluster: two-copies
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
groups:
  - name: main
    services:
      - name: db
        exec: {command: [/bin/db]}
        replica: {promote: [/bin/promote], follow: [/bin/follow], position: [/bin/position]}
        restart: &quick {retry: 2s}
        health: [{tcp: "127.0.0.1:5432"}]
      - {name: app, exec: {command: [/bin/app]}, needs: [db], restart: *quick}
