//! One role on one host, in one trial.

use std::ops::RangeInclusive;
use std::time::Duration;

use paddlebench_control::{Job, Request, Start, ToProgram};
use paddlebench_lab::Error;
use paddlebench_netcode::{HostId, Time};
use paddlebench_scenario::{Program, RunMode, Trial};

use super::environment::Roles;
use super::hang::Activity;
use crate::hosts::Hosts;
use crate::testbed::Testbed;

/// The size of a program's pipe for reports, and about that of them all. Pipes count against a quota of
/// 64 MiB that all an ordinary user's programs share.
const REPORT_PIPE: RangeInclusive<usize> = 64 << 10..=1 << 20;
const ALL_REPORT_PIPES: usize = 12 << 20;

pub(super) struct Instance<'a> {
    pub(super) host: HostId,
    pub(super) program: &'a Program,
    /// Its job's number, which is also its group for faults.
    pub(super) number: u32,
    pub(super) job: Job,
    /// How much later than its role's first host it starts.
    pub(super) delay: Duration,
    pub(super) state: State,
    /// For a plain program. The recorder knows of the others.
    pub(super) is_ready: bool,
    /// How the command of its `ready` last failed.
    pub(super) probe_error: Option<String>,
    /// When its process first started, and when it exited by itself.
    pub(super) started: Option<Time>,
    pub(super) exited: Option<Time>,
    pub(super) restarts: usize,
    /// The bytes of its output that its agent does not know to be handled yet.
    pub(super) unacknowledged: usize,
    pub(super) activity: Activity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    NotLaunched,
    Launched,
    /// By a scheduled fault.
    Killed,
    Ended,
}

impl<'a> Instance<'a> {
    /// Uploads each program's files, and starts none.
    pub(super) async fn prepare_all(
        testbed: &mut Testbed,
        trial: &'a Trial<'a>,
    ) -> Result<Vec<Self>, Error> {
        let scenario = trial.scenario;
        let programs = trial.point.instances(&scenario.hosts);
        let mut roles = Roles::new();
        for (host, program) in &programs {
            roles.entry(*host).or_default().extend(program.role.as_deref());
        }
        let (mut instances, shared) =
            (Vec::new(), testbed.shared_environment(scenario, trial.tick_rate(), &roles));
        let report_bytes = (ALL_REPORT_PIPES / programs.len().max(1))
            .clamp(*REPORT_PIPE.start(), *REPORT_PIPE.end());
        for &(host, program) in &programs {
            let alike = Vec::from_iter(
                programs.iter().filter(|(_, it)| it.role == program.role).map(|it| it.0),
            );
            let joining = program.join.mul_f64(
                alike.partition_point(|it| *it < host) as f64 / (alike.len() - 1).max(1) as f64,
            );
            // Bots that keep their own time would otherwise all tick at once.
            let delay = joining + program.count.map_or(Duration::ZERO, |_| trial.phase(host));
            let uploads = scenario.uploads(host, Some(program));
            let work_folder = testbed.work_folder(host, uploads, scenario.directory()).await?;
            let ours = testbed.environment(
                &shared,
                scenario,
                &roles,
                host,
                program.role.as_deref(),
                trial.seed().0 >> 33,
            );
            let job = testbed.job(scenario, trial.point, (host, program), &ours);
            testbed.launched += 1;
            instances.push(Self {
                host,
                program,
                number: testbed.launched,
                delay,
                job: Job {
                    report_bytes: Some(report_bytes),
                    start: if delay.is_zero() { Start::Now } else { Start::After(delay) },
                    folder: work_folder,
                    is_measured: true,
                    group: testbed.launched,

                    is_line_buffered: matches!(program.mode, RunMode::Service(_))
                        && program.extract.len() > job.summaries.len(),
                    ..job
                },
                state: State::NotLaunched,
                is_ready: false,
                probe_error: None,
                started: None,
                exited: None,
                restarts: 0,
                unacknowledged: 0,
                activity: Activity::default(),
            });
        }
        Ok(instances)
    }

    pub(super) fn role(&self) -> Option<&'a str> {
        self.program.role.as_deref()
    }

    pub(super) fn runs_until_exit(&self) -> bool {
        self.program.mode == RunMode::UntilExit
    }

    pub(super) fn makes_calls(&self) -> bool {
        matches!(self.program.mode, RunMode::Calls { .. })
    }

    pub(super) fn launch(&mut self, hosts: &mut (dyn Hosts + 'static)) {
        self.state = State::Launched;
        self.tell(hosts, ToProgram::Start(Box::new(self.job.clone())));
    }

    /// Each acknowledgement wakes two of the agent's threads, so they are saved up.
    pub(super) fn acknowledge(&mut self, hosts: &mut (dyn Hosts + 'static), bytes: usize) {
        self.unacknowledged += bytes;
        if self.unacknowledged >= paddlebench_control::FLOW_WINDOW / 8 {
            let bytes = std::mem::take(&mut self.unacknowledged);
            self.tell(hosts, ToProgram::Taken(bytes));
        }
    }

    pub(super) fn tell(&self, hosts: &mut (dyn Hosts + 'static), message: ToProgram) {
        hosts.tell(self.host, Request::Program(self.number, message));
    }
}
