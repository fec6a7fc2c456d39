# PostgreSQL under the pgsql agent. docs/reference/agents.md says how to prepare the servers.
cluster: db
nodes:
  - name: controller-0
    address: 192.0.2.10
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.10, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - name: controller-1
    address: 192.0.2.11
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.11, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - {name: witness, address: 192.0.2.12, witness: true}
groups:
  - name: main
    services:
      - name: db
        ocf:
          agent: heartbeat:pgsql
          promotable: true
          params:
            pgctl: /usr/lib/postgresql/15/bin/pg_ctl
            psql: /usr/lib/postgresql/15/bin/psql
            pgdata: /var/lib/postgresql/ha
            tmpdir: /var/lib/postgresql/tmp
            rep_mode: sync
            node_list: controller-0 controller-1
            master_ip: 192.0.2.100
          # The primary's monitor scores the standby, and lets writes go on when that is lost.
          monitor: {interval: 3s}
      - name: vip
        ip: {address: 192.0.2.100/24, interface: eth0}
        # The standbys stream through this address, so it stays until the primary has sent them everything.
        start_after: [db]
        stop_after: [db]
