//! The `docker` back end: a container per host, on an internal network of the run's own.

mod container;
mod daemon;
mod endpoint;
mod leftovers;
pub(crate) mod service_images;
mod services;
pub(crate) mod tags;

use bollard::Docker;
use bollard::models::{Ipam, IpamConfig, NetworkCreateRequest, SystemInfo};
use bollard::query_parameters::{CreateImageOptions, ImportImageOptions};
use futures_util::TryStreamExt;

use self::container::Template;
use self::endpoint::Endpoint;
use crate::backend::{Backend, HostLocation};
use crate::bundle::Bundle;
use crate::error::Error;
use crate::image;
use crate::provisioned::ProvisionedHosts;
use crate::reaper::{Reaper, new_run_id, run_all};
use crate::spec::LabSpec;
use crate::start_options::StartOptions;

pub(crate) static BACKEND: Backend = Backend {
    name: "docker",
    reach: HostLocation::OneDaemon,
    has_images: true,
    is_auto_candidate: || Box::pin(answers_locally()),
    start: |spec, options| Box::pin(start(spec, options)),
    image_id: |name| {
        Box::pin(async {
            Ok(tags::inspect(&daemon::connect().await?, name).await?.map(|it| it.id))
        })
    },
    prepare_services: Some(|project, options| Box::pin(service_images::prepare(project, options))),
    remove_leftovers: |_| Box::pin(remove_leftovers()),
    remove_run: |run| Box::pin(leftovers::remove_run(run)),
    ..Backend::DEFAULTS
};

const CONCURRENCY: usize = 8;

async fn answers_locally() -> Result<bool, Error> {
    let mut endpoints = Endpoint::candidates().await?;
    endpoints.retain(Endpoint::is_local);
    if endpoints.is_empty() {
        return Ok(false);
    }
    daemon::connect_to_first(endpoints).await.map(|_| true)
}

/// Where no daemon answers, no run can have left anything.
async fn remove_leftovers() -> Result<Vec<String>, Error> {
    match daemon::connect_to_first(Endpoint::candidates().await?).await {
        Ok(docker) => leftovers::remove_leftovers(&docker).await,
        Err(_) => Ok(Vec::new()),
    }
}

async fn start(spec: &LabSpec, options: &StartOptions) -> Result<ProvisionedHosts, Error> {
    let docker = daemon::connect().await?;
    leftovers::remove_leftovers(&docker).await?;
    let info = docker.info().await.map_err(Error::cannot("ask Docker about its machine"))?;
    let machine = info.architecture.as_deref().unwrap_or(std::env::consts::ARCH);
    let bundle = Bundle::for_machine(machine, spec, options).await?;
    bundle.check_arch(machine).map_err(Error::cannot("run the agent on Docker's machine"))?;
    let image = provide_image(&docker, &bundle).await?;
    for image in std::collections::BTreeSet::from_iter(spec.images.values()) {
        pull_if_missing(&docker, image).await?;
    }
    let layer = (!spec.images.is_empty() || !spec.services.is_empty())
        .then(|| image::layer(&bundle))
        .transpose();
    let layer = layer.map_err(Error::cannot("pack the agent"))?.unwrap_or_default().into();

    let run = new_run_id()?;
    let reaper = Reaper::spawn(BACKEND.name, &run)?;
    let (network, labels) = (format!("paddlebench-{run}"), leftovers::labels(&run));
    let template = Template {
        docker: &docker,
        image,
        network,
        labels,
        spec,
        entrypoint: image::entrypoint(&bundle),
        layer,
        is_snap: is_snap(&info),
    };
    // A run's id is random, as the global id of a unique local prefix should be (RFC 4193).
    let subnet = options.ip.has_v6().then(|| format!("fd70:{}:{}::/64", &run[..4], &run[4..8]));
    reaper.guard(create_hosts(&template, &spec.hosts, subnet)).await
}

/// The snap reports the system that it was built on, whatever the machine runs.
fn is_snap(info: &SystemInfo) -> bool {
    info.docker_root_dir.as_ref().is_some_and(|folder| folder.starts_with("/var/snap/"))
        || info.operating_system.as_ref().is_some_and(|name| name.starts_with("Ubuntu Core"))
}

async fn create_hosts(
    template: &Template<'_>,
    hosts: &[String],
    ipv6_subnet: Option<String>,
) -> Result<Vec<crate::provisioned::AgentProcess>, Error> {
    let action = if ipv6_subnet.is_some() {
        "create a Docker network with IPv6"
    } else {
        "create a Docker network"
    };
    let ipam = |subnet| Ipam {
        config: Some(vec![IpamConfig { subnet: Some(subnet), ..Default::default() }]),
        ..Default::default()
    };
    let network = NetworkCreateRequest {
        name: template.network.clone(),
        internal: Some(true),
        enable_ipv6: ipv6_subnet.is_some().then_some(true),
        ipam: ipv6_subnet.map(ipam),
        labels: Some(template.labels.clone()),
        ..Default::default()
    };
    template.docker.create_network(network).await.map_err(Error::cannot(action))?;
    let copies = if template.spec.services.is_empty() {
        None
    } else {
        Some(template.create_volumes().await?)
    };
    let start = async |(index, host): (usize, &String)| {
        let failed = |error: Box<dyn std::error::Error>| Error::Start {
            host: host.clone(),
            cause: error.to_string(),
        };
        template.start(index, host).await.map_err(failed)
    };
    let (names, agents): (Vec<_>, Vec<_>) =
        run_all(hosts.iter().enumerate().map(start), CONCURRENCY).await?.into_iter().unzip();
    if let Some(place) = copies {
        template
            .start_services(&hosts.iter().map(String::as_str).zip(names).collect(), &place)
            .await?;
    }
    Ok(agents)
}

async fn provide_image(docker: &Docker, bundle: &Bundle) -> Result<String, Error> {
    let tag = image::tag(bundle);
    if docker.inspect_image(&tag).await.is_err() {
        tracing::info!(image = tag, "loading the agent's image into Docker");
        let archive =
            image::archive(bundle, &tag).map_err(Error::cannot("pack the agent's image"))?;
        let loading = docker.import_image(
            ImportImageOptions::default(),
            bollard::body_full(archive.into()),
            None,
        );
        loading.try_collect::<Vec<_>>().await.map_err(Error::cannot("load the agent's image"))?;
    }
    Ok(tag)
}

async fn pull_if_missing(docker: &Docker, image: &str) -> Result<(), Error> {
    if docker.inspect_image(image).await.is_ok() {
        return Ok(());
    }
    // With no tag, every tag would be pulled.
    let wanted = CreateImageOptions {
        from_image: Some(image::with_tag(image.to_owned())),
        ..Default::default()
    };
    tracing::info!(image, "pulling");
    let pulled = docker.create_image(Some(wanted), None, None).try_collect::<Vec<_>>().await;
    pulled.map(drop).map_err(|error| {
        Error::Environment(format!(
            "cannot pull {image}: {error}. If it needs a login, run `docker pull {image}` first"
        ))
    })
}
