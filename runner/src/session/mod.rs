//! A shaped network that stays up outside any trial, and runs programs on request.

mod events;
mod links;
mod recording;
mod services;

pub use self::links::LinkReading;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddlebench_control::{Ending, FromProgram, Job, Reply, Request, TerminalSize, ToProgram};
use paddlebench_lab::{HostLocation, TunnelChannel};
use paddlebench_model::{Link, RunAddresses};
use paddlebench_netcode::{HostId, Layout, Seed, Time};
use paddlebench_results::{InvalidReason, LinkRecord};
use paddlebench_scenario::{Network, Scenario, check_link};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use self::recording::Recording;
use crate::error::Error;
use crate::programs::environment::Roles;
use crate::runner::Runner;
use crate::shaped_network::{Coverage, ShapedNetwork};
use crate::target::RunTarget;
use crate::testbed::Testbed;

/// A lab's programs have no roles, so a fault acts on all of a host's.
const GROUP: u32 = 0;

/// Where and with what environment a program was asked for.
#[derive(Serialize, Deserialize)]
pub struct Caller {
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Caller {
    /// This process, as it is now.
    pub fn here() -> std::io::Result<Self> {
        Ok(Self { folder: std::env::current_dir()?, env: std::env::vars_os().collect() })
    }
}

/// The hosts of a scenario, on one of its networks.
pub struct LabSession<'a> {
    testbed: &'a mut Testbed,
    target: &'a RunTarget,
    scenario: &'a Scenario,
    /// With every event that has been applied so far.
    network: Network,
    /// When the lab opened or last switched its network, on each host's clock. The schedule counts from then.
    opened: BTreeMap<HostId, Time>,
    recording: Option<Recording>,
    roles: Roles<'a>,
    shaped: ShapedNetwork,
    /// The host of each running program, by the program's number.
    programs: BTreeMap<u32, HostId>,
}

impl<'a> LabSession<'a> {
    /// Creates the hosts, uploads the scenario's files and shapes all traffic between the hosts.
    /// With `out`, it checks the links as a trial does, and measures the packets into that folder.
    pub async fn open(
        runner: &'a mut Runner,
        scenario: &'a Scenario,
        network: &Network,
        out: Option<&Path>,
    ) -> Result<Self, Error> {
        runner.select_hosts(scenario, None).await?;
        runner.testbed(scenario, network).await?;
        let (target, testbed) = (&runner.target, runner.testbed.as_mut().expect("it was opened"));
        for host in scenario.hosts.ids() {
            testbed.work_folder(host, scenario.uploads(host, None), scenario.directory()).await?;
        }
        let (roles, network) =
            (scenario.hosts.ids().map(|host| (host, Vec::new())).collect(), network.clone());
        let coverage = if target.requirements.links_may_change {
            Coverage::EveryPair
        } else {
            Coverage::AllTraffic
        };
        let shaped = plan(scenario, &network, coverage);
        let (opened, recording, programs) = Default::default();
        let mut session =
            Self { testbed, target, scenario, network, opened, recording, roles, shaped, programs };
        if out.is_some() {
            let edges = Layout::mesh(scenario.hosts.ids().collect()).edges;
            session.shaped.probe_unshaped(session.testbed, &edges).await?;
        }
        let links = session.shape().await?;
        session.start_services().await?;
        session.opened = session.read_clocks().await?;
        session.send_faults(Duration::ZERO).await?;
        if let Some(out) = out {
            session.start_recording(out, links).await?;
        }
        Ok(session)
    }

    async fn shape(&mut self) -> Result<Vec<LinkRecord>, Error> {
        let Self { shaped, testbed, .. } = self;
        shaped.install(testbed).await?;
        let links = shaped.verify(testbed, &self.scenario.validity).await?;
        shaped.open_gateways(testbed).await?;
        shaped.go_live(testbed).await?;
        shaped.hold(testbed).await?;
        Ok(links)
    }

    /// Names the back end and the shaper.
    pub fn describe(&self) -> String {
        format!(
            "back end {}, shaper {}",
            self.testbed.backend,
            self.testbed.shaper_names(self.shaped.shaping_hosts())
        )
    }

    /// Whether the hosts see this machine's files and programs.
    pub fn is_on_this_machine(&self) -> bool {
        self.testbed.reach == HostLocation::ThisMachine
    }

    /// The hosts' addresses.
    pub fn addresses(&self) -> &RunAddresses {
        &self.testbed.addresses
    }

