cluster: proxies
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
groups:
  - name: proxies
    mode: all-active
    services:
      - {name: cache, exec: {command: [/bin/cache], reload_signal: HUP}, restart: {retry: 2s}}
      - {name: proxy, exec: {command: [/bin/proxy], reload_signal: HUP}, needs: [cache], restart: {retry: 2s}}
  - name: main
    services:
      - {name: vim, exec: {command: [/bin/vim], reload_signal: HUP}, restart: {retry: 2s}}
      - {name: plain, exec: {command: [/bin/plain]}, restart: {retry: 2s}}
