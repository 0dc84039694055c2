//! The `k8s` back end: a pod per host, whose attached stdio is the control channel.

mod cluster;
mod leftovers;
mod manifest;
mod status;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{AttachParams, ListParams, PostParams};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use self::cluster::{Cluster, POLL_INTERVAL, describe_refusal, forbids_shaping};
use crate::agent_log;
use crate::backend::{Backend, HostLocation};
use crate::bundle::Bundle;
use crate::error::Error;
use crate::provisioned::{AgentProcess, ProvisionedHosts};
use crate::reaper::{RUN, Reaper, new_run_id, run_all};
use crate::spec::LabSpec;
use crate::start_options::StartOptions;

pub(crate) static BACKEND: Backend = Backend {
    name: "k8s",
    reach: HostLocation::Cluster,
    has_images: true,
    resolve_defaults: |spec| Box::pin(resolve_defaults(spec)),
    start: |spec, options| Box::pin(start(spec, options)),
    remove_leftovers: |spec| {
        Box::pin(async { leftovers::remove_leftovers(&Cluster::find(&spec.cluster).await?).await })
    },
    remove_run: |run_reference| Box::pin(leftovers::remove_run(run_reference)),
    ..Backend::DEFAULTS
};

const CONCURRENCY: usize = 16;

const PIPE: usize = 64 << 10;

/// Pins the context and namespace, so that hosts that are recreated after a failure do not follow a
/// `kubectl config use-context`.
async fn resolve_defaults(spec: &mut LabSpec) -> Result<Option<String>, Error> {
    let cluster = Cluster::find(&spec.cluster).await?;
    spec.cluster.context.clone_from(&cluster.context);
    spec.cluster.namespace = Some(cluster.namespace.clone());
    let pinned = spec.inventory.as_ref().map(|inventory| {
        let is_pinned =
            |host: &&String| inventory.machine(host).is_ok_and(|it| !it.node_selector.is_empty());
        format!(
            "; {} of {} hosts pinned",
            spec.hosts.iter().filter(is_pinned).count(),
            spec.hosts.len()
        )
    });
    Ok(Some(format!("Using {}{}", cluster.describe(), pinned.unwrap_or_default())))
}

async fn start(spec: &LabSpec, options: &StartOptions) -> Result<ProvisionedHosts, Error> {
    let mut bundles = BTreeMap::new();
    for arch in
        BTreeSet::from_iter(spec.hosts.iter().map(|host| manifest::architecture(spec, host)))
    {
        bundles.insert(arch, Bundle::for_machine(arch, spec, options).await?);
    }
    let (cluster, run) = (Cluster::find(&spec.cluster).await?, new_run_id()?);
    leftovers::remove_leftovers(&cluster).await?;
    let reaper = Reaper::spawn(BACKEND.name, &leftovers::run_reference(&cluster, &run))?;
    reaper.guard(create_hosts(&cluster, spec, &bundles, &run)).await
}

async fn create_hosts(
    cluster: &Cluster,
    spec: &LabSpec,
    bundles: &BTreeMap<&str, Bundle>,
    run: &str,
) -> Result<Vec<AgentProcess>, Error> {
    let failed = |index: usize, cause| Error::Start { host: spec.hosts[index].clone(), cause };
    let create = async |index: usize| {
        let bundle = &bundles[manifest::architecture(spec, &spec.hosts[index])];
        let try_create = async |with_priority| {
            let pod = manifest::pod(spec, bundle, run, index, with_priority)
                .map_err(|error| failed(index, error.to_string()))?;
            tracing::debug!(
                host = spec.hosts[index],
                pod = pod.name_any(),
                with_priority,
                "creating a pod"
            );
            Ok(cluster.pods.create(&PostParams::default(), &pod).await)
        };
        // A cluster may allow shaping, and still not real-time priority.
        let created = match try_create(spec.shaped).await? {
            Err(error) if spec.shaped && forbids_shaping(&error) => try_create(false).await?,
            outcome => outcome,
        };
        created.map_err(|error| {
            if spec.shaped && forbids_shaping(&error) {
                Error::NoRoot(describe_refusal(&error))
            } else {
                failed(index, describe_refusal(&error))
            }
        })
    };
    run_all((0..spec.hosts.len()).map(create), CONCURRENCY).await?;

    let pods = wait_until_running(cluster, spec, run).await?;
    let attach = async |(index, pod): (usize, Pod)| {
        attach(cluster, &spec.hosts[index], pod).await.map_err(|cause| failed(index, cause))
    };
    run_all(pods.into_iter().enumerate().map(attach), CONCURRENCY).await
}

