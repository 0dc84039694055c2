//! The pod that is one host.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use paddlebench_control::{POD_VARIABLE, is_host_name};
use paddlebench_orphans::owner;
use paddlebench_scenario::Machine;
use serde_json::{Value, json};

use crate::agent_log::agent_arguments;
use crate::bundle::Bundle;
use crate::image;
use crate::reaper::{OWNER, RUN};
use crate::spec::LabSpec;

pub(super) const CONTAINER: &str = "agent";
/// Enough for a built-in protocol at 60 Hz.
const REQUESTS: [&str; 2] = ["50m", "32Mi"];
const ARCHITECTURE_LABEL: &str = "kubernetes.io/arch";
const NOBODY: u32 = 65_534;
/// Where the init container copies the agent's files, for a pod that runs an image of the user's.
const COPY_FOLDER: &str = "/handover";

pub(super) fn name(run: &str, index: usize) -> String {
    format!("paddlebench-{run}-{}", index + 1)
}

/// The architecture that the inventory pins the host to, or else this machine's.
pub(super) fn architecture<'a>(spec: &'a LabSpec, host: &str) -> &'a str {
    let machine = spec.inventory.as_ref().and_then(|all| all.machine(host).ok());
    let pinned = machine.and_then(|machine| machine.node_selector.get(ARCHITECTURE_LABEL));
    pinned.map_or(std::env::consts::ARCH, String::as_str)
}

pub(super) fn pod(
    spec: &LabSpec,
    bundle: &Bundle,
    run: &str,
    index: usize,
    with_priority: bool,
) -> serde_json::Result<Pod> {
    let host = &spec.hosts[index];
    let machine =
        spec.inventory.as_ref().and_then(|all| all.machine(host).ok()).cloned().unwrap_or_default();
    let own_image = spec.images.get(host);
    let agent = |name: &str, job: &str, security: Value| {
        json!({
            "name": name,
            "image": spec.cluster.image.clone().unwrap_or_else(|| image::tag(bundle)),
            // The default name would be looked for on Docker Hub.
            "imagePullPolicy": if spec.cluster.image.is_some() { "IfNotPresent" } else { "Never" },
            // Kubernetes reads `$(NAME)` as a variable.
            "args": agent_arguments(&host.replace('$', "$$")),
            "env": [{ "name": POD_VARIABLE, "value": job }],
            "resources": resources(&machine),
            "securityContext": security,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    };
    let mut container = agent(CONTAINER, "serve", security(spec.shaped, !spec.images.is_empty()));
    if let Some(added) = container["securityContext"]["capabilities"]["add"].as_array_mut() {
        added.extend(with_priority.then(|| "SYS_NICE".into()));
    }
    // With these, the pod ends by itself when the controller does.
    (container["stdin"], container["stdinOnce"]) = (true.into(), true.into());
    if spec.shaped && spec.runs_programs {
        // A read-only root would include /etc/hosts.
        container["securityContext"]["readOnlyRootFilesystem"] = false.into();
    }
    let mounted_at = |path: &str| json!([{ "name": "files", "mountPath": path }]);
    let mut first = Vec::new();
    if let Some(own_image) = own_image {
        (container["image"], container["imagePullPolicy"]) =
            (own_image.as_str().into(), "IfNotPresent".into());
        (container["command"], container["volumeMounts"]) =
            (image::entrypoint(bundle).into(), mounted_at(image::FOLDER));
        first.push(agent("handover", COPY_FOLDER, security(false, false)));
        first[0]["volumeMounts"] = mounted_at(COPY_FOLDER);
    } else {
        container["volumeMounts"] = mounted_at("/tmp");
    }
    let mut nodes = BTreeMap::from([
        ("kubernetes.io/os", "linux"),
        (ARCHITECTURE_LABEL, image::architecture(bundle)),
    ]);
    nodes.extend(
        machine.node_selector.iter().map(|(label, value)| (label.as_str(), value.as_str())),
    );
    serde_json::from_value(json!({
        "metadata": {
            "name": name(run, index),
            // A service mesh's proxies would be measured as the network.
            "labels": {
                "app.kubernetes.io/name": "paddlebench",
                RUN: run,
                "sidecar.istio.io/inject": "false",
                "istio.io/dataplane-mode": "none",
            },
            "annotations": {
                OWNER: owner::this_process(),
                "paddlebench.host": host,
                "linkerd.io/inject": "disabled",
            },
        },
        "spec": {
            "hostname": (spec.runs_programs && is_dns_label(host)).then_some(host),
            "initContainers": first,
            "containers": [container],
            "volumes": [{ "name": "files", "emptyDir": {} }],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": spec.lifetime.as_secs().min(i32::MAX as u64),
            "terminationGracePeriodSeconds": 2,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "nodeSelector": nodes,
            "topologySpreadConstraints": [{
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": { "matchLabels": { RUN: run } },
            }],
        },
    }))
}

fn is_dns_label(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    is_host_name(name) && name.chars().all(is_allowed) && name.trim_matches('-') == name
}

/// There is no limit on CPU, since throttling would make ticks late.
fn resources(Machine { cpu, memory, .. }: &Machine) -> Value {
    let limits: BTreeMap<&str, &String> = memory.iter().map(|memory| ("memory", memory)).collect();
    let requests = json!({ "cpu": cpu.as_deref().unwrap_or(REQUESTS[0]), "memory": memory.as_deref().unwrap_or(REQUESTS[1]) });
    json!({ "requests": requests, "limits": limits })
}

/// The agent alone, unshaped, meets Pod Security's `restricted`. Beside users' images every pod gets
/// the runtime's defaults, which let it read its packets. MKNOD is for /dev/net/tun.
fn security(shaped: bool, has_own_images: bool) -> Value {
    let is_root = shaped || has_own_images;
    json!({
        "runAsUser": if is_root { 0 } else { NOBODY },
        "runAsNonRoot": !is_root,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": !has_own_images,
        "seccompProfile": { "type": "RuntimeDefault" },
        "capabilities": {
            "drop": if has_own_images { &[][..] } else { &["ALL"] },
            "add": if shaped { &["NET_ADMIN", "NET_RAW", "MKNOD"][..] } else { &[] },
        },
    })
}
