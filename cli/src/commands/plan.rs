use std::time::Duration;

use paddlebench_netcode::HostId;
use paddlebench_netem::Link;
use paddlebench_results::{Table, link_in_words};
use paddlebench_scenario::{Advice, Network, Scenario, Trial, units};
use serde_json::{Value, json};

use super::scenario_args::ScenarioArgs;
use crate::exit::Exit;
use crate::terminal;

/// Up to this many hosts, every direction is listed even where it is like the rest.
const LIST_ALL_UP_TO: usize = 3;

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
        let text = match self.json {
            true => format!("{:#}", as_json(&scenario, &trials)),
            false => as_text(&scenario, &trials),
        };
        terminal::print(&text)?;
        Ok(Exit::Fine)
    }
}

fn directions(scenario: &Scenario, network: &Network) -> Vec<(HostId, HostId, Link)> {
    let links = network.links(&scenario.hosts);
    let pairs =
        scenario.hosts.ids().flat_map(|from| scenario.hosts.ids().map(move |to| (from, to)));
    pairs
        .filter(|(from, to)| from != to)
        .map(|(from, to)| (from, to, links.get(from, to)))
        .collect()
}

fn as_text(scenario: &Scenario, trials: &[Trial]) -> String {
    let mut links = Table::new(&["network", "direction", "link"], 3);
    for network in &scenario.networks {
        let is_usual =
            |link: &Link| *link == network.usual_link() && scenario.hosts.count() > LIST_ALL_UP_TO;
        let (usual, special): (Vec<_>, Vec<_>) =
            directions(scenario, network).into_iter().partition(|(_, _, link)| is_usual(link));
        for (from, to, link) in &special {
            let direction =
                format!("{} -> {}", scenario.hosts.name(*from), scenario.hosts.name(*to));
            links.rows.push(vec![network.name.clone(), direction, link_in_words(link)]);
        }
        if !usual.is_empty() {
            let which =
                format!("{} {}", if special.is_empty() { "all" } else { "the other" }, usual.len());
            links.rows.push(vec![
                network.name.clone(),
                which,
                link_in_words(&network.usual_link()),
            ]);
        }
    }
    let mut more = Table::new(&["network", "of", "access link or event"], 3);
    for network in &scenario.networks {
        let links = network.links(&scenario.hosts);
        let mut add =
            |of: String, what: String| more.rows.push(vec![network.name.clone(), of, what]);
        for host in scenario.hosts.ids() {
            let ways = ["up", "down"]
                .into_iter()
                .zip(links.access(host))
                .filter(|(_, link)| link.is_shaped());
            ways.for_each(|(way, link)| {
                add(format!("{} {way}", scenario.hosts.name(host)), link_in_words(&link))
            });
        }
        network.marks().into_iter().for_each(|(at, what)| add(units::show_time(at), what));
    }
    let mut list = Table::new(&["trial", "workload", "network", "repeat"], 4);
    list.rows.extend(trials.iter().map(|trial| {
        let [number, repeat] = [trial.number, trial.repeat].map(|number| number.to_string());
        vec![number, trial.point.label.clone(), trial.network.name.clone(), repeat]
    }));
    let Advice { duration, duration_reason, repeats, repeats_reason } = scenario.advice(trials);
    let advice = terminal::paragraphs(&[
        format!(
            "Recommended duration: at least {}, for {duration_reason} (now {}).",
            units::show_time(duration),
            units::show_time(scenario.duration)
        ),
        format!(
            "Recommended repeats: at least {repeats}, {repeats_reason} (now {}).",
            scenario.repeats()
        ),
    ]);
    let tables = [links, more, list]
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

fn as_json(scenario: &Scenario, trials: &[Trial]) -> Value {
    let links = scenario.networks.iter().flat_map(|network| {
        let links = network.links(&scenario.hosts);
 directions(scenario, network).into_iter().map(move |(from, to, link)| { json!({
                "network": network.name,
                "from": scenario.hosts.name(from),
                "to": scenario.hosts.name(to),
                "delay_ms": units::millis(link.delay),
                "jitter_ms": units::millis(link.jitter),
                "access_delay_ms": units::millis(links.route(from, to).delay() - link.delay),
                "changes": links.course(from, to).map_or(0, |course| course.len()),
                "distribution": link.distribution.name(),
                "loss_burst": link.burst.map(|burst| burst.packets()),
                "duplicate": link.duplicate.fraction(),
                "reorder": link.reorder,
                "loss": link.loss.fraction(),
                "bandwidth_kbps": link.bottleneck.map(|neck| neck.bandwidth.bits_per_second() as f64 / 1e3),
            })
        })
    });
    let trial = |trial: &Trial| {
        json!({
            "trial": trial.number,
            "point": trial.point.name,
            "workload": trial.point.workload,
            "network": trial.network.name,
            "protocol": trial.point.protocol.name,
            "transport": trial.point.option("transport", &scenario.hosts),
            "repeat": trial.repeat,
        })
    };
    let advice = scenario.advice(trials);
    json!({
        "recommended": { "duration_seconds": advice.duration.as_secs(), "repeats": advice.repeats },
        "scenario": scenario.to_json(),
        "expected_seconds": trials.iter().map(Trial::expected_time).sum::<Duration>().as_secs_f64(),
        "trials": trials.iter().map(trial).collect::<Value>(),
        "links": links.collect::<Value>(),
    })
}
