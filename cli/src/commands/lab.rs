use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use paddlebench_lab::CommandGuard;
use paddlebench_report::{Verdict, describe_network, overview};
use paddlebench_results::{Folder, Writer};
use paddlebench_runner::{LabSession, Requirements, Runner, describe_start_failure};
use paddlebench_scenario::{Network, Scenario, units};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::SignalKind;

use super::host_args::HostArgs;
use super::interruption::Interruption;
use super::lab_forward::{self, Forward};
use super::lab_socket;
use super::network_args::NetworkArgs;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::lab::server::Server;
use crate::run_folder;

/// How long the command may take to exit once the lab is ending.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// Keep a shaped network up while a command runs; inside it, `exec` runs programs on its hosts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench lab mine.yaml --network wan
  paddlebench lab game.yaml --forward udp:7777=server:7777 --as alice
  paddlebench lab mine.yaml --network wan -- sh -c 'paddlebench exec h1 -- ping -c 5 $PADDLEBENCH_ADDR_h2'

The exit code is the command's, or 4 if that succeeded but packets bypassed the shaper.")]
pub(crate) struct Lab {
    #[command(flatten)]
    network: NetworkArgs,
    /// The command to run on this machine [default: your shell]
    #[arg(last = true)]
    command: Vec<OsString>,
    /// Measure the programs' packets, and store the results in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write each host's packets, as its programs saw them [default --out: results/<name>-lab-<time>]
    #[arg(long)]
    pcap: bool,
    /// Let programs on this machine into the lab through a port, as in udp:7777=server:7777; may be repeated
    #[arg(long, value_parser = Forward::parse, value_name = "PROTOCOL:[ADDRESS:]PORT=HOST:PORT")]
    forward: Vec<Forward>,
    /// The host that those programs are in the lab; it is added if the scenario has none of that name
    #[arg(long = "as", value_parser = units::name, default_value = "desktop", requires = "forward", value_name = "HOST")]
    entry: String,
    #[command(flatten)]
    hosts: HostArgs,
}

