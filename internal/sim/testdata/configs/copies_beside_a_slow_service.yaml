cluster: copies-beside-a-slow-service
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
groups:
  - name: main
    services:
      - name: db
        exec: {command: [/bin/db]}
        replica: {promote: [/bin/promote], follow: [/bin/follow], position: [/bin/position]}
  - name: everywhere
    mode: all-active
    services:
      - {name: ldap, exec: {command: [/bin/ldap]}}
