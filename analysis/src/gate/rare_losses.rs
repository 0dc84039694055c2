//! A tail is made by rare events, so it cannot pass before the repeats have seen enough of them.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_model::{Basis, Link, Metric, Statistic, Unit};
use paddlebench_scenario::{FEW_LOSSES, Requirement, units};

use crate::{Caveat, Cell, Coincidence, Row, Track, column};

/// Single losses are much alike, so fewer of them are needed than of bursts.
const SINGLE_LOSSES: f64 = 10.0;
/// How many of a dwelling delay's draws must be expected in a tail.
const DRAWS_IN_A_TAIL: f64 = 5.0;
/// About how long a repair takes, in milliseconds.
const REPAIR_MS: f64 = 250.0;
/// A maximum is taken to be as rare as p99.9.
const RAREST: f64 = 0.001;

fn lossy_links<'a>(cell: &Cell<'a>) -> impl Iterator<Item = (&'a Row, f64, f64)> {
    let rows = [&cell.folder.links, &cell.folder.access]
        .map(|it| it.of(&cell.valid))
        .into_iter()
        .flatten();
    let settings = rows.filter_map(|row| {
        Some((row, row.get(column::LOSS)?, row.get(column::LOSS_BURST).unwrap_or(1.0).max(1.0)))
    });
    settings
        .filter(|(row, loss, _)| *loss > 0.0 && *loss < 1.0 && row.get(column::PACKETS) > Some(0))
}

pub(super) fn has_losses(cell: &Cell) -> bool {
    lossy_links(cell).next().is_some()
}

/// How far chance can move a share of failures among so many operations: three standard errors.
pub(super) fn chance_gap(cell: &Cell, share: f64, operations: f64) -> f64 {
    // Losses come a burst at a time, so there are fewer draws than operations.
    let burst = lossy_links(cell).map(|(.., burst)| burst).fold(1.0, f64::max);
    3.0 * ((2.0 * burst - 1.0) * share * (1.0 - share) / operations.max(1.0)).sqrt()
}

/// Says so if losses or spikes of delay could decide this requirement, and the cell has seen too few.
pub(super) fn too_few(cell: &Cell, requirement: &Requirement) -> Option<Caveat> {
    let tail = match requirement.metric.basis() {
        _ if !requirement.is_ceiling => return None,
        Basis::FailedShare(_) if requirement.reference.is_none() => requirement.offset,
        basis
            if basis.failed_series().is_some()
                || requirement.metric.column == column::MAX_GAP_MS.name =>
        {
            RAREST
        }
        basis => match basis.statistic()? {
            Statistic::PerMille(share @ 900..) => f64::from(1000 - share) / 1e3,
            // One loss that is never repaired decides a mean.
            Statistic::Mean => RAREST,
            _ => return None,
        },
    };
    let is_time = matches!(requirement.metric.unit, Unit::Millis);
    // Unlike a loss, no one draw decides a mean.
    let is_mean = requirement.metric.basis().statistic() == Some(Statistic::Mean);
    too_few_for(cell, tail)
        .or_else(|| too_few_draws(cell, if is_mean { 0.05 } else { tail }).filter(|_| is_time))
}

fn too_few_draws(cell: &Cell, tail: f64) -> Option<Caveat> {
    let network = cell.network.spec(&cell.folder.scenario.hosts);
    let has_tail = |link: &&Link| {
        link.longest_delay() - link.delay > (link.delay / 10).max(Duration::from_millis(1))
    };
    let dwell = network
        .links()
        .filter(|link| link.dwells())
        .filter(has_tail)
        .map(|link| link.dwell)
        .max()?;
    let needed = dwell * (DRAWS_IN_A_TAIL / tail.max(RAREST)).round() as u32;
    (window_ms(cell) * (cell.valid.len() as f64) < units::millis(needed))
        .then_some(Caveat::TooFewDraws { dwell, needed })
}

pub(super) fn window_ms(cell: &Cell) -> f64 {
    cell.merged.get(column::RUN_TIME_MS).unwrap_or(units::millis(cell.folder.scenario.duration))
}

impl Cell<'_> {
    /// Whether its highest time came with a lost packet and no stall, and it has seen too few losses for
    /// that to be the worst.
    pub fn has_few_losses(&self) -> bool {
        let came_with_loss = |series| {
            let trial = self.worst_repeat(Metric::of_series(series, Statistic::PerMille(1000)))?;
            let stretches =
                self.folder.timeline_of(trial).ok()?.stretches(&Track::Time(series), 1.0);
            Some(matches!(stretches.first()?.coincidences.first()?, Coincidence::Drops { .. }))
        };
        too_few_for(self, RAREST).is_some()
            && self.leading_series().and_then(came_with_loss) == Some(true)
    }
}

/// `tail` is the share of the operations that decide the figure.
fn too_few_for(cell: &Cell, tail: f64) -> Option<Caveat> {
    let window_ms = window_ms(cell);
    // By the length of a burst: how many were seen, and the share of the time that they disturb.
    let mut kinds: BTreeMap<u64, (f64, f64)> = BTreeMap::new();
    for (row, loss, burst) in lossy_links(cell) {
        let (bursts, (seen, disturbed)) =
            (row.float(column::PACKETS)? / burst, kinds.entry(burst.round() as u64).or_default());
        *seen += bursts * row.get(column::MEASURED_LOSS).unwrap_or(0.0);
        *disturbed += (loss + bursts * loss * REPAIR_MS / window_ms) / cell.valid.len() as f64;
    }
    kinds.into_iter().find_map(|(burst, (seen, disturbed))| {
        let needed = if burst > 1 { FEW_LOSSES } else { SINGLE_LOSSES };
        (seen.round() < needed && disturbed >= tail.max(RAREST) / 2.0)
            .then_some(Caveat::TooFewLosses { seen: seen.round(), needed, are_bursts: burst > 1 })
    })
}