impl Lab {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut interruption = Interruption::listen(&[SignalKind::hangup(), SignalKind::quit()])?;
        let (scenario, network) =
            self.network.load((!self.forward.is_empty()).then_some(&self.entry))?;
        let out = self.out.clone().or_else(|| self.pcap.then(|| run_folder::of_lab(&scenario)));
        out.as_deref().map(Writer::check_vacant).transpose()?;
        let mut requirements = Requirements::of_lab(&scenario, &network);
        // An event can change any link. A lab with no shaper gets one at its first event, unless it is
        // measured, since its packets would then take another way.
        requirements.shaping |= out.is_some();
        (requirements.links_may_change, requirements.captures) = (requirements.shaping, self.pcap);
        let no_sim = "programs cannot run in the simulator";
        let mut runner = self.hosts.real_runner(&scenario, requirements, no_sim).await?;
        let outcome = self
            .run_command(&mut runner, &scenario, &network, out.as_deref(), &mut interruption)
            .await;
        runner.close().await;
        outcome
    }

    async fn run_command(
        &self,
        runner: &mut Runner,
        scenario: &Scenario,
        network: &Network,
        out: Option<&Path>,
        interruption: &mut Interruption,
    ) -> anyhow::Result<Exit> {
        let (entry, mut forwards) = (scenario.hosts.find(&self.entry), Vec::new());
        for forward in &self.forward {
            forwards.push(forward.listen(&scenario.hosts, entry.clone()?).await?);
        }
        let Some(session) =
            interruption.run_until_signal(LabSession::open(runner, scenario, network, out)).await
        else {
            return Ok(Exit::Interrupted);
        };
        let mut session = session?;
        let (mut server, connector) = Server::new();
        let socket = lab_socket::listen(connector).await?;
        let (hosts, links) = (scenario.hosts.count(), describe_network(network, &scenario.hosts));
        terminal::note(&format!(
            "Lab of {hosts} hosts on {} ({links}); {}",
            network.label(),
            session.describe()
        ));
        if !forwards.is_empty() {
            let channel =
                session.take_tunnel_channel(entry?).context("these hosts cannot forward ports")?;
            lab_forward::serve(forwards, channel, session.addresses());
        }
        let shell = [std::env::var_os("SHELL").unwrap_or("sh".into())];
        if self.command.is_empty() {
            let example = scenario.hosts.all()[0].name.escape_debug();
            terminal::note(&format!(
                "Try `paddlebench exec {example} -- ip address`. `exit` ends the lab."
            ));
        }
        let words = if self.command.is_empty() { &shell[..] } else { &self.command };
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .envs(session.environment())
            .env(lab_socket::VARIABLE, socket.as_os_str())
            .env("PATH", path_with_this_program()?);
        let mut child = match command.kill_on_drop(true).spawn() {
            Ok(child) => child,
            Err(error) => {
                terminal::error(&anyhow::anyhow!(describe_start_failure(
                    &words[0].to_string_lossy(),
                    false,
                    &error.to_string()
                )));
                return Ok(Exit::of_failed_start(error.kind() == io::ErrorKind::NotFound));
            }
        };
        let guard = child
            .id()
            .map(|pid| CommandGuard::new(pid, lab_socket::VARIABLE, &socket.to_string_lossy()))
            .transpose()?;
        let status = match server
            .serve(
                &mut session,
                &scenario.hosts,
                wait_and_forward_signals(&mut child, interruption),
            )
            .await
        {
            Ok(status) => status.context("cannot wait for the command")?,
            Err(error) => {
                signal(&child, Signal::HUP);
                let _ = tokio::time::timeout(EXIT_TIMEOUT, child.wait()).await;
                return Err(error.into());
            }
        };
        if let Some(guard) = guard {
            guard.dismiss().await;
        }
        let faults = session.finish().await?;
        match out {
            Some(out) => publish(out)?,
            None => faults.iter().for_each(|fault| terminal::warn(&fault.to_string())),
        }
        if let Some(bypass) =
            faults.iter().find(|fault| fault.is_bypass()).filter(|_| status.success())
        {
            terminal::note(&format!(
                "The command succeeded, but not on the network that was asked for: {bypass}."
            ));
            return Ok(Exit::NoVerdict);
        }
        Ok(status.code().map_or(Exit::of_signal(status.signal().unwrap_or(0)), |code| {
            Exit::Program(code as u8)
        }))
    }
}

/// Writes the report. Stdout is the command's, so only stderr says where.
fn publish(path: &Path) -> anyhow::Result<()> {
    let folder = Folder::open(path)?;
    let report = paddlebench_report::publish(&folder, &Verdict::stored_in(&folder)?)?;
    overview::warnings(&folder, &folder.cells()).iter().for_each(|warning| terminal::warn(warning));
    terminal::note(&format!("Results: {}\nReport:  {}", path.display(), report.display()));
    Ok(())
}

/// Waits for the command, and forwards signals to it. An interactive shell ignores SIGTERM, so it
/// then gets SIGHUP.
async fn wait_and_forward_signals(
    child: &mut Child,
    interruption: &mut Interruption,
) -> io::Result<ExitStatus> {
    let mut is_ending = false;
    loop {
        tokio::select! {
            status = child.wait() => return status,
            () = tokio::time::sleep(EXIT_TIMEOUT), if is_ending => signal(child, Signal::HUP),
            caught = interruption.next() => {
                is_ending |= caught == Signal::TERM;
                // Ctrl-C and Ctrl-\ already reach every foreground process.
                if !(terminal::is_foreground() && [Signal::INT, Signal::QUIT].contains(&caught)) {
                    signal(child, caught);
                }
            }
        }
    }
}

fn signal(child: &Child, signal: Signal) {
    let _ =
        child.id().and_then(|pid| Pid::from_raw(pid as i32)).map(|pid| kill_process(pid, signal));
}

/// `PATH` with this program's folder added, so that `paddlebench exec` works even if it is not
/// installed.
fn path_with_this_program() -> anyhow::Result<OsString> {
    let (path, own) =
        (std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()), std::env::current_exe()?);
    let folders = std::env::split_paths(&path).chain(own.parent().map(Into::into));
    Ok(std::env::join_paths(folders).unwrap_or(path))
}
