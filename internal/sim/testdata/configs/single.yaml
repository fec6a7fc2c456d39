cluster: single
nodes: [{name: c0}]
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db], restart: {retry: 2s}}
      - {name: vim-api, exec: {command: [/bin/vim-api]}, needs: [vim], restart: {retry: 2s}}
