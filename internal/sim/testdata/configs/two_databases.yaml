cluster: replicas
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
groups:
  - name: main
    services:
      - name: db
        exec: {command: [/bin/db]}
        replica: {promote: [/bin/promote], follow: [/bin/follow], position: [/bin/position]}
        restart: &quick {retry: 2s}
      - name: queue
        exec: {command: [/bin/queue]}
        replica: {promote: [/bin/promote], follow: [/bin/follow], position: [/bin/position]}
      - {name: app, exec: {command: [/bin/app]}, needs: [db], restart: *quick}
