//! Where a run's figures may not mean what they seem to.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_model::{Metric, Unit};
use paddlebench_results::{Caveat, Cell, Folder, column};

use super::Describe;
use crate::figure;

/// The clocks' error gets a warning if it is above this share of the median latency.
const NOTABLE_SHARE: f64 = 0.1;

/// Sentences about a set-up that makes the results easy to misread.
pub fn warnings(folder: &Folder, cells: &[Cell]) -> Vec<String> {
    let simulated = folder
        .run
        .is_simulated()
        .then(|| "These results are simulated: no packet crossed a real link.".to_owned());
    simulated
        .into_iter()
        .chain(
            by_network(cells, |cell| cell.slow_link().map(Caveat::SlowLink))
                .map(|(name, it)| format!("Network `{name}` is {it}.")),
        )
        .chain(
            by_network(cells, Cell::missed_event).map(|(name, it)| format!("On `{name}`, {it}.")),
        )
        .chain(unmeasured_packets(folder))
        .chain(unmatched_extracts(folder))
        .chain(imprecise_clocks(folder))
        .chain(rejected_traffic(folder))
        .collect()
}

/// The first such caveat of each network that has one.
fn by_network<'a>(
    cells: &[Cell<'a>],
    caveat: fn(&Cell<'a>) -> Option<Caveat>,
) -> impl Iterator<Item = (&'a str, String)> {
    let found =
        cells.iter().rev().filter_map(|it| Some((&it.network.name[..], caveat(it)?.describe())));
    BTreeMap::from_iter(found).into_iter()
}

fn unmeasured_packets(folder: &Folder) -> Option<String> {
    let mut noted = folder.finished().filter(|row| row.get(column::PACKET_NOTE).is_some());
    let (first, others) = (noted.next()?, noted.count());
    let others =
        if others > 0 { format!(" See `packet_note` for {others} more.") } else { String::new() };
    Some(format!(
        "In trial {}, {}.{others}",
        first.cell(column::TRIAL),
        first.cell(column::PACKET_NOTE)
    ))
}

fn unmatched_extracts(folder: &Folder) -> Vec<String> {
    let mut unmatched = BTreeSet::new();
    for row in folder.finished() {
        let has_none = |name: &&String| row.number(Metric::of_custom(name)[0].column) == Some(0.0);
        unmatched.extend(folder.custom_metrics.iter().filter(has_none));
    }
    let warn = |name| {
        format!(
            "In some trials, `extract` found no `{name}` from the window's start on. The programs' output is in logs/."
        )
    };
    unmatched.into_iter().map(warn).collect()
}

fn imprecise_clocks(folder: &Folder) -> Option<String> {
    let valid = folder.summary.iter().filter(|row| row.is_true(column::VALID));
    let both = valid
        .filter_map(|row| row.get(column::CLOCK_ERROR_MS).zip(row.get(column::LATENCY_P50_MS)));
    let large = both.filter(|(error, median)| *error > NOTABLE_SHARE * median);
    let (error, median) = large.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)))?;
    Some(format!(
        "The hosts' clocks are known only to within {}, beside a median latency of {}. Trust round_trip, \
         which needs no clock, or run chrony on the hosts.",
        figure(Some(error), Unit::Millis),
        figure(Some(median), Unit::Millis),
    ))
}

fn rejected_traffic(folder: &Folder) -> Option<String> {
    let count: f64 = folder.summary.iter().filter_map(|row| row.float(column::REJECTED)).sum();
    (count > 0.0).then(|| {
        format!("{count} datagrams or connections lacked the run's credentials, and were dropped.")
    })
}
