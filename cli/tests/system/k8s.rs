//! A real cluster of two nodes, used under the shipped role.

use crate::rig::{Outcome, ROOT, TestDir, WIDE_LIMITS};

const FIXED: &str =
    "hosts: 2\nnetworks: { wan: { delay: 20ms }, bare: {} }\nwarmup: 0.2s\nduration: 1s
workloads: [{ protocol: probe }]";

/// Refuses pods as GKE Autopilot's admission webhook does.
const NO_NET_ADMIN: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: autopilot }
spec:
  matchConstraints:
    resourceRules: [{ apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }]
  validations:
    - expression: "!('NET_ADMIN' in object.spec.containers[0].securityContext.capabilities.?add.orValue([]))"
      message: linux capability 'NET_ADMIN' is not allowed here
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: autopilot }
spec: { policyName: autopilot, validationActions: [Deny] }"#;

fn in_cluster(dir: &TestDir, script: &str) -> Outcome {
    let root = &format!("ROOT={ROOT}");
    dir.in_sandbox(&[root, include_str!("rig/cluster.sh"), script, "within 20 no_pods"].join("\n"))
}

#[test]
#[ignore = "needs Kubernetes"]
fn timed_heavy_trials_labs_and_programs_run_on_pods_as_they_do_on_namespaces() {
    let dir = TestDir::new(&[FIXED, WIDE_LIMITS]);
    dir.write("pins.yaml", "hosts: { h1: { zone: here }, h2: { node: node-2 } }");
    dir.write("lobby.yaml", &["hosts: 21\n", crate::packing::LOBBY, WIDE_LIMITS].concat());
    dir.write("own.yaml",
        &format!(
            "hosts: {{ h1: {{ image: busybox:test }}, h2: {{ image: busybox:test }} }}\nnetworks: {{ wan: {{ delay: 20ms }} }}
warmup: 0s\nduration: 2s\nfiles: [own.sh]\nworkloads: [{{ protocol: command, command: sh own.sh }}]\n{WIDE_LIMITS}"
        ),
    );
    let own = r#"echo '{"ready": true}'; read start; sleep 1
echo "{\"send\": $PADDLEBENCH_INDEX}"; ping -c 1 $PADDLEBENCH_PEERS; echo "{\"deliver\": $((1 - PADDLEBENCH_INDEX))}"
while echo; do sleep 0.1; done"#;
    dir.write("own.sh", own);
    let redis = crate::plain::REDIS
        .replace("-n 200", "-n 60")
        .replace("name: redis", "name: redis\n    image: redis:test");
    dir.write("redis.yaml", &(redis + WIDE_LIMITS));
    let outcome = in_cluster(
        &dir,
        r#"k run lan-vs-wan --repeats 1 --duration 0.5s --out default
k run s.yaml --only network=wan --inventory pins.yaml --out pods
"$PB" run s.yaml --only network=wan --backend netns --out netns
k run own.yaml --out own
k run lobby.yaml --pack 7 --namespace strict --out lobby
load redis:test '["sh"]' /usr/bin/redis-server /usr/bin/redis-benchmark
k run redis.yaml --out redis
k lab own.yaml -- sh -c 'echo through | paddlebench exec h1 -- sh -c "cat; ping -c 2 h2; echo I am \$(hostname); exit 7"'"#,
    )
    .assert_output_contains("Using cluster test at https://192.0.2.254:6443, namespace bench; 2 of 2 hosts pinned")
    .assert_output_contains("through PING")
    .assert_output_contains("I am h1").assert_output_contains("lab exit 7");
    crate::plain::check_redis(&dir, "redis", 60.0);
    assert!(outcome.ping_times().iter().any(|ms| (39.5..41.0).contains(ms)), "{outcome:?}");
    let default = dir.trials("default");
    // The cluster shares these cores, and may make a trial late.
    assert!(default.len() == 8 && default.iter().all(|trial| trial.number("delivered") > 0.0));
    let median = dir.trials("netns")[0].number("latency_p50_ms");
    dir.trials("pods")[0]
        .assert_contains("backend", "k8s")
        .has("latency_p50_ms", median - 0.5..median + 0.5);
    dir.rows("pods/links.csv")[0]
        .assert_contains("from_node", "node-1")
        .assert_contains("to_node", "node-2");
    crate::packing::assert_each_player_has_its_own_link(&dir, "lobby", 20.0);
    for node in ["node-1", "node-2"] {
        assert!(dir.read("lobby/links.csv").contains(node));
    }
    let run = dir.read("pods/run.json");
    assert!(run.contains(r#""node": "node-1""#) && run.contains(r#""context test""#), "{run}");
    dir.trials("own")[0].assert_contains("valid", "true").has("delivered", 2.0..=2.0);
}

#[test]
#[ignore = "needs Kubernetes"]
fn every_fault_gets_the_clusters_own_message_and_leaves_nothing() {
    let dir = TestDir::new(&[FIXED, WIDE_LIMITS]);
    dir.write("nowhere.yaml", "hosts: { h2: { zone: elsewhere } }");
    dir.write("policy.yaml", NO_NET_ADMIN);
    dir.write("pinned.yaml", "hosts: { h2: { node: node-1 } }");
    dir.write("small.yaml", "hosts: { h1: { memory: 64Mi } }");
    dir.write(
        "busybox.yaml",
        "hosts: { h1: { image: busybox:test }, h2: {} }\nnetworks: { bare: {} }",
    );
    let outcome = in_cluster(
        &dir,
        r#"k run s.yaml --inventory nowhere.yaml --pod-timeout 1s
k run s.yaml --image 127.0.0.1:1/none:1
k run s.yaml --namespace strict
k run s.yaml --namespace default
agent=$(dirname "$PB")/paddlebench-agent
hash=$("$agent" </dev/null 2>/dev/null | grep -aom 1 '+[0-9a-f]\{8\}')
sed "s/$hash/+deadbeef/g" "$agent" >other && chmod +x other
"$PB" image --agent-binary other --tag other:1 --out other.tar && import other.tar
k doctor --image other:1 --namespace strict
k lab busybox.yaml --inventory small.yaml -- paddlebench exec h1 -- \
  sh -c 'echo 1000 >/proc/1/oom_score_adj; exec cat /dev/zero >/dev/shm/full'

# Enough repeats that the run is still going on when a slow kubectl gets to its pods.
start() {
  rm -f log
  "$PB" run s.yaml --backend k8s --repeats 8 --only network=bare --out "$@" 2>log &
  within 30 grep -sF '[1/8]' log
}
start deleted --namespace strict
kubectl delete --namespace strict "$(pods | tail -n 1)" --wait=false
wait $!; cat log

start evicted
pod=$(pods | head -n 1 | cut -d/ -f2)
echo "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$pod\"}}" |
  kubectl create --raw "/api/v1/namespaces/bench/pods/$pod/eviction" --filename -
within 20 grep 'trying once more' log
kill -INT $!; wait $! || cat log

start killed
kill -KILL $!
within 15 no_pods
k run --resume --out killed --inventory pinned.yaml

start orphaned
pkill -KILL -P $!; kill -KILL $!
no_agents() { ! agents; }
within 15 no_agents
k clean

kubectl apply --filename policy.yaml
is_forbidden() { "$PB" doctor --backend k8s | grep '✗ shaping'; }
within 30 is_forbidden
k run s.yaml"#,
    )
    .assert_output_contains(
        "still pending after `--pod-timeout` (1s): Unschedulable: 0/2 nodes are available",
    )
    .assert_output_contains(r#"image "127.0.0.1:1/none:1""#)
    .assert_output_contains("load what `paddlebench image` writes")
    .assert_output_contains("violates PodSecurity")
    .assert_output_contains("deploy/rbac.yaml")
    .assert_output_contains("+deadbeef")
    .assert_output_contains("the agent on h1 died: pod")
    .assert_output_contains("-1: OOMKilled")
    .assert_output_contains("-2: it was deleted; trying once more")
    .assert_output_contains("EvictionByEvictionAPI")
    .assert_output_contains("h2 placed otherwise")
    .assert_output_contains("Removed the pods of run")
    .assert_output_contains("not allowed here. This cluster forbids NET_ADMIN");
    let exits: Vec<&str> = outcome.stdout.lines().filter(|line| line.contains(" exit ")).collect();
    let expected = "run exit 3, run exit 3, run exit 3, run exit 3, doctor exit 3, lab exit 3, run exit 2, clean exit 0, run exit 3";
    assert_eq!(exits.join(", "), expected);
    let mut spoiled = dir.rows("deleted/summary.csv");
    spoiled.retain(|attempt| attempt.text("invalid_reason").contains("it was deleted"));
    assert_eq!((spoiled.len(), dir.trials("deleted").len()), (1, 8));
    assert_eq!(dir.trials("killed").len(), 1);
}
