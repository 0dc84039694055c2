//! One version of the code under test. A gate has two, and any other run has one.

use std::path::{Path, PathBuf};

use paddlebench_results::{Code, Folder, Origin};
use paddlebench_runner::{Checkout, Runner};
use paddlebench_scenario::{Diagnostic, Scenario};

use crate::{Error, HostOptions, agent_binary, git};

#[derive(Clone, Debug)]
pub(crate) struct Side {
    /// `None` outside a gate.
    pub(crate) name: Option<&'static str>,
    pub(crate) checkout: Checkout,
    /// This side's own build of the built-in protocols.
    pub(crate) agent: Option<PathBuf>,
    pub(crate) origin: Origin,
}

impl Side {
    /// The user's files as they are.
    pub(crate) fn of_run(scenario: &Scenario, hosts: &HostOptions) -> Self {
        let (checkout, origin) =
            (Checkout::around(scenario.directory()), git::origin(scenario.directory()));
        let mut side = Self { name: None, checkout, agent: None, origin };
        let own_program = agent_binary::has_registered_protocols().then(std::env::current_exe);
        if let Some(Ok(agent)) =
            hosts.agent_binary.as_ref().map(std::path::absolute).or(own_program)
        {
            side.add_file(&agent);
        }
        side
    }

    /// Notes that the trials run this file.
    pub(crate) fn add_file(&mut self, path: &Path) {
        let name = self.checkout.name(path);
        let files = self.checkout.digest(&name).map(|sum| (name, sum)).into_iter().collect();
        self.origin.add_code(Code { files, ..Code::default() });
    }

    /// New trials are merged with the earlier ones, so both must measure the same code.
    pub(crate) async fn check_resumable(
        &self,
        earlier: &Folder,
        runner: &Runner,
    ) -> Result<(), Error> {
        let (old, now) = (&earlier.origin, &self.origin);
        let has_programs = earlier.scenario.points.iter().any(|point| point.kind.is_programs());
        let change = match &old.code {
            // Two builds of the same source need not be the same bytes.
            Some(_) if old.build.is_some() && old.build == now.build => None,
            _ if (has_programs || self.name.is_some()) && old.commit != now.commit => {
                Some("the commit".to_owned())
            }
            Some(code) => runner.find_changed(code, &self.checkout).await?,
            None if has_programs && !earlier.summary.is_empty() => Some("paddlebench".to_owned()),
            None => None,
        };
        let Some(change) = change else { return Ok(()) };
        let cause =
            format!("{change} has changed since the trials in {} ran", earlier.path.display());
        Err(Diagnostic::new(cause, "leave `--resume` out, and start a new run").into())
    }

    /// In a gate, says which side's trial an error ended.
    pub(crate) fn locate(&self, error: Error) -> Error {
        match self.name {
            Some(name) if !error.is_input() => {
                Error::Environment(format!("in a trial of the {name}: {error}"))
            }
            _ => error,
        }
    }
}
