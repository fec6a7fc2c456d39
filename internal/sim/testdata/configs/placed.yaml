cluster: placed
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains:
  - {name: dns1, apart_from: [dns2]}
  - {name: dns2}
  - {name: shop, nodes: [c2, c1], failback: 5s}
groups:
  - name: proxies
    mode: all-active
    nodes: [c1, c2]
    services:
      - {name: proxy, exec: {command: [/bin/proxy]}, restart: {retry: 2s}}
  - {name: dns1, domain: dns1, services: [{name: named1, exec: {command: [/bin/named1]}, restart: {retry: 2s}}]}
  - {name: dns2, domain: dns2, services: [{name: named2, exec: {command: [/bin/named2]}, restart: {retry: 2s}}]}
  - {name: shop, domain: shop, services: [{name: cart, exec: {command: [/bin/cart]}, restart: {retry: 2s}}]}
