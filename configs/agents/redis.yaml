# Redis under the redis agent. docs/reference/agents.md says how to prepare the servers.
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
          agent: heartbeat:redis
          promotable: true
          pid_file: /run/redis/redis-server.pid
      - name: vip
        ip: {address: 192.0.2.100/24, interface: eth0}
        needs: [db]
