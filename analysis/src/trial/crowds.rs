//! Whether a crowd had the CPU time that its figures need. Bots that are short of it send too little and
//! read too late, and those that take a server's core from it make it look weaker than it is.

use std::collections::BTreeMap;
use std::ops::Range;

use paddlebench_scenario::{Program, Trial};

use super::usage::RoleUsage;
use crate::InvalidReason;

/// So many cores are what one thread uses that never rests.
const ONE_THREAD: Range<f64> = 0.9..1.05;
/// A server that wants a whole core may be kept from it for this share of the time.
const MOST_DISPLACED: f64 = 0.2;
/// A program that is held up for more of its time than this has that in its p99.
const MOST_HELD_UP: f64 = 0.01;

pub(super) fn shortage_of_cpu(
    roles: &BTreeMap<String, RoleUsage>,
    trial: &Trial,
    is_one_machine: bool,
) -> Option<InvalidReason> {
    let (point, instances) = (trial.point, trial.point.instances(&trial.scenario.hosts));
    let (bots, others): (Vec<_>, Vec<_>) =
        point.programs().iter().partition(|it| point.is_bots(it));
    let servers = others.iter().filter(|it| !bots.is_empty() && point.is_server(it));
    let hosts_of = |program: &Program| {
        Vec::from_iter(instances.iter().filter(|(_, it)| it.role == program.role).map(|it| it.0))
    };
    // A role's usage, and the seconds that the window has on all its hosts together.
    let usage_of = |program: &Program| {
        let seconds = hosts_of(program).len() as f64 * trial.scenario.duration.as_secs_f64();
        Some((program.role_name().to_owned(), roles.get(program.role_name())?, seconds))
    };
    for (role, usage, seconds) in bots.iter().filter_map(|it| usage_of(it)) {
        let (cores, waiting) = (usage.cpu / seconds, usage.wait / seconds);
        if waiting > InvalidReason::MOST_BOT_WAITING
            || (!others.is_empty() && ONE_THREAD.contains(&(cores + waiting)))
        {
            return Some(InvalidReason::BotsOutOfCpu { role, cores, waiting });
        }
    }
    for (role, usage, seconds) in servers.clone().filter_map(|it| usage_of(it)) {
        let (wanted, waiting) = ((usage.cpu + usage.wait) / seconds, usage.wait / seconds);
        if wanted >= ONE_THREAD.start && waiting > MOST_DISPLACED * wanted {
            return Some(InvalidReason::ServerDisplaced { role, waiting });
        }
    }
    // It is a result if a server waits on a machine of its own, for its CPU limit, or for its host's other roles.
    let waits_only_for_the_crowd = |server: &&&Program| {
        let own = hosts_of(server);
        is_one_machine
            && !server.is_service()
            && instances.iter().filter(|(host, _)| own.contains(host)).count() == own.len()
    };
    // Bots that start within the window wait while they load, which delays no message.
    let steady = bots.iter().filter(|it| !it.mode.is_timed());
    let servers =
        servers.filter(|_| steady.clone().next().is_some()).filter(waits_only_for_the_crowd);
    let limit = trial.validity().late_p99.as_secs_f64();
    steady.clone().chain(servers).find_map(|program| {
        let (role, usage, seconds) = usage_of(program)?;
        let held_up = |samples: &Vec<_>| time_held_up(samples, limit, !point.is_bots(program));
        let share = usage.samples.iter().map(held_up).sum::<f64>() / seconds;
        (share > MOST_HELD_UP).then_some(InvalidReason::HeldUp { role, share })
    })
}

/// For how many seconds something that fell due would have waited longer than `limit` for the program to
/// get a core. Each sample is its length, and how long the program ran and waited in it.
///
/// The kernel only sums its waits, so the brief ones are taken to be as long as it ran. A server has
/// hundreds in a sample, and for it they may also take the share that they do in its median one.
fn time_held_up(samples: &[[f64; 3]], limit: f64, is_server: bool) -> f64 {
    let mut shares = Vec::from_iter(samples.iter().map(|[length, _, waited]| waited / length));
    shares.sort_by(f64::total_cmp);
    let usual = shares.get(shares.len() / 2).copied().filter(|_| is_server).unwrap_or(0.0);
    let excess = |[length, ran, waited]: &[f64; 3]| waited - ran.max(usual * length) - limit;
    samples.iter().map(|it| excess(it).max(0.0)).sum()
}

#[test]
fn a_stall_holds_a_program_up_and_brief_waits_do_not() {
    let bot = [[100.0, 1.0, 3.0], [100.0, 1.0, 25.0], [100.0, 12.0, 15.0]];
    assert_eq!(time_held_up(&bot, 4.0, false), 20.0);
    let server = [[100.0, 8.0, 12.5], [200.0, 16.0, 49.0], [200.0, 16.0, 25.0]];
    assert_eq!(time_held_up(&server, 4.0, true), 20.0);
    assert_eq!(time_held_up(&[[100.0, 1.0, 9.0]; 3], 4.0, false), 12.0);
}
