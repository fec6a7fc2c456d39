# All that smd needs in Kubernetes. Make a kubeconfig for the user "smd", as with
#   kubeadm kubeconfig user --client-name=smd
# and name it under kubernetes.kubeconfig in smd's config.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: smd
rules:
  # Cordon and taint a node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  # Drain it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Find the Jobs that a lock waits for.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # Follow rollouts.
  - apiGroups: [apps]
    resources: [deployments, daemonsets, statefulsets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: smd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: smd
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: smd
