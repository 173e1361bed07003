# What `pinion --remote` needs in a namespace of its own. See docs/fleets.md.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    # A runner's Pod has an unconfined seccomp profile, which the stricter levels refuse.
    pod-security.kubernetes.io/enforce: privileged
---
# For clients that run in the cluster. Bind people to the same Role.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pinion-client, namespace: agents}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pinion-client, namespace: agents}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pinion-client, namespace: agents}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pinion-client}
subjects:
  - {kind: ServiceAccount, name: pinion-client, namespace: agents}
---
# Only clients reach a runner, and a runner reaches only name service and public HTTPS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: pinion-runners, namespace: agents}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pinion-runner}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: pinion-client}
      ports: [{port: 8443}]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
# Every runner mounts this at /run/pinion/ceiling. Without it, commands have no network.
apiVersion: v1
kind: ConfigMap
metadata: {name: pinion-ceiling, namespace: agents}
data:
  ceiling.toml: |
    version = 1

    [shell]
    unlisted = "contain"

    [limits]
    job_seconds = 7200

    # [[network.registry]]
    # kind = "npm"
    # url = "https://registry.example.com/"
