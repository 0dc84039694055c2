use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_scenario::{Network, Scenario, Trial};

/// What the hosts have to be able to do.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub(crate) shaping: bool,
    pub(crate) duplicates: bool,
    pub(crate) changes_within_bursts: bool,
    /// Roughly how long the hosts are needed; zero if that is open.
    pub(crate) time: Duration,
    /// The longest stretch over which one-way times are taken; zero if none are.
    pub(crate) timed: Duration,
    pub(crate) programs: bool,
    /// Whether any of those programs has an image to run in.
    pub(crate) images: bool,
}

impl Needs {
    /// Generous: every trial may be tried twice, and drain for long. A lab gets a day.
    pub(crate) fn lifetime(&self) -> Duration {
        if self.time.is_zero() {
            Duration::from_secs(24 * 3600)
        } else {
            10 * self.time + Duration::from_secs(1800)
        }
    }

    pub(crate) fn of_trials(scenario: &Scenario, trials: &[Trial]) -> Self {
        let networks: BTreeMap<&str, &Network> =
            trials.iter().map(|it| (&it.network.name[..], it.network)).collect();
        let with_programs = || {
            trials.iter().filter(|trial| trial.repeat == 1 && trial.point.protocol.runs_programs)
        };
        Self {
            programs: with_programs().next().is_some(),
            time: trials.iter().map(Trial::expected_time).sum(),
            timed: scenario.warmup + scenario.duration,
            images: with_programs().any(|trial| !images(scenario, Some(trial)).is_empty()),
            ..Self::of_networks(scenario, networks.into_values())
        }
    }

    pub(crate) fn of_lab(scenario: &Scenario, network: &Network) -> Self {
        Self {
            programs: true,
            images: !images(scenario, None).is_empty(),
            ..Self::of_networks(scenario, [network])
        }
    }

    pub(crate) fn of_networks<'a>(
        scenario: &Scenario,
        networks: impl IntoIterator<Item = &'a Network>,
    ) -> Self {
        let mut needs = Self::default();
        for links in networks.into_iter().map(|network| network.links(&scenario.hosts)) {
            needs.changes_within_bursts |= links.changes_within_bursts();
            needs.shaping |= links.any_shaped();
            needs.duplicates |= links.all().any(|link| !link.duplicate.is_zero());
        }
        needs
    }
}

/// By host: its program's image in this trial, or else its own.
pub(super) fn images(scenario: &Scenario, trial: Option<&Trial>) -> BTreeMap<String, String> {
    let cast = trial.map(|trial| trial.point.cast(&scenario.hosts)).unwrap_or_default();
    let image = |(id, host): (_, &paddlebench_scenario::Host)| {
        let image =
            cast.get(&id).and_then(|program| program.image.as_ref()).or(host.image.as_ref())?;
        Some((host.name.clone(), image.clone()))
    };
    scenario.hosts.ids().zip(scenario.hosts.all()).filter_map(image).collect()
}
