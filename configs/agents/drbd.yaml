# A DRBD resource. docs/howto/drbd.md says how to prepare it, and adds a file system and a database.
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
      - name: disk
        ocf:
          agent: linbit:drbd
          promotable: true
          params: {drbd_resource: r0}
          # smd learns of a broken replication link at the next monitor.
          monitor: {interval: 2s}
