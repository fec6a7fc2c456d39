cluster: defaults
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db]}
      - {name: vim-api, exec: {command: [/bin/vim-api]}, needs: [vim]}
