use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use paddlebench_results::network_in_words;
use paddlebench_scenario::{Network, Scenario};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::signal::unix::SignalKind;

use super::network_args::NetworkArgs;
use super::site_args::SiteArgs;
use crate::exit::Exit;
use crate::runner::{Bench, Held, Interruption, Needs, not_started};
use crate::terminal;

/// For the command, once the lab has to go.
const TO_EXIT: Duration = Duration::from_secs(3);

/// Hold a shaped network while a command runs; inside, `exec` runs programs on its hosts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench lab mine.yaml --network wan
  paddlebench lab mine.yaml --network wan -- sh -c 'paddlebench exec h1 -- ping -c 5 $PADDLEBENCH_ADDR_h2'

The exit code is the command's.")]
pub(crate) struct Lab {
    #[command(flatten)]
    network: NetworkArgs,
    /// It runs on this machine [default: your shell]
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    site: SiteArgs,
}

impl Lab {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let mut interruption = Interruption::listen(&[SignalKind::hangup(), SignalKind::quit()])?;
        let (scenario, network) = self.network.load()?;
        let (needs, no_sim) =
            (Needs::of_lab(&scenario, &network), "programs cannot run in virtual time");
        let mut bench = self.site.real_bench(&scenario, needs, no_sim).await?;
        let outcome = self.hold(&mut bench, (&scenario, &network), &mut interruption).await;
        bench.close().await;
        outcome
    }

    async fn hold(
        &self,
        bench: &mut Bench,
        (scenario, network): (&Scenario, &Network),
        interruption: &mut Interruption,
    ) -> anyhow::Result<Exit> {
        let Some(held) = interruption.unless(Held::open(bench, scenario, network)).await else {
            return Ok(Exit::Interrupted);
        };
        let mut held = held?;
        let (hosts, links) = (scenario.hosts.count(), network_in_words(network));
        terminal::note(&format!(
            "Lab of {hosts} hosts on {} ({links}); {}",
            network.name,
            held.describe()
        ));
        let shell = [std::env::var_os("SHELL").unwrap_or("sh".into())];
        if self.command.is_empty() {
            let example = scenario.hosts.all()[0].name.escape_debug();
            terminal::note(&format!(
                "Try `paddlebench exec {example} -- ip address`. `exit` ends the lab."
            ));
        }
        let words = if self.command.is_empty() { &shell[..] } else { &self.command };
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(held.environment()).env("PATH", path_with_this_program()?);
        let mut child = match command.kill_on_drop(true).spawn() {
            Ok(child) => child,
            Err(error) => {
                terminal::error(&anyhow::anyhow!(not_started(
                    &words[0].to_string_lossy(),
                    false,
                    &error.to_string()
                )));
                return Ok(Exit::of_failed_start(error.kind() == io::ErrorKind::NotFound));
            }
        };
        let status = tokio::select! {
            status = attend(&mut child, interruption) => status.context("cannot wait for the command")?,
            error = held.serve() => {
                signal(&child, Signal::HUP);
                let _ = tokio::time::timeout(TO_EXIT, child.wait()).await;
                return Err(error);
            }
        };
        held.audit().await.iter().for_each(|warning| terminal::warn(warning));
        Ok(status
            .code()
            .map_or(Exit::of_signal(status.signal().unwrap_or(0)), |code| Exit::Theirs(code as u8)))
    }
}

/// Signals are passed on. An interactive shell ignores SIGTERM, so it is then hung up on.
async fn attend(child: &mut Child, interruption: &mut Interruption) -> io::Result<ExitStatus> {
    let mut is_ending = false;
    loop {
        tokio::select! {
            status = child.wait() => return status,
            () = tokio::time::sleep(TO_EXIT), if is_ending => signal(child, Signal::HUP),
            caught = interruption.next() => {
                is_ending |= caught == Signal::TERM;
                // What is typed reaches the whole foreground by itself.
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

/// So that `paddlebench exec` is found even where nothing is installed.
fn path_with_this_program() -> anyhow::Result<OsString> {
    let (path, own) =
        (std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()), std::env::current_exe()?);
    let folders = std::env::split_paths(&path).chain(own.parent().map(Into::into));
    Ok(std::env::join_paths(folders).unwrap_or(path))
}