async fn wait_until_running(
    cluster: &Cluster,
    spec: &LabSpec,
    run: &str,
) -> Result<Vec<Pod>, Error> {
    let deadline = Instant::now() + spec.cluster.pod_timeout;
    loop {
        // Listing a large run is a load of its own.
        sleep(POLL_INTERVAL * (1 + spec.hosts.len() as u32 / 16)).await;
        let listed = leftovers::list(cluster, &format!("{RUN}={run}")).await?;
        let mut by_name: BTreeMap<String, Pod> =
            listed.into_iter().map(|pod| (pod.name_any(), pod)).collect();
        let (mut running, mut pending) = (Vec::new(), Vec::new());
        for (index, host) in spec.hosts.iter().enumerate() {
            let name = manifest::name(run, index);
            let failed =
                |cause| Error::Start { host: host.clone(), cause: format!("pod {name}: {cause}") };
            let pod = by_name.remove(&name).ok_or_else(|| failed("it was deleted".to_owned()))?;
            status::failure_reason(&pod)
                .map_or(Ok(()), |failure_reason| Err(failed(failure_reason)))?;
            if status::address(&pod).is_some() {
                running.push(pod);
            } else {
                pending.push((host, pod));
            }
        }
        // Report a pod that has no node first, since it is the likeliest cause of the wait.
        let Some((host, pod)) =
            pending.into_iter().min_by_key(|(_, pod)| status::pending_reason(pod).is_none())
        else {
            return Ok(running);
        };
        if Instant::now() > deadline {
            let timeout = paddlebench_scenario::units::show_time(spec.cluster.pod_timeout);
            let why = pending_reason(cluster, &pod).await;
            let cause = format!(
                "pod {}: still pending after `--pod-timeout` ({timeout}): {why}",
                pod.name_any()
            );
            return Err(Error::Start { host: host.clone(), cause });
        }
    }
}

/// Why a pod is still pending. Once it has a node, only its events say so.
async fn pending_reason(cluster: &Cluster, pod: &Pod) -> String {
    let about = ListParams::default().fields(&format!("involvedObject.name={}", pod.name_any()));
    let mut events = cluster.events.list(&about).await.map(|list| list.items).unwrap_or_default();
    events.sort_by_key(|event| event.type_.as_deref() == Some("Warning"));
    let of_event =
        || events.last().and_then(|event| status::reason_text(&event.reason, &event.message));
    status::pending_reason(pod)
        .or_else(of_event)
        .unwrap_or("the cluster does not say why".to_owned())
}

async fn attach(cluster: &Cluster, host: &str, pod: Pod) -> Result<AgentProcess, String> {
    let (name, pods) = (pod.name_any(), cluster.pods.clone());
    let is_logging = agent_log::wanted_level().is_some();
    let streams =
        AttachParams::default().container(manifest::CONTAINER).stdin(true).stderr(is_logging);
    let streams = streams.max_stdin_buf_size(PIPE).max_stdout_buf_size(PIPE);
    let mut process = pods
        .attach(&name, &streams)
        .await
        .map_err(|error| format!("cannot attach to {name}: {}", describe_refusal(&error)))?;
    let (mut stdin, stdout) =
        process.stdin().zip(process.stdout()).ok_or("its streams are missing")?;
    if let Some(stderr) = process.stderr() {
        tokio::spawn(agent_log::read_stderr(host.to_owned(), stderr));
    }
    // Output from before the attach would be lost, so the agent waits for this byte.
    // A runtime may connect stdin a moment before stdout.
    sleep(std::time::Duration::from_millis(250)).await;
    stdin.write_all(b"\n").await.map_err(|error| error.to_string())?;
    let ending = Box::pin(async move {
        let _process = process;
        loop {
            let failure_reason = pods.get_opt(&name).await.map(|pod| {
                pod.map_or(Some("it was deleted".to_owned()), |pod| status::failure_reason(&pod))
            });
            match failure_reason {
                Ok(None) => sleep(POLL_INTERVAL).await,
                Ok(Some(failure_reason)) => return format!("pod {name}: {failure_reason}"),
                Err(error) => return format!("pod {name}: {}", describe_refusal(&error)),
            }
        }
    });
    let (address, node) = (
        status::address(&pod).ok_or("it is not running")?,
        pod.spec.and_then(|spec| spec.node_name),
    );
    Ok(AgentProcess { address, node, stdout: Box::new(stdout), stdin: Box::new(stdin), ending })
}
