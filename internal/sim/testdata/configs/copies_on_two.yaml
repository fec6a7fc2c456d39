cluster: copies-on-two
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains:
  - {name: controller, nodes: [c1, c2]}
groups:
  - name: main
    services:
      - name: db
        exec: {command: [/bin/db]}
        replica: {promote: [/bin/promote], follow: [/bin/follow], position: [/bin/position], synchronous: true}
