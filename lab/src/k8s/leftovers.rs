//! Removing a run's pods, also when the run cannot.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use paddlebench_orphans::owner;
use tokio::time::Instant;

use super::cluster::{Cluster, POLL_INTERVAL, describe_refusal};
use crate::error::Error;
use crate::reaper::{OWNER, RUN};
use crate::spec::ClusterOptions;

/// Past this, the cluster is left to finish deleting by itself.
const DELETION_TIMEOUT: Duration = Duration::from_secs(15);

/// Identifies a run to the reaper. It names the context, since the current one may change during
/// the run.
pub(super) fn run_reference(cluster: &Cluster, run: &str) -> String {
    serde_json::json!([cluster.context, cluster.namespace, run]).to_string()
}

pub(super) async fn remove_run(run_reference: &str) -> Result<(), Error> {
    let (context, namespace, run): (_, _, String) =
        serde_json::from_str(run_reference).map_err(Error::cannot("read the ticket"))?;
    let cluster =
        Cluster::find(&ClusterOptions { context, namespace, ..Default::default() }).await?;
    remove(&cluster, &run).await
}

/// Removes what dead runs left, and says what that was. A run from another machine is dead once
/// all its pods have ended or are overdue.
pub(super) async fn remove_leftovers(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let mut is_alive: BTreeMap<String, bool> = BTreeMap::new();
    for pod in
        list(cluster, RUN).await?.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none())
    {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        let owner = pod.annotations().get(OWNER).and_then(|owner| owner::is_alive(owner));
        *is_alive.entry(pod.labels()[RUN].clone()).or_default() |=
            owner.unwrap_or(!matches!(phase, Some("Succeeded" | "Failed")) && !is_overdue(pod));
    }
    let mut removed = Vec::new();
    for (run, _) in is_alive.into_iter().filter(|(_, is_alive)| !is_alive) {
        remove(cluster, &run).await?;
        removed.push(format!("the pods of run {run}"));
    }
    Ok(removed)
}

/// Whether the pod is older than its lifetime. The cluster enforces that only once the pod has a
/// node.
fn is_overdue(pod: &Pod) -> bool {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let lifetime = pod.spec.as_ref().and_then(|spec| spec.active_deadline_seconds);
    pod.creation_timestamp()
        .zip(lifetime)
        .is_some_and(|(made, lifetime)| now > made.0.as_second() + lifetime)
}

pub(super) async fn list(cluster: &Cluster, labels: &str) -> Result<Vec<Pod>, Error> {
    let listed = cluster.pods.list(&ListParams::default().labels(labels)).await;
    Ok(listed
        .map_err(|error| Error::cannot("list the cluster's pods")(describe_refusal(&error)))?
        .items)
}

async fn remove(cluster: &Cluster, run: &str) -> Result<(), Error> {
    let (labels, deadline) = (format!("{RUN}={run}"), Instant::now() + DELETION_TIMEOUT);
    let deleted = cluster
        .pods
        .delete_collection(&DeleteParams::default(), &ListParams::default().labels(&labels))
        .await;
    deleted.map_err(|error| {
        Error::cannot(&format!("remove the pods of run {run}"))(describe_refusal(&error))
    })?;
    while Instant::now() < deadline && !list(cluster, &labels).await?.is_empty() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_that_never_got_a_node_is_overdue_after_its_lifetime() {
        let lasting = |seconds: i32| {
            let pod = serde_json::json!({
                "metadata": { "creationTimestamp": "2020-01-01T00:00:00Z" },
                "spec": { "containers": [], "activeDeadlineSeconds": seconds },
            });
            is_overdue(&serde_json::from_value(pod).unwrap())
        };
        assert_eq!([lasting(3600), lasting(i32::MAX)], [true, false]);
    }
}
