#!/usr/bin/env bash
# A Kubernetes cluster of two nodes, inside the namespaces of sandbox.sh. `kubectl` is its
# administrator; paddlebench gets only the shipped role, in the namespaces `bench` and `strict`.
export PATH="$ROOT/target/rig/k8s/bin:$PATH"
k8s=/run/k8s
mkdir -p $k8s/cni $k8s/logs

# The kubelet would set these for the whole machine, so it is shown files that hold what it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [ -e "/proc/sys/${setting%=*}" ] || continue
    stand_in=$(mktemp -p $k8s)
    echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
done

openssl genrsa -out $k8s/accounts.key 2048 2>/dev/null
printf '%s\n' 'admin,admin,1,system:masters' 'bencher,bencher,2' >$k8s/tokens
for user in admin bencher; do
    cat >$k8s/$user <<END
{ "apiVersion": "v1", "kind": "Config", "current-context": "test",
  "clusters": [{ "name": "test", "cluster": { "server": "https://192.0.2.254:6443", "certificate-authority": "$k8s/certs/apiserver.crt" } }],
  "users": [{ "name": "$user", "user": { "token": "$user" } }],
  "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "$user", "namespace": "bench" } }] }
END
done
export KUBECONFIG=$k8s/bencher
kubectl() { command kubectl --kubeconfig $k8s/admin --cache-dir $k8s/cache "$@"; }

cat >$k8s/containerd.toml <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "$k8s/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:test"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$k8s/cni" }
END
cat >$k8s/kubelet.yaml <<END
{ "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
  "authentication": { "anonymous": { "enabled": true }, "webhook": { "enabled": false } },
  "authorization": { "mode": "AlwaysAllow" },
  "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "failSwapOn": false, "failCgroupV1": false,
  "makeIPTablesUtilChains": false, "resolvConf": "", "clusterDNS": ["198.19.0.10"], "evictionHard": { "memory.available": "1Mi" },
  "imageGCHighThresholdPercent": 100, "featureGates": { "KubeletInUserNamespace": true } }
END

serve() { "$@" >"$k8s/logs/$1" 2>&1 & }
serve etcd --data-dir $k8s/etcd --unsafe-no-fsync
serve kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir $k8s/certs --advertise-address 192.0.2.254 \
    --token-auth-file $k8s/tokens --authorization-mode RBAC --service-cluster-ip-range 198.19.0.0/24 \
    --service-account-{key,signing-key}-file=$k8s/accounts.key --service-account-issuer https://cluster.test \
    --disable-admission-plugins ServiceAccount,TaintNodesByCondition --kubelet-preferred-address-types InternalIP

# Node N has its own network and files. It is at 192.0.2.10N, and its pods are in 198.18.N.0/24.
on_node() { nsenter --target "$(cat "$k8s/node$1.pid")" --net --mount "${@:2}"; }
for node in 1 2; do
    ip netns add "node$node"
    ip link add "to10$node" type veth peer name eth0 netns "node$node"
    route "192.0.2.10$node" "to10$node"
    ip route add "198.18.$node.0/24" via "192.0.2.10$node"
    # shellcheck disable=SC2016 # The node's own shell expands it.
    nsenter --net="/run/netns/node$node" unshare --mount sh -c 'echo $$ >"$0"; exec sleep 1d' "$k8s/node$node.pid" &
    within 10 test -s "$k8s/node$node.pid"
    on_node $node bash -e <<END
ip link set lo up
ip link set eth0 up
ip address add 192.0.2.10$node/32 dev eth0
ip route add default via 192.0.2.254 dev eth0 onlink
sysctl -qw net.ipv4.ip_forward=1
mkdir -p /run/containerd
for folder in /var/lib /var/log /run/containerd $k8s/cni; do mount -t tmpfs none \$folder; done
mount --make-rshared /var/lib
# Routed rather than bridged: learnt neighbours share one table, which 32 hosts would fill.
echo '{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{ "type": "ptp",
  "ipam": { "type": "host-local", "subnet": "198.18.$node.0/24", "routes": [{ "dst": "198.18.0.0/16" }] } }] }' >$k8s/cni/pods.conflist
END
    on_node $node containerd --config $k8s/containerd.toml >"$k8s/logs/containerd$node" 2>&1 &
done

# load NAME COMMAND [PROGRAM...]: makes an image of busybox and those programs.
load() {
    local image=$k8s/image layer
    rm -rf $image && mkdir -p $image/root/bin
    cp /bin/busybox $image/root/bin
    for name in sh ping sleep cat; do ln -s busybox "$image/root/bin/$name"; done
    for program in "${@:3}"; do
        cp "$program" $image/root/bin
        ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents -L -t $image/root
    done
    tar -C $image/root -cf $image/layer.tar .
    layer=$(sha256sum <$image/layer.tar | cut -c1-64)
    echo "{ \"architecture\": \"$(dpkg-arch)\", \"os\": \"linux\", \"config\": { \"Cmd\": $2, \"Env\": [\"PATH=/bin\"] },
      \"rootfs\": { \"type\": \"layers\", \"diff_ids\": [\"sha256:$layer\"] } }" >$image/config.json
    echo "[{ \"Config\": \"config.json\", \"RepoTags\": [\"$1\"], \"Layers\": [\"layer.tar\"] }]" >$image/manifest.json
    tar -C $image -cf $image/all.tar layer.tar config.json manifest.json
    import $image/all.tar
}
dpkg-arch() { uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'; }
import() { for node in 1 2; do on_node $node ctr --namespace k8s.io images import "$(realpath "$1")" >/dev/null; done; }
for node in 1 2; do within 30 on_node $node ctr version; done
load pause:test '["sleep", "86400"]'
load busybox:test '["sh"]'
"$PB" image --out $k8s/agent.tar >/dev/null
import $k8s/agent.tar

within 60 kubectl get --raw /readyz
serve kube-scheduler --kubeconfig $k8s/admin --leader-elect=false --secure-port 0
zones=([1]=here [2]=there)
for node in 1 2; do
    on_node $node kubelet --kubeconfig $k8s/admin --config $k8s/kubelet.yaml --hostname-override "node-$node" \
        --node-ip "192.0.2.10$node" --node-labels "topology.kubernetes.io/zone=${zones[node]}" >"$k8s/logs/kubelet$node" 2>&1 &
done
for namespace in bench strict; do
    kubectl create namespace $namespace
    kubectl apply --namespace $namespace --filename "$ROOT/deploy/rbac.yaml"
    kubectl create rolebinding paddlebench --namespace $namespace --role paddlebench --user bencher
done >/dev/null
kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted >/dev/null
within 60 kubectl wait --for condition=Ready node/node-1 node/node-2

pods() { kubectl get pods --all-namespaces --output name; }
no_pods() { local left && left=$(pods) && [ -z "$left" ] && ! agents; }
# k COMMAND ARGUMENTS...: runs paddlebench on the cluster, and prints its exit code.
k() { "$PB" "$1" --backend k8s "${@:2}" && echo "$1 exit 0" || echo "$1 exit $?"; }
