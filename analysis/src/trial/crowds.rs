//! Whether a crowd had the CPU time that its figures need. Bots that are short of it send too little and
//! read too late, and those that take a server's core from it make it look weaker than it is. A server
//! that fills the cores by itself is a result, and no retry may hide that.

use std::collections::BTreeMap;
use std::ops::Range;

use paddlebench_scenario::{Program, RunMode, Trial};

use super::usage::RoleUsage;
use crate::InvalidReason;

/// So many cores are what one thread uses that never rests.
const ONE_THREAD: Range<f64> = 0.9..1.05;
/// A server that wants a whole core may be kept from it for this share of the time.
const MOST_DISPLACED: f64 = 0.2;
/// A program that is held up for more of its time than this has that in its p99.
const MOST_HELD_UP: f64 = 0.01;
/// With the harness's work for them, bots take up to this many times their own CPU time.
const WITH_HARNESS: f64 = 2.0;
/// Servers that use fewer cores than this are not why their machine is short of them.
const LIGHT_SERVERS: f64 = 0.25;

/// A sample's length, and how long the program ran and waited in it.
pub(super) type CpuSample = [f64; 3];

pub(super) fn shortage_of_cpu(
    roles: &BTreeMap<String, RoleUsage>,
    trial: &Trial,
    is_one_machine: bool,
) -> Option<InvalidReason> {
    let (point, instances) = (trial.point, trial.point.instances(&trial.scenario.hosts));
    let window = trial.scenario.duration.as_secs_f64();
    let (bots, others): (Vec<_>, Vec<_>) =
        point.programs().iter().partition(|it| point.is_bots(it));
    let servers = others.iter().filter(|it| !bots.is_empty() && point.is_server(it));
    let hosts_of = |program: &Program| {
        Vec::from_iter(instances.iter().filter(|(_, it)| it.role == program.role).map(|it| it.0))
    };
    // A role's usage, and the seconds that the window has on all its hosts together.
    let usage_of = |program: &Program| {
        let seconds = hosts_of(program).len() as f64 * window;
        Some((program.role_name().to_owned(), roles.get(program.role_name())?, seconds))
    };
    let cores_of = |programs: &[&Program]| -> f64 {
        programs.iter().filter_map(|it| usage_of(it)).map(|(_, usage, _)| usage.cpu / window).sum()
    };
    let (crowds_cores, other_cores) = (WITH_HARNESS * cores_of(&bots), cores_of(&others));

    for (role, usage, seconds) in bots.iter().filter_map(|it| usage_of(it)) {
        let (cores, waiting) = (usage.cpu / seconds, usage.wait / seconds);
        if waiting > InvalidReason::MOST_BOT_WAITING
            || (!others.is_empty() && ONE_THREAD.contains(&(cores + waiting)))
        {
            return Some(InvalidReason::BotsOutOfCpu { role, cores, waiting });
        }
    }
    for (role, usage, seconds) in servers.clone().filter_map(|it| usage_of(it)) {
        // Beyond what the crowd took, its threads have waited for each other.
        let taken = (usage.wait / seconds).min(crowds_cores);
        let wanted = usage.cpu / seconds + taken;
        if wanted >= ONE_THREAD.start && taken > MOST_DISPLACED * wanted {
            return Some(InvalidReason::ServerDisplaced { role, taken });
        }
    }
    if is_one_machine && other_cores > crowds_cores {
        return None;
    }

    // It is a result if a server waits on a machine of its own, for its CPU limit, or for its host's other roles.
    let servers = servers.filter(|server| {
        let own = hosts_of(server);
        let is_alone = instances.iter().filter(|(host, _)| own.contains(host)).count() == own.len();
        is_one_machine && is_alone && !server.is_service()
    });
    let limit = trial.validity().late_p99.as_secs_f64();
    // A call's processes end before their waiting can be read.
    let lasting = bots.iter().filter(|it| !matches!(it.mode, RunMode::Calls { .. }));
    lasting.chain(servers).find_map(|program| {
        let (role, usage, seconds) = usage_of(program)?;
        let held_up = |samples: &Vec<CpuSample>| {
            let samples = if program.mode.is_timed() { after_loading(samples) } else { samples };
            time_held_up(samples, limit, !point.is_bots(program))
        };
        let share = usage.samples.iter().map(held_up).sum::<f64>() / seconds;
        let may_be_servers = is_one_machine && other_cores >= LIGHT_SERVERS;
        (share > MOST_HELD_UP).then_some(InvalidReason::HeldUp { role, share, may_be_servers })
    })
}

/// A program that starts in the window never rests until it has loaded, and delays no message by waiting then.
fn after_loading(samples: &[CpuSample]) -> &[CpuSample] {
    let is_busy = |[length, ran, waited]: &&CpuSample| ran + waited > length / 2.0;
    let busy = samples.iter().skip(1).take_while(is_busy).count();
    // The samples on either side may hold a part of the loading.
    samples.get(busy + 2..).unwrap_or_default()
}

/// For how long something that fell due would have waited over `limit` for the program to get a core.
///
/// The kernel only sums its waits, so a bot's brief ones are taken to be twice as long as it ran. A server
/// has hundreds in a sample, which are as long as it ran, or the share that it waits in its median sample.
fn time_held_up(samples: &[CpuSample], limit: f64, is_server: bool) -> f64 {
    let mut shares = Vec::from_iter(samples.iter().map(|[length, _, waited]| waited / length));
    shares.sort_by(f64::total_cmp);
    let usual = shares.get(shares.len() / 2).copied().unwrap_or(0.0);
    let excess = |[length, ran, waited]: &CpuSample| {
        waited - limit - if is_server { ran.max(usual * length) } else { 2.0 * ran }
    };
    samples.iter().map(|it| excess(it).max(0.0)).sum()
}

#[test]
fn a_stall_holds_a_program_up_and_brief_waits_do_not() {
    let bot = [[100.0, 1.0, 3.0], [100.0, 1.0, 26.0], [100.0, 12.0, 25.0]];
    assert_eq!(time_held_up(&bot, 4.0, false), 20.0);
    let server = [[100.0, 8.0, 12.5], [200.0, 16.0, 49.0], [200.0, 16.0, 25.0]];
    assert_eq!(time_held_up(&server, 4.0, true), 20.0);
    assert_eq!(time_held_up(&[[100.0, 1.0, 10.0]; 3], 4.0, false), 12.0);
}

#[test]
fn only_the_first_busy_spell_is_loading() {
    let samples = [9.0, 90.0, 90.0, 30.0, 1.0, 90.0].map(|waited| [100.0, 1.0, waited]);
    assert_eq!(after_loading(&samples), &samples[4..]);
    assert!(after_loading(&samples[..3]).is_empty());
}
