use std::collections::BTreeSet;

use paddlebench_model::{NetworkSpec, Timeline, Way};
use paddlebench_netcode::HostId;
use paddlebench_report::{Table, describe_gateway, describe_link, rough_time, swept_values};
use paddlebench_scenario::{Advice, Coordinates, Network, Scenario, Trial, units};
use strum::VariantArray;

use super::scenario_args::ScenarioArgs;
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Up to this many hosts, every direction is listed even where it is like the rest.
const LIST_ALL_UP_TO: usize = 3;
const MAX_TRIALS_OF_A_GRID: usize = 30;

/// Check a scenario, and list its links, trials and expected time
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench plan mine.yaml\n  paddlebench plan lan-vs-wan --only network=wan --json"
)]
pub(crate) struct Plan {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Print JSON, with every direction of every network
    #[arg(long)]
    json: bool,
}

impl Plan {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let (scenario, only) = self.scenario.load()?;
        let trials = scenario.trials(&only);
        trials.iter().filter(|it| it.repeat == 1).try_for_each(Trial::check)?;
        if self.json {
            terminal::print_with(|out| super::plan_json::write(out, &scenario, &trials))?
        } else {
            terminal::print(&as_text(&scenario, &trials))?
        }
        for (budget, series, network) in scenario.budgets_without_allowance() {
            terminal::warn(&format!(
                "`{}` loses packets, and what never arrives is infinitely late for `{}`. To judge only what arrives, add a budget such as `{} < 2%`.",
                network.label(),
                budget.text,
                series.counts().failed_share.name
            ));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if let Some(warning) = super::capacity::warning(&trials, cores) {
            terminal::warn(&warning);
        }
        Ok(Exit::Success)
    }
}

fn as_text(scenario: &Scenario, trials: &[Trial]) -> String {
    let mut links = Table::new(&["network", "direction", "link"], 3);
    // Of a grid, the first network stands for all.
    let mut seen = BTreeSet::new();
    let networks =
        Vec::from_iter(scenario.networks.iter().filter(|network| seen.insert(&network.name)));
    for &network in &networks {
        let (paths, rows_before) = (network.spec(&scenario.hosts), links.rows.len());
        let listed = listed_directions(scenario, network, &paths);
        let usual = scenario.hosts.count() * (scenario.hosts.count() - 1) - listed.len();
        for (from, to) in listed {
            let direction = format!("{} -> {}", scenario.hosts.name(from), scenario.hosts.name(to));
            links.rows.push(vec![network.label(), direction, describe_link(&paths.path(from, to))]);
        }
        if usual > 0 {
            let which = if links.rows.len() == rows_before { "all" } else { "the other" };
            let which = format!("{which} {usual}");
            links.rows.push(vec![network.label(), which, describe_link(&network.default_link())]);
        }
    }
    let mut more = Table::new(&["network", "of", "access link or event"], 3);
    for network in networks {
        let links = network.spec(&scenario.hosts);
        let mut add = |of: String, what: String| more.rows.push(vec![network.label(), of, what]);
        for host in scenario.hosts.ids() {
            for what in describe_gateway(links.gateway(host)) {
                add(scenario.hosts.name(host).to_owned(), what);
            }
            for way in Way::VARIANTS {
                let Timeline { first, schedule } = links.stage(way.of(host));
                let trace = if schedule.is_steady() { "" } else { ", with a trace" };
                if first.is_shaped() {
                    add(
                        format!("{} {}", scenario.hosts.name(host), way.name()),
                        describe_link(first) + trace,
                    )
                }
            }
        }
        for (at, what) in network.event_labels() {
            add(units::show_time(at), what);
        }
    }
    let mut list = Table::new(&["trial", "workload", "network", "repeat"], 4);
    let grids = grids(scenario, trials);
    let listed = if grids.rows.is_empty() { trials.len() } else { MAX_TRIALS_OF_A_GRID };
    list.rows.extend(trials.iter().take(listed).map(|trial| {
        let [number, repeat] = [trial.number, trial.repeat].map(|number| number.to_string());
        vec![number, trial.point.label.clone(), trial.network.label(), repeat]
    }));
    if trials.len() > listed {
        list.rows.push(vec![
            "…".to_owned(),
            format!("{} more", trials.len() - listed),
            String::new(),
            String::new(),
        ]);
    }
    let Advice { duration, duration_reason, repeats, repeats_reason } = scenario.advice(trials);
    // The duration is worked out from the tick rate, which plain programs do not follow.
    let skipped = usize::from(trials.iter().all(|trial| trial.point.is_plain()));
    let advice = terminal::paragraphs(
        &[
            format!(
                "Recommended duration: at least {}, for {duration_reason} (now {}).",
                units::show_time(duration),
                units::show_time(scenario.duration)
            ),
            format!(
                "Recommended repeats: at least {repeats}, {repeats_reason} (now {}).",
                if scenario.has_auto_repeats() {
                    "auto".to_owned()
                } else {
                    scenario.repeats().to_string()
                }
            ),
        ][skipped..],
    );
    let tables = [grids, links, more, list]
        .into_iter()
        .filter(|table| !table.rows.is_empty())
        .map(|it| terminal::table(&it));
    [terminal::heading(scenario, trials)]
        .into_iter()
        .chain(tables)
        .chain([advice])
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Each network and workload that sweeps something other than options, with its trials' time.
fn grids(scenario: &Scenario, trials: &[Trial]) -> Table {
    let mut table = Table::new(&["grid", "sweeps", "trials", "time"], 2);
    let mut add =
        |name: &str, own: Vec<&Trial>, place: for<'a> fn(&&'a Trial<'a>) -> &'a Coordinates| {
            let time = rough_time(own.iter().map(|trial| trial.expected_time()).sum());
            let mut totals = [name.to_owned(), own.len().to_string(), time];
            for axis in swept_values(own.iter().map(place)) {
                let [name, count, time] = std::mem::take(&mut totals);
                table.rows.push(vec![name, axis, count, time]);
            }
        };
    for name in scenario.network_names() {
        add(name, trials.iter().filter(|it| it.network.name == name).collect(), |it| {
            &it.network.coordinates
        });
    }
    for name in BTreeSet::from_iter(scenario.points.iter().map(|point| &point.workload)) {
        add(name, trials.iter().filter(|it| it.point.workload == *name).collect(), |it| {
            &it.point.coordinates
        });
    }
    table
}

/// The directions that differ from the network's default link, or all if there are only a few.
fn listed_directions(
    scenario: &Scenario,
    network: &Network,
    links: &NetworkSpec,
) -> Vec<(HostId, HostId)> {
    let (groups, mut listed) = (links.paths.groups(scenario.hosts.ids()), Vec::new());
    for senders in &groups {
        for receivers in &groups {
            let is_usual = links.paths.between(senders, receivers) == Some(network.default_link());
            if is_usual && scenario.hosts.count() > LIST_ALL_UP_TO {
                continue;
            }
            for from in senders {
                listed.extend(receivers.iter().filter(|to| *to != from).map(|to| (*from, *to)));
            }
        }
    }
    listed.sort();
    listed
}
