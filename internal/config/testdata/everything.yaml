# Every key, each with a value that is not its default.
cluster: edge
timing: {lease: 4s, renew: 300ms, margin: 350ms, election: 250ms, prefer_previous: 7s}
max_parallel_starts: 4
spread: true
etcd:
  endpoints: ["https://${node.name}:2379"]
  prefix: /ha/
  <<: &auth
    ca_file: /pki/${node.name}/ca
    cert_file: /pki/${node.name}/cert
    key_file: /pki/${node.name}/key
    user: ${node.name}
    password_file: /pki/${node.name}/password
kubernetes: {kubeconfig: "/etc/${node.x}", node_name: "k8s-${node.name}", drain_timeout: 1m, out_of_service_taint: true}
nodes:
  - name: a
    addresses: [10.0.0.1:7000, "[FD00:0::1]:7000"]
    vars: {x: one, n: 1}
    watchdog: {device: /dev/watchdog1, timeout: 5s}
    fence:
      agent: fence_virsh
      params: {plug: "vm-${node.name}"}
      param_files: {password: /etc/smd/bmc}
      timeout: 2m
      interval: 1h
      delay: 3s
  - {name: b, address: B.example, vars: {x: two, n: 2}}
  - {name: w, address: "fd00::3", witness: true}
domains:
  - name: data
    swact: {budget: 2, window: 30m}
    assume_stopped_after: 90s
    checks:
      - link: eth${node.n}
      - gateway: 10.0.${node.n}.1
    nodes: [b, a]
    failback: 30s
    apart_from: [other]
  - name: other
  - {name: gateway, quorum: optional}
hooks:
  - {name: tell, on: before-swact, command: [/bin/tell, "${node.x}"], timeout: 5s, ignore_failure: true}
groups:
  - name: main
    mode: active-standby
    domain: data
    services:
      - name: address
        ip:
          address: ["10.0.${node.n}.9/24", "fd00::${node.n}:9/64"]
          interface: eth${node.n}
          announce: 1s
          label: eth${node.n}:vip
          source: true
          ignore_conflicts: true
          routes: [{to: "10.${node.n}.0.0/16", via: "10.0.${node.n}.1", source: "10.0.${node.n}.9", metric: 5, table: 7}]
      - name: unit
        systemd: {unit: "db@${node.x}"}
        restart: {clean_exit_ok: true}
      - name: script
        lsb: {script: "${node.x}", env: {A: "${node.x}"}, pid_file: "/run/${node.x}", monitor: {interval: 1s, timeout: 2s, failures: 4}}
      - name: disk
        ocf:
          agent: ocf:linbit:drbd
          instance: disk:${node.n}
          params: {resource: "${node.x}"}
          param_files: {secret: "/etc/${node.x}"}
          meta: {clone_max: "${node.n}"}
          promotable: true
          promote_action: up-${node.x}
          demote_action: down-${node.x}
          promote_timeout: 3m
          demote_timeout: 1m
          pid_file: /run/${node.x}
          monitor: {interval: 1s, timeout: 2s, failures: 4}
      - name: plain
        ocf: {agent: "heartbeat:Dummy"}
      - name: process
        exec:
          command: [/bin/sh, -c, "echo ${HOME} $1 ${node.name}/${node.x}"]
          user: ${node.x}
          group: ${node.x}
          dir: /srv/${node.x}
          env: {NODE: "${node.name}", MODE: 0755, VERSION: 1.10, DEBUG: True, HEX: 0x1F, BIG: 1_000, EMPTY: ""}
          env_file: -/etc/${node.x}
          umask: 027
          limits: {open_files: 65536, memory: 1.5GiB, processes: 512}
          stop_signal: SIGINT
          reload_signal: HUP
          notify: yes
        needs: [disk]
        after: [address]
        start_after: [unit]
        stop_after: [unit]
        impact: major
        start_timeout: 1m
        stop_timeout: 2m
        restart: {budget: 5, stable_after: 1m, backoff: 1s, retry: 5m}
        health:
          - {http: "http://${node.x}:80/", headers: {Host: "${node.x}"}, header_files: {Authorization: "/etc/${node.x}"}, interval: 3s, timeout: 2s, failures: 5, grace: 1m}
          - tcp: ${node.x}:80
          - exec: [/bin/check, "${node.x}"]
          - etcd: {endpoint: "${node.x}:2379", <<: *auth}
          - rollout: {workload: "deployment/${node.x}", namespace: "${node.x}"}
        replica:
          promote: [/bin/promote, "${node.x}"]
          follow: [/bin/follow, "${node.x}"]
          position: [/bin/position, "${node.x}"]
          synchronous: true
          interval: 1s
          max_lag: 20s
readiness:
  require: ["/etc/${node.name}/configured"]
  forbid: /run/maintenance
starlingx: {root: "/srv/${node.name}", token_cache: 2m, networks: [cluster-host, mgmt]}
