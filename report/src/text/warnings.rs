//! Where a run's figures may not mean what they seem to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{Metric, Unit};
use paddlebench_results::{Folder, Row, column};
use paddlebench_scenario::units;

use crate::figure;

/// The real network's delay gets a warning if it is above this, and above this share of the
/// configured delay.
const NOTABLE_PATH_MS: f64 = 2.0;
const NOTABLE_SHARE: f64 = 0.1;

/// Sentences about a set-up that makes the results easy to misread.
pub fn warnings(folder: &Folder) -> Vec<String> {
    let simulated = folder
        .run
        .is_simulated()
        .then(|| "These results are simulated: no packet crossed a real link.".to_owned());
    simulated
        .into_iter()
        .chain(misnamed_networks(folder))
        .chain(events_after_window(folder))
        .chain(unmeasured_packets(folder))
        .chain(unmatched_extracts(folder))
        .chain(imprecise_clocks(folder))
        .chain(rejected_traffic(folder))
        .collect()
}

/// Warns where the real network adds much to a configured delay. An unshaped network gets the
/// warning only if its name says `lan` or `local`.
fn misnamed_networks(folder: &Folder) -> Vec<String> {
    let path = |link: &Row| link.get(column::PATH_DELAY_MS).unwrap_or(0.0);
    let mut worst: BTreeMap<&str, &Row> = BTreeMap::new();
    for link in folder.links.iter() {
        let (network, asked) =
            (link.cell(column::NETWORK), link.get(column::DELAY_MS).unwrap_or(0.0));
        let mut words = network.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
        let claims = asked > 0.0 || words.any(|word| word == "lan" || word == "local");
        let longest = worst.get(network).map_or(NOTABLE_PATH_MS, |link| path(link));
        if claims && path(link) > longest.max(NOTABLE_SHARE * asked) {
            worst.insert(network, link);
        }
    }
    let warn = |(network, link): (&str, &Row)| {
        let [asked, own] = [column::DELAY_MS, column::PATH_DELAY_MS]
            .map(|column| figure(link.get(column), Unit::Millis));
        format!(
            "Network `{network}` is slower than configured: from {} to {} it is configured as {asked}, but the unshaped path already takes {own}.",
            link.cell(column::FROM),
            link.cell(column::TO),
        )
    };
    worst.into_iter().map(warn).collect()
}

/// At most one for each network.
fn events_after_window(folder: &Folder) -> impl Iterator<Item = String> {
    let scenario = &folder.scenario;
    let window_ms = |row: &Row| {
        let runs_until_exit = |it: &paddlebench_scenario::Point| {
            it.name == row.cell(column::POINT) && it.runs_until_exit()
        };
        if scenario.points.iter().any(runs_until_exit) {
            row.get(column::RUN_TIME_MS)
        } else {
            Some(units::millis(scenario.duration))
        }
    };
    let mut warned = BTreeSet::new();
    scenario
        .networks
        .iter()
        .filter(move |it| !it.event_labels().is_empty() && warned.insert(&it.name))
        .filter_map(move |network| {
            let trials =
                folder.summary.iter().filter(|row| row.cell(column::NETWORK) == network.name);
            let shortest = trials.filter_map(window_ms).reduce(f64::min)?;
            let (at, what) = network
                .event_labels()
                .into_iter()
                .find(|(at, _)| units::millis(*at) >= shortest)?;
            let window = Duration::try_from_secs_f64(shortest.round() / 1e3).unwrap_or_default();
            let [at, window] = [at, window].map(units::show_time);
            Some(format!(
                "On `{}`, \"{what}\" comes at {at}, and the window lasts only {window}.",
                network.name
            ))
        })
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
