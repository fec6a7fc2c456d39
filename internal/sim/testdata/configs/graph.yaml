cluster: graph
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
groups:
  - name: everywhere
    mode: all-active
    services:
      - {name: ldap, exec: {command: [/bin/ldap]}}
      - {name: web, exec: {command: [/bin/web]}, after: [api]}
  - name: main
    services:
      - {name: vip, ip: {address: 10.0.0.2/24, interface: eth0}}
      - {name: db, exec: {command: [/bin/db]}, needs: [ldap]}
      - {name: queue, exec: {command: [/bin/queue]}, restart: {budget: 1}, impact: minor}
      - {name: api, exec: {command: [/bin/api]}, needs: [db], after: [vip, queue]}
      - {name: audit, exec: {command: [/bin/audit]}, start_after: [db], stop_after: [vip]}
