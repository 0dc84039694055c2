//! Builds or pulls the images of a project's services, and finds what each would run. Built images get
//! tags of our own, so the user's are never touched.

use std::process::Stdio;
use std::time::Duration;

use bollard::Docker;
use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};
use paddlebench_orphans::owner;
use paddlebench_scenario::{Project, Service};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::daemon;
use crate::backend::BuiltImages;
use crate::reaper::{BUILT_JOB, CommandGuard, Reaper, new_run_id};
use crate::{Error, StartOptions};

/// A tag's own part is its owner, a random name for the build, and a number.
const REPOSITORY: &str = "paddlebench-built";
/// Marks a build's processes.
const BUILD_VARIABLE: &str = "PADDLEBENCH_BUILD";
const SHOWN_LINES: usize = 30;
/// Containers that are removing themselves hold on to their image for a moment.
const REMOVE_ATTEMPTS: u32 = 40;
const REMOVE_RETRY_DELAY: Duration = Duration::from_millis(250);

pub(super) async fn prepare(
    project: &mut Project,
    options: &StartOptions,
) -> Result<Option<BuiltImages>, Error> {
    let (docker, address) = daemon::connect_with_address().await?;
    let prefix = format!("{REPOSITORY}:{}-{}", owner::this_process(), new_run_id()?);
    let mut built = None;
    if let Some((command, input)) =
        project.plan_build(&prefix).map_err(|it| Error::Usage(it.to_string()))?
    {
        (options.progress)("Building the project's images.");
        built = Some(BuiltImages { _reaper: Reaper::spawn(BUILT_JOB, &prefix)? });
        let mut command = Command::from(command);
        command
            .env("DOCKER_HOST", address)
            .env_remove("DOCKER_CONTEXT")
            .env_remove("DOCKER_TLS_VERIFY")
            .env_remove("DOCKER_TLS");
        if daemon::is_podman(&docker).await {
            command.env("DOCKER_BUILDKIT", "0").env("COMPOSE_DOCKER_CLI_BUILD", "0");
        }
        if let Err(mut output) = build(command, &input, &prefix).await? {
            for secret in project.services.values().take(1).flat_map(|it| &it.secrets) {
                output = output.replace(secret, Service::HIDDEN);
            }
            let lines = Vec::from_iter(output.lines());
            return Err(Error::Environment(format!(
                "Compose could not build the images:\n{}",
                lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
            )));
        }
    }
    for service in project.services.values_mut() {
        super::pull_if_missing(&docker, &service.image).await?;
        fill_in(&docker, service).await?;
    }
    Ok(built)
}

/// The inner error is what a failed build printed.
async fn build(mut command: Command, input: &str, name: &str) -> Result<Result<(), String>, Error> {
    let failed = || Error::cannot("run Compose");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.env(BUILD_VARIABLE, name).kill_on_drop(true).spawn().map_err(failed())?;
    let guard = CommandGuard::new(child.id().unwrap_or_default(), BUILD_VARIABLE, name)?;
    // If it does not read this, its own message says why.
    let _ = child.stdin.take().expect("it was piped").write_all(input.as_bytes()).await;
    let output = child.wait_with_output().await.map_err(failed())?;
    guard.dismiss().await;
    Ok(output.status.success().then_some(()).ok_or_else(|| {
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }))
}

/// Takes from the image all that the service leaves open, as Docker would.
async fn fill_in(docker: &Docker, service: &mut Service) -> Result<(), Error> {
    let image = docker
        .inspect_image(&service.image)
        .await
        .map_err(Error::cannot(&format!("inspect the image {}", service.image)))?;
    let config = image.config.unwrap_or_default();
    if service.entrypoint.is_none() {
        (service.entrypoint, service.command) =
            (config.entrypoint, service.command.take().filter(|it| !it.is_empty()).or(config.cmd));
    }
    let health = config.healthcheck.unwrap_or_default();
    service.health_check = service.health_check.take().or(health.test);
    service.health_interval = service
        .health_interval
        .or(health.interval.filter(|it| *it > 0).map(|it| Duration::from_nanos(it as u64)));
    let folder = [service.container["WorkingDir"].as_str(), config.working_dir.as_deref()]
        .into_iter()
        .flatten()
        .find(|it| !it.is_empty());
    service.container["WorkingDir"] = folder.unwrap_or("/").to_owned().into();
    service.image = image.id.unwrap_or_default();
    Ok(())
}

/// The reaper's job.
pub(crate) async fn remove_built(prefix: &str) -> Result<(), Error> {
    let docker = daemon::connect().await?;
    for _ in 0..REMOVE_ATTEMPTS {
        if remove_tags(&docker, |tag| format!("{REPOSITORY}:{tag}").starts_with(prefix))
            .await?
            .is_empty()
        {
            return Ok(());
        }
        tokio::time::sleep(REMOVE_RETRY_DELAY).await;
    }
    Err(Error::cannot("remove the images that were built")("they are still in use"))
}

/// Removes the images of dead runs, and returns their tags.
pub(super) async fn remove_leftovers(docker: &Docker) -> Result<Vec<String>, Error> {
    remove_tags(docker, |tag| tag.rsplitn(3, '-').last().and_then(owner::is_alive) == Some(false))
        .await
}

/// Tries once, and returns the tags that it found.
async fn remove_tags(
    docker: &Docker,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Vec<String>, Error> {
    let filters = Some([("reference".to_owned(), vec![REPOSITORY.to_owned()])].into());
    let images =
        docker.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
    let tags = images
        .map_err(Error::cannot("list Docker's images"))?
        .into_iter()
        .flat_map(|it| it.repo_tags);
    let tags = Vec::from_iter(tags.filter(|it| {
        it.split_once(&format!("{REPOSITORY}:")).is_some_and(|(_, own)| is_chosen(own))
    }));
    for tag in &tags {
        let _ = docker.remove_image(tag, None::<RemoveImageOptions>, None).await;
    }
    Ok(tags)
}
