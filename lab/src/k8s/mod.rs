//! The `k8s` back end: a pod per host, whose attached stdio is the control channel.

mod cluster;
mod leftovers;
mod manifest;
mod status;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{AttachParams, ListParams, PostParams};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

pub use self::cluster::ClusterOptions;
use self::cluster::{Cluster, is_pod_security, refusal};
use crate::backend::{Attached, Site, new_run_id};
use crate::bundle::Bundle;
use crate::janitor::{Janitor, RUN, see_through};
use crate::{Backend, Error, Order, Reach};

pub(crate) static BACKEND: Backend = Backend {
    name: "k8s",
    reach: Reach::Cluster,
    has_images: true,
    settle: |order| Box::pin(settle(order)),
    start: |order| Box::pin(start(order)),
    sweep: |order| {
        Box::pin(async { leftovers::sweep(&Cluster::find(&order.cluster).await?).await })
    },
    remove_run: |ticket| Box::pin(leftovers::remove_run(ticket)),
    ..Backend::PLAIN
};

const AT_ONCE: usize = 16;
const LOOK_EVERY: Duration = Duration::from_millis(250);
const PIPE: usize = 64 << 10;

/// A lab that is made again after a fault must not follow a `kubectl config use-context`.
async fn settle(order: &mut Order) -> Result<Option<String>, Error> {
    let cluster = Cluster::find(&order.cluster).await?;
    order.cluster.context.clone_from(&cluster.context);
    order.cluster.namespace = Some(cluster.namespace.clone());
    let pinned = order.inventory.as_ref().map(|inventory| {
        let is_pinned =
            |host: &&String| inventory.machine(host).is_ok_and(|it| !it.node_selector.is_empty());
        format!(
            "; {} of {} hosts pinned",
            order.hosts.iter().filter(is_pinned).count(),
            order.hosts.len()
        )
    });
    Ok(Some(format!("Using {}{}", cluster.describe(), pinned.unwrap_or_default())))
}

async fn start(order: &Order) -> Result<Site, Error> {
    let (cluster, run) = (Cluster::find(&order.cluster).await?, new_run_id()?);
    leftovers::sweep(&cluster).await?;
    let janitor = Janitor::hire(&BACKEND, &leftovers::ticket(&cluster, &run))?;
    janitor.watch_over(populate(&cluster, order, &run)).await
}

async fn populate(cluster: &Cluster, order: &Order, run: &str) -> Result<Vec<Attached>, Error> {
    let bundle = Bundle::of(&order.agent_binary()?)?;
    let failed = |index: usize, cause| Error::Start { host: order.hosts[index].clone(), cause };
    let create = async |index| {
        let pod = manifest::pod(order, &bundle, run, index)
            .map_err(|error| failed(index, error.to_string()))?;
        cluster.pods.create(&PostParams::default(), &pod).await.map_err(|error| {
            if order.shaped && is_pod_security(&error) {
                Error::NoRoot(refusal(&error))
            } else {
                failed(index, refusal(&error))
            }
        })
    };
    see_through((0..order.hosts.len()).map(create), AT_ONCE).await?;

    let pods = wait_until_running(cluster, order, run).await?;
    let attach =
        async |(index, pod)| attach(cluster, pod).await.map_err(|cause| failed(index, cause));
    see_through(pods.into_iter().enumerate().map(attach), AT_ONCE).await
}

async fn wait_until_running(
    cluster: &Cluster,
    order: &Order,
    run: &str,
) -> Result<Vec<Pod>, Error> {
    let deadline = Instant::now() + order.cluster.patience;
    loop {
        // Listing a large run is a load of its own.
        sleep(LOOK_EVERY * (1 + order.hosts.len() as u32 / 16)).await;
        let listed = leftovers::list(cluster, &format!("{RUN}={run}")).await?;
        let mut by_name: BTreeMap<String, Pod> =
            listed.into_iter().map(|pod| (pod.name_any(), pod)).collect();
        let (mut running, mut pending) = (Vec::new(), Vec::new());
        for (index, host) in order.hosts.iter().enumerate() {
            let name = manifest::name(run, index);
            let failed =
                |cause| Error::Start { host: host.clone(), cause: format!("pod {name}: {cause}") };
            let pod = by_name.remove(&name).ok_or_else(|| failed("it was deleted".to_owned()))?;
            status::doom(&pod).map_or(Ok(()), |doom| Err(failed(doom)))?;
            if status::address(&pod).is_some() {
                running.push(pod);
            } else {
                pending.push((host, pod));
            }
        }
        // One that has no node is the likeliest to hold the run up.
        let Some((host, pod)) =
            pending.into_iter().min_by_key(|(_, pod)| status::obstacle(pod).is_none())
        else {
            return Ok(running);
        };
        if Instant::now() > deadline {
            let patience = paddlebench_scenario::units::show_time(order.cluster.patience);
            let why = obstacle(cluster, &pod).await;
            let cause = format!(
                "pod {}: still pending after `--pod-timeout` ({patience}): {why}",
                pod.name_any()
            );
            return Err(Error::Start { host: host.clone(), cause });
        }
    }
}

/// Once a pod has a node, only its events say what holds it up.
async fn obstacle(cluster: &Cluster, pod: &Pod) -> String {
    let about = ListParams::default().fields(&format!("involvedObject.name={}", pod.name_any()));
    let mut events = cluster.events.list(&about).await.map(|list| list.items).unwrap_or_default();
    events.sort_by_key(|event| event.type_.as_deref() == Some("Warning"));
    let of_event = || events.last().and_then(|event| status::words(&event.reason, &event.message));
    status::obstacle(pod).or_else(of_event).unwrap_or("the cluster does not say why".to_owned())
}

async fn attach(cluster: &Cluster, pod: Pod) -> Result<Attached, String> {
    let (name, pods) = (pod.name_any(), cluster.pods.clone());
    let streams = AttachParams::default().container(manifest::CONTAINER).stdin(true).stderr(false);
    let streams = streams.max_stdin_buf_size(PIPE).max_stdout_buf_size(PIPE);
    let mut process = pods
        .attach(&name, &streams)
        .await
        .map_err(|error| format!("cannot attach to {name}: {}", refusal(&error)))?;
    let (mut stdin, stdout) =
        process.stdin().zip(process.stdout()).ok_or("its streams are missing")?;
    // What it said before anyone listened would be lost, so it waits for this.
    stdin.write_all(b"\n").await.map_err(|error| error.to_string())?;
    let ending = Box::pin(async move {
        let _process = process;
        loop {
            let doom = pods
                .get_opt(&name)
                .await
                .map(|pod| pod.map_or(Some("it was deleted".to_owned()), |pod| status::doom(&pod)));
            match doom {
                Ok(None) => sleep(LOOK_EVERY).await,
                Ok(Some(doom)) => return format!("pod {name}: {doom}"),
                Err(error) => return format!("pod {name}: {}", refusal(&error)),
            }
        }
    });
    let (address, node) = (
        status::address(&pod).ok_or("it is not running")??,
        pod.spec.and_then(|spec| spec.node_name),
    );
    Ok(Attached { address, node, stdout: Box::new(stdout), stdin: Box::new(stdin), ending })
}
