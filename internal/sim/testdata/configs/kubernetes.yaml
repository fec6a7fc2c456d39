cluster: kubernetes
nodes:
  - {name: c0, address: "10.0.0.10:7420", fence: {agent: fence_ipmilan, delay: 5s}}
  - {name: c1, address: "10.0.0.11:7420", fence: {agent: fence_ipmilan, delay: 5s}}
  - {name: witness, address: "10.0.0.12:7420", witness: true}
kubernetes: {kubeconfig: /etc/smd/kubeconfig, out_of_service_taint: true, drain_timeout: 20s}
domains:
  - {name: controller}
groups:
  - name: everywhere
    mode: all-active
    services:
      - {name: ldap, lsb: {script: /etc/init.d/ldap}, restart: &quick {retry: 2s}}
  - name: main
    services:
      - {name: drbd, ocf: {agent: "linbit:drbd", promotable: true}, restart: *quick}
      - {name: fs, ocf: {agent: "heartbeat:Filesystem"}, needs: [drbd], restart: *quick}
      - {name: db, exec: {command: [/bin/db]}, needs: [fs, ldap], restart: *quick}
