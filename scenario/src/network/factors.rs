//! A network with some of its factors taken away, as `explain` runs it.
//!
//! Such a network keeps its name, so that budgets and inventories apply to it. What it lacks is a place
//! in its grid, as in `wan without=loss+jitter`.

use paddlebench_model::Factor;
use strum::VariantArray;

use super::{Network, Schedule};
use crate::{Hosts, SweepKey};

const KEY: &str = "net_without";

impl Network {
    /// The factors that it has. Whatever its schedule does counts as events.
    pub fn factors(&self, hosts: &Hosts) -> Vec<Factor> {
        let steady = self.without(&[Factor::Events]).spec(hosts);
        let has = |factor: &Factor| match factor {
            Factor::Events => !self.schedule.0.is_empty(),
            _ => steady.links().any(|link| link.has(*factor)),
        };
        Factor::VARIANTS.iter().copied().filter(has).collect()
    }

    /// The same network with these factors taken away.
    pub fn without(&self, factors: &[Factor]) -> Self {
        let mut network = self.clone();
        if factors.contains(&Factor::Events) {
            network.schedule = Schedule::default();
        }
        if !factors.is_empty() {
            let names = Vec::from_iter(factors.iter().map(<&str>::from));
            network.coordinates.push(SweepKey::new(KEY), names.join("+"));
        }
        network
    }

    /// The factors that were taken away from it.
    pub fn removed_factors(&self) -> Vec<Factor> {
        self.coordinates
            .get(KEY)
            .into_iter()
            .flat_map(|it| it.split('+'))
            .flat_map(str::parse)
            .collect()
    }
}
