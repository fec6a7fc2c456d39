# PostgreSQL under PAF. docs/reference/agents.md says how to prepare the servers.
cluster: db
nodes:
  - name: controller-0
    address: 192.0.2.10
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.10, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - name: controller-1
    address: 192.0.2.11
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.11, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - name: controller-2
    address: 192.0.2.12
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.12, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
groups:
  - name: main
    services:
      - name: db
        ocf:
          agent: heartbeat:pgsqlms
          promotable: true
          params:
            bindir: /usr/lib/postgresql/15/bin
            pgdata: /var/lib/postgresql/ha
            start_opts: "-c primary_conninfo='host=192.0.2.100 application_name=${node.name}'"
          monitor: {interval: 5s}
      - name: vip
        ip: {address: 192.0.2.100/24, interface: eth0}
        # The standbys stream through this address, so it stays until the primary has sent them everything.
        start_after: [db]
        stop_after: [db]
