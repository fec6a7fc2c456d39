cluster: gated
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
readiness: {require: /configured, forbid: /unhealthy}
groups:
  - name: everywhere
    mode: all-active
    services:
      - {name: ldap, exec: {command: [/bin/ldap]}}
  - name: main
    services:
      - {name: vim, exec: {command: [/bin/vim]}}
