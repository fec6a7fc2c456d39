cluster: two
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db], restart: {retry: 2s}}
