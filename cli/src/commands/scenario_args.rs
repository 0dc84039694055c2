use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use paddlebench_scenario::{Diagnostic, Repeats, Scenario, Selector, Source, units};
use paddlebench_topologies::BUILT_IN;

/// The scenario, and which of its trials to use.
#[derive(clap::Args)]
pub(super) struct ScenarioArgs {
    /// A scenario file, or the name of a built-in one [default: lan-vs-wan]
    pub(super) scenario: Option<PathBuf>,
    /// The measured window of each trial, such as 10s
    #[arg(long, value_parser = units::positive_time, value_name = "TIME", help_heading = "Trials")]
    duration: Option<Duration>,
    /// How often to repeat each trial; `auto` goes on until the budgets are decided
    #[arg(long, value_name = "N|auto", help_heading = "Trials")]
    repeats: Option<Repeats>,
    /// The seed of tick phases, bots and shaping
    #[arg(long, value_name = "N", help_heading = "Trials")]
    seed: Option<u64>,
    /// Keep only these trials, as in network=wan or transport=tcp; may be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Trials")]
    pub(super) only: Vec<String>,
}

impl ScenarioArgs {
    pub(super) fn load(&self) -> anyhow::Result<(Scenario, Selector)> {
        self.adjust(Scenario::parse(&source(self.scenario.as_deref())?)?)
    }

    /// For a gate, which builds the programs itself and by default repeats until it can decide.
    pub(super) fn load_for_gate(&self) -> anyhow::Result<(Scenario, Selector)> {
        let mut scenario = Scenario::parse(&source(self.scenario.as_deref())?.before_build())?;
        scenario.default_to_auto_repeats()?;
        self.adjust(scenario)
    }

    pub(super) fn adjust(&self, mut scenario: Scenario) -> anyhow::Result<(Scenario, Selector)> {
        scenario.notes().iter().for_each(|note| super::terminal::note(note));
        if let Some(duration) = self.duration {
            scenario.set_duration(duration);
        }
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.override_repeats(self.repeats).context("--repeats")?;
        let only = Selector::parse(&self.only, &scenario).context("--only")?;
        Ok((scenario, only))
    }
}

/// A file wins over a built-in scenario of the same name; a folder does not.
pub(super) fn source(given: Option<&Path>) -> anyhow::Result<Source> {
    let name = given.map_or(BUILT_IN[0].0.into(), Path::to_string_lossy);
    let file = given.filter(|path| path.exists() && !path.is_dir());
    Ok(match (file, BUILT_IN.iter().find(|(known, _)| *known == name)) {
        (None, Some((name, text))) => Source::new(name, text.as_bytes()),
        (None, None) if !name.contains(['.', '/']) => {
            let known = BUILT_IN.iter().map(|(name, _)| name);
            return Err(Diagnostic::unknown("file or built-in scenario", &name, known).into());
        }
        _ => Source::read(given.unwrap_or(Path::new("")))?,
    })
}
