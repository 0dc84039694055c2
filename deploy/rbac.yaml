# All that `paddlebench --backend k8s` needs, in the one namespace that it uses:
#   kubectl apply --namespace NAME --filename deploy/rbac.yaml
#   kubectl create rolebinding paddlebench --namespace NAME --role paddlebench --user WHO
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddlebench
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, deletecollection]
  # Attaching over a WebSocket is a `get`, and newer clusters ask for `create` too.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  # Only to say why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
