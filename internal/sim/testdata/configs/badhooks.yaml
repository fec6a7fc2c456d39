cluster: badhooks
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
# A hook's arguments are how long it takes, and its exit status.
hooks:
  - {name: detach, on: before-lock, command: [/bin/hook, 5s, "0"]}
  - {name: verify, on: before-unlock, command: [/bin/hook, 100ms, "1"]}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
  - name: everywhere
    mode: all-active
    services:
      - {name: web, exec: {command: [/bin/web]}, restart: {retry: 2s}}
