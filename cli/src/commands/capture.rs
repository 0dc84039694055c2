use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddlebench_model::Link;
use paddlebench_report::{Table, describe_link};
use paddlebench_runner::Requirements;
use paddlebench_scenario::{Diagnostic, Figures, Measurement, Scenario, Source, units};

use super::host_args::HostArgs;
use super::interruption::Interruption;
use super::network_args::NetworkArgs;
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// What was measured, ready to be written.
struct Captured {
    scenario: Scenario,
    network: String,
    links: BTreeMap<(usize, usize), Link>,
    comment: String,
    /// A log's figures beside the model's.
    comparison: Option<Table>,
}

const TWO_HOSTS: &str = "hosts: [client, server]
networks: { captured: {} }
workloads: [{ protocol: probe, transport: [udp, quic, tcp] }]";

/// Measure the paths between real hosts, and write a scenario that reproduces them anywhere
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench capture cloud --network real --backend ssh --inventory vms.yaml --out cloud-paths.yaml
  paddlebench capture --ping ping.txt --out home.yaml")]
pub(crate) struct Capture {
    #[command(flatten)]
    network: NetworkArgs,
    /// The scenario file to write; an existing file is never overwritten
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How long to measure; rare loss needs longer
    #[arg(long, default_value = "10s", value_parser = units::positive_time, value_name = "TIME")]
    duration: Duration,
    /// Instead of measuring, read the saved output of ping, fping, `mtr --csv`, `mtr --json` or irtt
    #[arg(long, value_name = "FILE")]
    ping: Option<PathBuf>,
    #[command(flatten)]
    hosts: HostArgs,
}

impl Capture {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        if self.out.symlink_metadata().is_ok() {
            return Err(Diagnostic::new(
                format!("{} already exists", self.out.display()),
                "choose another `--out`",
            )
            .into());
        }
        let captured = match &self.ping {
            Some(file) => Some(self.read_log(file)?),
            None => self.measure().await?,
        };
        let Some(Captured { scenario, network, links, comment, comparison }) = captured else {
            return Ok(Exit::Interrupted);
        };
        let text = scenario.with_links(&network, &links, &comment);
        super::new_file::create(&self.out, &text)?;
        let written = Scenario::parse(&Source::new(&self.out.to_string_lossy(), text.as_bytes()))?;
        let comparison =
            comparison.map(|it| format!("\n\n{}", terminal::table(&it))).unwrap_or_default();
        terminal::print(&format!(
            "{}\n\n{comment}\nScenario: {}{comparison}",
            terminal::table(&table(&written)),
            self.out.display()
        ))?;
        Ok(Exit::Success)
    }

    /// `None` if it was interrupted.
    async fn measure(&self) -> anyhow::Result<Option<Captured>> {
        let (scenario, network) = self.network.load(None)?;
        let requirements = Requirements {
            expected_duration: self.duration,
            longest_measurement: self.duration,
            ..Requirements::of_networks(&scenario, [&network])
        };
        let no_sim = "the simulator has no real paths to capture";
        let mut runner = self.hosts.real_runner(&scenario, requirements, no_sim).await?;
        let mut interruption = Interruption::listen(&[])?;
        terminal::note(&format!("Measuring for {}.", units::show_time(self.duration)));
        let outcome =
            interruption.run_until_signal(runner.capture(&scenario, &network, self.duration)).await;
        runner.close().await;
        let Some((links, clock_error)) = outcome.transpose()? else { return Ok(None) };
        let comment = format!(
            "Measured at {:.0}, for {}. Round trips need no clock;\n\
             how each is split between its two directions may be off by {:.2} ms.\n\
             Bandwidth, MTUs, NATs and firewalls are not measured.",
            jiff::Timestamp::now(),
            units::show_time(self.duration),
            units::millis(clock_error),
        );
        Ok(Some(Captured { scenario, network: network.name, links, comment, comparison: None }))
    }

    fn read_log(&self, file: &Path) -> anyhow::Result<Captured> {
        let log = Measurement::read(&Source::read_log(file)?)?;
        log.notes.iter().for_each(|note| terminal::warn(note));
        let dwell = log.links().map(|it| it.dwell).into_iter().max().unwrap_or_default();
        let scenario = match &self.network.scenario {
            Some(given) => Scenario::parse_for_lab(&super::scenario_args::source(Some(given))?)?,
            None => {
                // A hundred draws of each delay reach its p99.
                let seconds = (100 * dwell).as_secs().clamp(10, 120);
                let text = format!("{TWO_HOSTS}\nduration: {seconds}s");
                Scenario::parse(&Source::new("ping", text.as_bytes()))?
            }
        };
        let (hosts, ways) = (scenario.hosts.all(), log.links_for(scenario.tick_rate.period()));
        let server = hosts.iter().position(|host| host.name == "server").unwrap_or(0);
        let directions = scenario.hosts.directions().map(|(from, to)| (from.index(), to.index()));
        let links =
            directions.map(|(from, to)| ((from, to), ways[usize::from(from == server)])).collect();
        let split = if log.has_directions() {
            format!("with {} as its server", hosts[server].name)
        } else {
            "which cannot tell the two directions apart".to_owned()
        };
        Ok(Captured {
            comment: format!("From {}, {split}.\nBandwidth is not measured.", log.format),
            comparison: Some(comparison(&log, &ways, &scenario)),
            network: self.network.network.clone().unwrap_or("captured".to_owned()),
            scenario,
            links,
        })
    }
}

/// The model is shown at the tick rate too, since a slow packet holds up those close behind it a little.
fn comparison(log: &Measurement, links: &[Link; 2], scenario: &Scenario) -> Table {
    let mut table =
        Table::new(&["round trips", "count", "min ms", "median ms", "p99 ms", "loss", "burst"], 1);
    let at_tick_rate = format!("model at {}", units::show_rate(scenario.tick_rate));
    for (name, figures) in [
        ("log", log.figures()),
        ("model", Figures::of_model(&log.links(), log.spacing())),
        (&at_tick_rate, Figures::of_model(links, scenario.tick_rate.period())),
    ] {
        let time = |time: Option<Duration>| {
            time.map_or("-".to_owned(), |it| format!("{:.2}", units::millis(it)))
        };
        table.rows.push(vec![
            name.to_owned(),
            figures.count.to_string(),
            time(Some(figures.minimum)),
            time(figures.percentiles.map(|[median, _]| median)),
            time(figures.percentiles.map(|[_, p99]| p99)),
            format!("{:.1}%", 100.0 * figures.loss),
            figures.burst.map_or("-".to_owned(), |burst| format!("{burst:.1}")),
        ]);
    }
    table
}

fn table(scenario: &Scenario) -> Table {
    let (hosts, links) = (&scenario.hosts, scenario.networks[0].spec(&scenario.hosts));
    let mut table = Table::new(&["direction", "link", "round trip"], 2);
    for (from, to) in hosts.directions() {
        let round_trip = units::millis(links.path(from, to).delay + links.path(to, from).delay);
        table.rows.push(vec![
            format!("{} -> {}", hosts.name(from), hosts.name(to)),
            describe_link(&links.path(from, to)),
            units::decimal(round_trip, 2) + "ms",
        ]);
    }
    table
}
