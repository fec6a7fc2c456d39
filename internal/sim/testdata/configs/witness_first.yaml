cluster: witness-first
nodes:
  - {name: witness, address: "10.0.0.12:7420", witness: true}
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
kubernetes: {kubeconfig: /etc/smd/kubeconfig, out_of_service_taint: true}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [/bin/db]}, restart: {retry: 2s}}
