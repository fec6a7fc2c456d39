# MariaDB under the mysql agent. docs/reference/agents.md says how to prepare the servers.
cluster: db
nodes:
  - name: controller-0
    address: 192.0.2.10
    vars: {server_id: "1"}
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.10, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - name: controller-1
    address: 192.0.2.11
    vars: {server_id: "2"}
    fence: {agent: fence_ipmilan, params: {ip: 198.51.100.11, username: smd, lanplus: "1"}, param_files: {password: /etc/smd/bmc}}
  - {name: witness, address: 192.0.2.12, witness: true}
groups:
  - name: main
    services:
      - name: db
        ocf:
          agent: heartbeat:mysql
          promotable: true
          params:
            additional_parameters: --server-id=${node.server_id}
            replication_user: replicator
            test_user: replicator
            # At a lower level the agent never looks at the replication.
            OCF_CHECK_LEVEL: "10"
          param_files:
            replication_passwd: /etc/mysql/replicator.password
            test_passwd: /etc/mysql/replicator.password
      - name: vip
        ip: {address: 192.0.2.100/24, interface: eth0}
        needs: [db]
