cluster: wide
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
  - {name: w0, address: "10.0.0.13:7420", witness: true}
  - {name: w1, address: "10.0.0.14:7420", witness: true}
domains:
  - {name: controller}
  - {name: storage}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
      - {name: vim, exec: {command: [/bin/vim]}, needs: [db], restart: {retry: 2s}}
      - {name: vim-api, exec: {command: [/bin/vim-api]}, needs: [vim], restart: {retry: 2s}}
  - name: disks
    domain: storage
    services:
      - {name: nfs, exec: {command: [/bin/nfs]}, restart: {retry: 2s}}
