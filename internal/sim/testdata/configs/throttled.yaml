cluster: throttled
nodes: [{name: c0}]
max_parallel_starts: 2
groups:
  - name: main
    services:
      - {name: a, exec: {command: [/bin/a]}}
      - {name: b, exec: {command: [/bin/b]}}
      - {name: c, exec: {command: [/bin/c]}}
      - {name: d, exec: {command: [/bin/d]}}
      - {name: e, exec: {command: [/bin/e]}}
