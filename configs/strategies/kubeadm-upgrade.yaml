# Upgrade a kubeadm control plane over several minor versions. It expects the
# controllers controller-0 and controller-1 as Nodes of those names, the key
# kubernetes in smd's config, and each version's kubeadm and kubelet under
# /opt/kubernetes/VERSION/bin.
#
# Kubernetes cannot be downgraded, so a failure pauses: mend the cause and run
# `smd strategy retry`. The way back is the etcd snapshot, restored by hand.
name: kubeadm-upgrade
alarms: strict
on_failure: pause
stages:
  - name: prepare
    steps:
      - {name: healthy, healthy: true, timeout: 1m}
      - name: snapshot
        node: controller-0
        etcd_snapshot:
          endpoint: https://127.0.0.1:2379
          path: /var/backups/etcd-before-upgrade.db
          ca_file: /etc/kubernetes/pki/etcd/ca.crt
          cert_file: /etc/kubernetes/pki/etcd/healthcheck-client.crt
          key_file: /etc/kubernetes/pki/etcd/healthcheck-client.key

  - name: upgrade
    for_each: [v1.33.6, v1.34.3]
    stages:
      - name: images
        nodes: controllers
        parallel: 2
        steps:
          - name: pull
            run: ["/opt/kubernetes/${item}/bin/kubeadm", config, images, pull, --kubernetes-version, "${item}"]
            timeout: 30m
            retries: 2
            on_interrupt: retry

      - name: control-plane
        steps:
          # kubeadm's upgrades can be run again after an interruption.
          - name: first
            node: controller-0
            run: ["/opt/kubernetes/${item}/bin/kubeadm", upgrade, apply, --yes, "${item}"]
            timeout: 15m
            on_interrupt: retry
          - name: second
            node: controller-1
            run: ["/opt/kubernetes/${item}/bin/kubeadm", upgrade, node]
            timeout: 15m
            on_interrupt: retry
          - {name: dns, rollout: {workload: deployment/coredns, namespace: kube-system}}
          - {name: proxy, rollout: {workload: daemonset/kube-proxy, namespace: kube-system}}

      - name: kubelets
        nodes: controllers
        steps:
          # The lock drains the node.
          - {name: lock, lock: true, timeout: 30m}
          - name: install
            run: [/bin/sh, -c, "ln -sfn /opt/kubernetes/${item}/bin/kubelet /usr/bin/kubelet && systemctl restart kubelet"]
            on_interrupt: retry
          # systemd calls a kubelet that keeps crashing active. And a Node whose
          # kubelet has died is Ready for 50 s more, so it must stay Ready for longer.
          - name: ready
            run: [smd, kube, wait, "node/${node.name}", --kubelet-version, "${item}", --for, 1m, --timeout, 5m, --kubeconfig, /etc/kubernetes/admin.conf]
            on_interrupt: retry
          - {name: unlock, unlock: true}
          - {name: healthy, healthy: {for: 30s}}