    /// The `PADDLEBENCH_*` variables that describe the lab as a whole.
    pub fn environment(&self) -> BTreeMap<String, String> {
        self.testbed.shared_environment(self.scenario, self.scenario.tick_rate, &self.roles)
    }

    /// The way into the lab through this host. There is only one.
    pub fn take_tunnel_channel(&mut self, host: HostId) -> Option<TunnelChannel> {
        self.testbed.hosts.take_tunnel_channel(host)
    }

    /// Starts a program and returns its number. A host that sees this machine's files starts it in the
    /// caller's folder, unless the scenario uploads files, and with the caller's environment. `terminal` is
    /// a size and a value for `TERM`.
    pub async fn launch(
        &mut self,
        host: HostId,
        command: Vec<OsString>,
        caller: Caller,
        terminal: Option<(TerminalSize, String)>,
    ) -> Result<u32, Error> {
        let base_env = self.is_on_this_machine().then_some(caller.env);
        let shared = self.environment();
        let Self { testbed, scenario, .. } = self;
        let folder =
            testbed.work_folder(host, scenario.uploads(host, None), &caller.folder).await?;
        let mut env = Vec::from_iter(testbed.environment(
            &shared,
            scenario,
            &self.roles,
            host,
            None,
            scenario.seed,
        ));
        let (terminal, kind) = terminal.unzip();
        env.extend(kind.map(|kind| ("TERM".to_owned(), kind)));
        testbed.launched += 1;
        let number = testbed.launched;
        self.programs.insert(number, host);
        let job = Job { command, base_env, env, folder, group: GROUP, terminal, ..Job::default() };
        testbed.hosts.tell(host, Request::Program(number, ToProgram::Start(Box::new(job))));
        Ok(number)
    }

    /// Whether a program on this host can be given a terminal.
    pub async fn has_terminals(&mut self, host: HostId) -> Result<bool, Error> {
        match self.testbed.hosts.ask_one(host, Request::CheckTerminal).await {
            Ok(_) => Ok(true),
            Err(paddlebench_lab::Error::Refused { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Does nothing if the program has ended.
    pub fn send(&mut self, program: u32, message: ToProgram) {
        if let Some(&host) = self.programs.get(&program) {
            self.testbed.hosts.tell(host, Request::Program(program, message));
        }
    }

    /// Waits for the next message from any program. It is safe to cancel.
    pub async fn receive(&mut self) -> Result<(u32, FromProgram), Error> {
        loop {
            let (host, record) = self.testbed.hosts.next_record().await?;
            let (program, message) = match (record, &mut self.recording) {
                (Reply::Program(program, FromProgram::Killed { is_restarting: false }), _) => {
                    (program, FromProgram::Ended(Ending::Signal(Signal::KILL.as_raw())))
                }
                (Reply::Program(program, message), _) => (program, message),
                (record, Some(recording)) => {
                    recording
                        .records
                        .add(host, record)
                        .map_err(Error::storing_in(recording.folder()))?;
                    continue;
                }
                (_, None) => continue,
            };
            match &message {
                FromProgram::Ended(_) => _ = self.programs.remove(&program),
                // Nobody reads a program that was restarted after its end was reported.
                FromProgram::Output(chunks) if !self.programs.contains_key(&program) => {
                    let taken = ToProgram::Taken(chunks.iter().map(|it| it.bytes.len()).sum());
                    self.testbed.hosts.tell(host, Request::Program(program, taken));
                }
                _ => {}
            }
            return Ok((program, message));
        }
    }

    /// Replaces the path from one host to another. The lab must have been opened with
    /// `links_may_change`.
    pub async fn set_link(&mut self, from: HostId, to: HostId, link: Link) -> Result<(), Error> {
        check_link(&link)?;
        self.shaped.set_path(self.testbed, from, to, link).await
    }

    /// Reads the shapers back, and returns each way in which they did not do as configured. A lab that
    /// is being recorded is stored, and its programs are ended.
    pub async fn finish(&mut self) -> Result<Vec<InvalidReason>, Error> {
        let (counters, faults) = self.shaped.finish(self.testbed, &self.scenario.validity).await;
        match self.recording.take() {
            Some(recording) => self.store(recording, counters, faults).await,
            None => Ok(faults),
        }
    }
}

fn plan(scenario: &Scenario, network: &Network, coverage: Coverage) -> ShapedNetwork {
    let layout = Layout::mesh(scenario.hosts.ids().collect());
    ShapedNetwork::new(network.spec(&scenario.hosts), layout, Seed(scenario.seed), coverage)
}
