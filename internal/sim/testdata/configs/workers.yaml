cluster: workers
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
groups:
  - name: main
    services:
      - {name: worker, exec: {command: [/bin/worker]}, restart: {clean_exit_ok: true, stable_after: 5s}}
      - {name: client, exec: {command: [/bin/client]}, needs: [worker]}
