cluster: three
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
groups:
  - name: main
    services:
      - {name: vim, exec: {command: [/bin/vim]}}
