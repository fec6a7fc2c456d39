cluster: gateway
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
domains:
  - {name: controller, quorum: optional, checks: [{gateway: 192.0.2.1, interval: 200ms}]}
groups:
  - name: proxies
    mode: all-active
    services:
      - {name: proxy, exec: {command: [/bin/proxy]}, restart: {retry: 2s}}
  - name: main
    services:
      - {name: vip, ip: {address: 192.0.2.100/24, interface: eth0}, needs: [proxy], restart: {retry: 2s}}
