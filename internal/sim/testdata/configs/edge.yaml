cluster: edge
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
domains:
  - name: controller
    checks: [{gateway: 10.0.0.1}]
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, health: [{tcp: "127.0.0.1:5432"}], start_timeout: 5s, restart: {retry: 2s}}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db], restart: {retry: 2s}}
      - {name: vim-api, exec: {command: [/bin/vim-api]}, needs: [vim], restart: {retry: 2s}}
