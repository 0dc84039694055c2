//! Starts a lab's services, as `compose up --wait` would. Their output is dropped once all are up.

use paddlebench_control::{Ending, FromProgram, Job, Request, ToProgram};
use paddlebench_model::HostId;
use paddlebench_scenario::{Program, Ready, RunMode, Service, shorten};

use super::{GROUP, LabSession};
use crate::Error;

struct Starting<'a> {
    host: HostId,
    program: &'a Program,
    /// `None` once it is launched.
    job: Option<Job>,
    number: u32,
    is_probed: bool,
    has_started: bool,
    is_ready: bool,
    last_output: String,
}

impl LabSession<'_> {
    /// Those of the first workload that has any, apart from the load.
    pub(super) async fn start_services(&mut self) -> Result<(), Error> {
        let scenario = self.scenario;
        let Some(point) = scenario.points.iter().find(|it| it.has_services()) else {
            return Ok(());
        };
        let mut all = Vec::new();
        for instance @ (host, program) in point.instances(&scenario.hosts) {
            if program.is_service() && !program.mode.is_timed() {
                let ours = self.testbed.environment(
                    &self.environment(),
                    scenario,
                    &self.roles,
                    host,
                    program.role.as_deref(),
                    scenario.seed,
                );
                let job =
                    Job { group: GROUP, ..self.testbed.job(scenario, point, instance, &ours) };
                self.testbed.launched += 1;
                let (number, is_probed) = (self.testbed.launched, job.ready.is_some());
                all.push(Starting {
                    host,
                    program,
                    job: Some(job),
                    number,
                    is_probed,
                    has_started: false,
                    is_ready: false,
                    last_output: String::new(),
                });
            }
        }
        let mut deadline = tokio::time::Instant::now();
        while let Some(unready) = all.iter().position(|it| !it.is_ready) {
            for index in 0..all.len() {
                let holds = |roles: &[String], is_so: fn(&Starting) -> bool| {
                    all.iter()
                        .filter(|it| roles.iter().any(|role| role == it.program.role_name()))
                        .all(is_so)
                };
                let may_start = holds(&all[index].program.after, |it| it.is_ready)
                    && holds(&all[index].program.after_start, |it| it.has_started);
                if let Some(job) = all[index].job.take_if(|_| may_start) {
                    self.programs.insert(all[index].number, all[index].host);
                    self.testbed.hosts.tell(
                        all[index].host,
                        Request::Program(all[index].number, ToProgram::Start(Box::new(job))),
                    );
                    deadline = tokio::time::Instant::now() + point.options.time("ready_timeout");
                }
            }
            let Ok(message) = tokio::time::timeout_at(deadline, self.receive()).await else {
                let late =
                    all.iter().find(|it| !it.is_ready && it.job.is_none()).unwrap_or(&all[unready]);
                return Err(self.failure(late, "was not ready within `ready_timeout`"));
            };
            let (number, message) = message?;
            let Some(service) = all.iter_mut().find(|it| it.number == number) else { continue };
            match message {
                FromProgram::Started(_) => {
                    service.has_started = true;
                    service.is_ready |=
                        !service.is_probed && service.program.mode != RunMode::Service(Ready::Exit);
                }
                FromProgram::Ready | FromProgram::Ended(Ending::Code(0)) => service.is_ready = true,
                FromProgram::Ended(Ending::NotStarted { cause, .. }) => {
                    return Err(self.failure(service, &format!("cannot be started: {cause}")));
                }
                FromProgram::Ended(Ending::Code(code)) => {
                    return Err(self.failure(service, &format!("exited with code {code}")));
                }
                FromProgram::Ended(Ending::Signal(signal)) => {
                    return Err(self.failure(service, &format!("was killed by signal {signal}")));
                }
                FromProgram::Output(chunks) => {
                    let bytes = Vec::from_iter(chunks.into_iter().flat_map(|it| it.bytes));
                    service.last_output = String::from_utf8_lossy(&bytes).into_owned();
                    self.send(number, ToProgram::Taken(bytes.len()));
                }
                _ => {}
            }
        }
        self.programs.clear();
        Ok(())
    }

    fn failure(&self, service: &Starting, what: &str) -> Error {
        let secrets = self.testbed.services.values().flat_map(|it| it.secrets.iter().rev());
        let output = secrets.fold(service.last_output.clone(), |text, secret| {
            text.replace(secret, Service::HIDDEN)
        });
        let said = output
            .trim()
            .lines()
            .last()
            .map(|line| format!(", last saying `{}`", shorten(line, 160)));
        Error::Environment(format!(
            "the service `{}` {what}{}",
            service.program.role_name(),
            said.unwrap_or_default()
        ))
    }
}
