cluster: hooks
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
# A hook's arguments are how long it takes, and its exit status.
hooks:
  - {name: detach, on: before-lock, command: [/bin/hook, 300ms, "0"]}
  - {name: optional, on: before-lock, command: [/bin/hook, 10ms, "1"], ignore_failure: true}
  - {name: page, on: after-lock, command: [/bin/hook, 10ms, "0"]}
  - {name: verify, on: before-unlock, command: [/bin/hook, 100ms, "0"]}
  - {name: attach, on: after-unlock, command: [/bin/hook, 100ms, "0"]}
  - {name: flush, on: before-swact, command: [/bin/hook, 200ms, "0"]}
  - {name: hangs, on: after-swact, command: [/bin/hook, 1h, "0"], timeout: 1s}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
  - name: everywhere
    mode: all-active
    services:
      - {name: web, exec: {command: [/bin/web]}, restart: {retry: 2s}}
