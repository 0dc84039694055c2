//! Whether what a cell's trials measured is what was asked for.

use std::time::Duration;

use paddlebench_scenario::{Reference, Requirement};

use crate::{Caveat, Cell, column};

/// A real path matters if its delay is above this, and above this share of the delay beside it.
const NOTABLE_PATH_MS: f64 = 2.0;
const NOTABLE_SHARE: f64 = 0.1;

pub(super) fn is_notable(path_ms: f64, beside_ms: f64) -> bool {
    path_ms > NOTABLE_PATH_MS.max(NOTABLE_SHARE * beside_ms)
}

/// A link to whose configured delay the real network adds much.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowLink {
    /// Its sender and its receiver.
    pub hosts: [String; 2],
    /// What the scenario asks for.
    pub configured_ms: f64,
    /// What it takes unshaped.
    pub path_ms: f64,
}

impl Cell<'_> {
    /// An event that came after the end of some repeat's window.
    pub fn missed_event(&self) -> Option<Caveat> {
        let window = if self.point.runs_until_exit() {
            let times = self.valid.iter().filter_map(|row| row.get(column::RUN_TIME_MS));
            Duration::try_from_secs_f64(times.reduce(f64::min)?.round() / 1e3).ok()?
        } else {
            self.folder.scenario.duration
        };
        let (at, name) = self.network.event_after(window)?;
        Some(Caveat::EventMissed { name: name.to_owned(), at, window })
    }

    /// The slowest such link. An unshaped network claims a delay only if its name says `lan` or `local`.
    pub fn slow_link(&self) -> Option<SlowLink> {
        let mut words =
            self.network.name.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
        let is_local = words.any(|word| word == "lan" || word == "local");
        let links = self.folder.links.of(&self.valid).into_iter().filter_map(|row| {
            let (configured_ms, path_ms) =
                (row.get(column::DELAY_MS)?, row.get(column::PATH_DELAY_MS)?);
            ((is_local || configured_ms > 0.0) && is_notable(path_ms, configured_ms)).then(|| {
                SlowLink {
                    hosts: [column::FROM, column::TO].map(|it| row.cell(it).to_owned()),
                    configured_ms,
                    path_ms,
                }
            })
        });
        links.max_by(|a, b| a.path_ms.total_cmp(&b.path_ms))
    }
}

/// The ways in which the set-up may have been easier than the requirement meant. Each prevents a pass.
pub(super) fn doubts(
    requirement: &Requirement,
    cell: &Cell,
    reference: Option<(&str, &Cell)>,
) -> Vec<Caveat> {
    let mut doubts = Vec::from_iter(cell.missed_event());
    let is_unreached = |it: &Cell| it.folder.origin.is_unreached && it.point.kind.is_programs();
    doubts.extend(is_unreached(cell).then_some(Caveat::Unreached));
    doubts.extend(cell.folder.origin.shared_dependencies());
    if let Some((name, other)) = reference {
        // A slow network flatters another that is compared with it.
        let is_another_network =
            requirement.reference != Some(Reference::Baseline) && !other.has_network_of(cell);
        let slow = other.slow_link().filter(|_| is_another_network).map(Caveat::SlowLink);
        let unreached = (is_unreached(other) && !is_unreached(cell)).then_some(Caveat::Unreached);
        let theirs = [other.missed_event(), slow, unreached].into_iter().flatten();
        doubts.extend(theirs.map(|it| Caveat::OfReference(name.to_owned(), it.into())));
    }
    doubts
}
