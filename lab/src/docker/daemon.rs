//! Connecting to Docker's API, which Podman serves too.

use std::error::Error as StdError;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, Docker};
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};
use tokio::process::Command;

use super::endpoint::Endpoint;
use crate::agent_log::read_stderr;
use crate::error::{Error, with_causes};

const REQUEST_SECONDS: u64 = 120;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long Podman's service outlives its last connection, if it is not stopped sooner.
const SERVICE_IDLE_SECONDS: &str = "15";
const SERVICE_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Connects to the user's daemon.
pub(super) async fn connect() -> Result<Docker, Error> {
    connect_to_first(Endpoint::candidates().await?).await
}

/// The same, with a `DOCKER_HOST` by which another program reaches it.
pub(super) async fn connect_with_address() -> Result<(Docker, String), Error> {
    open_first(Endpoint::candidates().await?).await
}

pub(super) async fn is_podman(docker: &Docker) -> bool {
    let components = docker.version().await.ok().and_then(|it| it.components);
    components.into_iter().flatten().any(|it| it.name.contains("Podman"))
}

/// Connects to the first of these that answers.
pub(super) async fn connect_to_first(endpoints: Vec<Endpoint>) -> Result<Docker, Error> {
    open_first(endpoints).await.map(|(docker, _)| docker)
}

async fn open_first(mut endpoints: Vec<Endpoint>) -> Result<(Docker, String), Error> {
    if endpoints.is_empty() {
        endpoints.push(Endpoint::default());
    }
    let mut failures = Vec::new();
    for endpoint in endpoints {
        tracing::debug!(%endpoint, "connecting to Docker");
        let cause = match tokio::time::timeout(RESPONSE_TIMEOUT, open(&endpoint)).await {
            Ok(Ok(docker)) => return Ok(docker),
            Ok(Err(error)) => with_causes(&*error),
            Err(_) => format!("no answer in {} s", RESPONSE_TIMEOUT.as_secs()),
        };
        failures.push(format!("{endpoint}: {cause}"));
    }
    Err(Error::Environment(format!(
        "no Docker daemon answers at {}. Start Docker or Podman, or join the `docker` group",
        failures.join("; nor at ")
    )))
}

async fn open(endpoint: &Endpoint) -> Result<(Docker, String), Box<dyn StdError>> {
    let address = match endpoint {
        Endpoint::Socket(_) | Endpoint::PlainTcp(_) => endpoint.to_string(),
        Endpoint::Relayed { command, .. } => format!("unix://{}", relay(command)?),
        Endpoint::PodmanOnDemand => {
            format!("unix://{}", start_podman_service(Command::new("podman")).await?)
        }
    };
    let docker = match address.strip_prefix("unix://") {
        Some(path) => Docker::connect_with_unix(path, REQUEST_SECONDS, API_DEFAULT_VERSION),
        None => Docker::connect_with_http(&address, REQUEST_SECONDS, API_DEFAULT_VERSION),
    };
    Ok((docker?.negotiate_version().await?, address))
}

/// A folder that only this user can enter, and the path for a socket in it.
fn private_socket() -> std::io::Result<(TempDir, String)> {
    let folder =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let path = folder.path().join("api.sock").to_string_lossy().into_owned();
    Ok((folder, path))
}

/// Starts Podman's API for this process alone, and returns its socket.
async fn start_podman_service(mut command: Command) -> Result<String, Box<dyn StdError>> {
    let (folder, path) = private_socket()?;
    command.args(["system", "service", "--time", SERVICE_IDLE_SECONDS, &format!("unix://{path}")]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut service = command.process_group(0).spawn()?;
    let stderr = service.stderr.take().expect("it was piped");
    let stderr = tokio::spawn(read_stderr("podman".to_owned(), stderr));
    // The socket appears before the service listens. An open connection then keeps the service up for
    // as long as this process lives.
    let keep_alive = loop {
        if let Ok(connection) = UnixStream::connect(&path).await {
            break connection;
        }
        if service.try_wait()?.is_some() {
            return Err(stderr.await?.into());
        }
        tokio::time::sleep(SERVICE_POLL_INTERVAL).await;
    };
    tokio::spawn(async move {
        let _held = (folder, keep_alive);
        service.wait().await
    });
    Ok(path)
}

/// Returns the path of a socket whose connections go through `program system dial-stdio`.
fn relay(program: &'static str) -> std::io::Result<String> {
    let (folder, path) = private_socket()?;
    let listener = UnixListener::bind(&path)?;
    tokio::spawn(async move {
        let _folder = folder;
        while let Ok((mut client, _)) = listener.accept().await {
            let mut command = Command::new(program);
            command.args(["system", "dial-stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let Ok(mut child) = command.process_group(0).kill_on_drop(true).spawn() else {
                continue;
            };
            tokio::spawn(async move {
                let (mut input, mut output) = child.stdin.take().zip(child.stdout.take())?;
                let (mut from_client, mut to_client) = client.split();
                let upward = async move { tokio::io::copy(&mut from_client, &mut input).await };
                let downward = async {
                    tokio::io::copy(&mut output, &mut to_client).await?;
                    tokio::io::AsyncWriteExt::shutdown(&mut to_client).await
                };
                tokio::try_join!(upward, downward).ok()?;
                child.wait().await.ok()
            });
        }
    });
    Ok(path)
}

#[tokio::test]
async fn a_socket_that_refuses_connections_is_waited_for_while_its_service_lives() {
    let mut podman = Command::new("sh");
    podman.args(["-c", r#"touch "${4#unix://}"; sleep 0.2; echo gave up >&2"#]);
    let error = start_podman_service(podman).await.unwrap_err().to_string();
    assert!(error.contains("gave up"), "{error}");
}
