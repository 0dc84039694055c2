//! What the cluster says of a pod.

use k8s_openapi::api::core::v1::{ContainerState, Pod};
use paddlebench_model::HostAddresses;

/// Parts of a container's waiting reasons that mean that it will never start.
const FATAL_REASONS: [&str; 4] = ["Image", "CreateContainer", "RunContainer", "CrashLoop"];

/// The pod's IPv4 address, or `None` until it runs.
pub(super) fn address(pod: &Pod) -> Option<HostAddresses> {
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running"))?;
    let all = status.pod_ips.as_ref().filter(|all| !all.is_empty())?;
    Some(HostAddresses::among(all.iter().filter_map(|it| it.ip.parse().ok())))
}

/// Why it has ended, is ending, or will never start.
pub(super) fn failure_reason(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let disruption = status
        .conditions
        .iter()
        .flatten()
        .find(|it| it.type_ == "DisruptionTarget" && it.status == "True");
    let of_container = |state: &ContainerState| {
        if let Some(end) = state.terminated.as_ref().filter(|end| end.exit_code != 0) {
            return Some(format!(
                "{} (exit code {})",
                reason_text(&end.reason, &end.message)?,
                end.exit_code
            ));
        }
        // Many pods on one node can hit the kubelet's rate limit on pulls, which is temporary.
        let waiting = state
            .waiting
            .as_ref()
            .filter(|it| !it.message.iter().any(|it| it.contains("QPS exceeded")))?;
        let reason = waiting
            .reason
            .as_deref()
            .filter(|reason| FATAL_REASONS.iter().any(|it| reason.contains(it)))?;
        let help = ". For the agent's image, load what `paddlebench image` writes into the cluster, or push it \
                    and name it with `--image`";
        Some(
            reason_text(&waiting.reason, &waiting.message)?
                + if reason.contains("Image") { help } else { "" },
        )
    };
    let containers =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    reason_text(&status.reason, &status.message)
        .or_else(|| disruption.and_then(|it| reason_text(&it.reason, &it.message)))
        .or_else(|| pod.metadata.deletion_timestamp.as_ref().map(|_| "it was deleted".to_owned()))
        .or_else(|| {
            containers.filter_map(|container| container.state.as_ref()).find_map(of_container)
        })
        .or_else(|| has_ended.then(|| "it has ended".to_owned()))
}

/// Why it is still pending, as far as the pod itself says.
pub(super) fn pending_reason(pod: &Pod) -> Option<String> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    let unscheduled =
        conditions.iter().find(|it| it.type_ == "PodScheduled" && it.status != "True")?;
    reason_text(&unscheduled.reason, &unscheduled.message)
}

/// A reason with the last readable line of its message. A termination message is the end of the
/// pod's log, which also holds binary control frames.
pub(super) fn reason_text(reason: &Option<String>, message: &Option<String>) -> Option<String> {
    let is_noise = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
    let last = message
        .as_deref()
        .unwrap_or_default()
        .split(is_noise)
        .map(str::trim)
        .rfind(|line| line.contains(' '));
    Some(format!(
        "{}{}",
        reason.as_ref()?,
        last.map(|line| format!(": {line}")).unwrap_or_default()
    ))
}
