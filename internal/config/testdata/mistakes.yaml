cluster: my/edge
timing: {lease: 1s, election: 500ms}
nodes:
  - {name: a, address: "10.0.0.1:7420", vars: {iface: eth0}}
  - {name: b, adress: "10.0.0.2:7420", vars: {ifcae: eth0}}
  - {name: a, address: 10.0.0.1, witness: maybe, vars: {iface: "eth 0"}}
  - {name: c, address: "0.0.0.0:7420", witness: true}
  - {name: d, address: "10.0.0.256:7420", witness: true, watchdog: {timeout: 1500ms}}
domains:
  - {name: other, swact: {budget: -1}}
hooks:
  - {name: h, on: before_lock, command: /bin/true --now}
groups:
  - name: main
    services:
      - name: address
        ip: {address: 10.0.0.9, interface: "${node.iface}"}
        needs: [api]
      - name: database
        ocf: {agent: pgsql, promote_timeout: 1m}
        needs: [address]
        start_timeout: 30
      - name: api
        exec: {command: [], env: {1X: a, EMPTY: }, stop_signal: STOP}
        neds: [database]
        after: [database, databse]
        impact: high
        impact: minor
      - name: nothing
        health:
          - {http: "htp://admin:hunter2@host/", tcp: "host:1"}
          - {tcp: host, failures: 0}
          - just a word
      - {name: first, systemd: {unit: x}, stop_after: [second]}
      - {name: second, systemd: {unit: x.service}, after: [second], stop_after: [first]}
  - name: everywhere
    mode: all-active
    domain: other
    services:
      - {name: web, exec: {command: [web], dir: srv}, needs: [api]}
      - {name: api, ocf: {agent: "a:b", promotable: true}}
  - name: apart
    domain: other
    services:
      - {name: far, lsb: {script: ../far}, start_after: [api]}
  - {name: slip, domain: controler}
colour: blue
