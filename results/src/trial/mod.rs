//! From one trial's records to its rows.

mod games;
mod link;
mod seconds;
mod validity;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use paddlebench_netcode::{HostId, Layout};
use paddlebench_scenario::{Series, Statistic, Trial};

pub use self::link::{DelayCheck, LinkRecord};
use self::seconds::Seconds;
use crate::folder::columns;
use crate::histograms::{Histograms, Of, set_latency};
use crate::{Distribution, HostRecord, PairRecord, Row, Slice, Traffic};

/// Gathers a trial's records as they come in.
pub struct Tally {
    scratch: std::path::PathBuf,
    seconds: Seconds,
    sent: BTreeMap<HostId, u64>,
    /// By sender and receiver: how many arrived, and the row so far.
    pairs: BTreeMap<(HostId, HostId), (u64, Row)>,
    hosts: BTreeMap<HostId, HostRecord>,
    histograms: Histograms,
}

/// What the controller knows of a trial.
pub struct Circumstances {
    pub attempt: u32,
    pub started: SystemTime,
    pub backend: String,
    pub shaper: String,
    pub layout: Layout,
    pub links: Vec<LinkRecord>,
    pub clock_error: Option<Duration>,
    /// Why the trial was cut short.
    pub failure: Option<String>,
}

impl Circumstances {
    /// The layout, with Tmax as the probes found it.
    pub fn measured_layout(&self) -> Layout {
        let measured = |link: &LinkRecord| {
            let added = link.delay.and_then(|check| check.measured_ms);
            let ms = link.path_delay_ms
                + added.unwrap_or(paddlebench_scenario::units::millis(link.link.delay));
            ((link.from, link.to), Duration::from_secs_f64(ms.max(0.0) / 1e3))
        };
        let delays: BTreeMap<_, _> = self.links.iter().map(measured).collect();
        let tmax = self
            .layout
            .tmax_under(&|from, to| delays.get(&(from, to)).copied().unwrap_or_default());
        Layout { tmax, ..self.layout.clone() }
    }
}

/// One try at a trial, ready to be stored.
pub struct Attempt {
    pub summary: Row,
    pub(crate) pairs: Vec<Row>,
    pub(crate) links: Vec<Row>,
    pub(crate) timeline: Vec<Row>,
    pub(crate) replay: Vec<Row>,
    /// Compressed, in a nameless file.
    pub(crate) arrivals: Option<std::fs::File>,
    pub(crate) histograms: Histograms,
    pub(crate) started: SystemTime,
    pub(crate) duration: Duration,
}

impl Attempt {
    /// An invalid trial is tried once more.
    pub fn is_final(&self) -> bool {
        self.summary.is_final()
    }
}

impl Row {
    /// Whether this row of `summary.csv` is its trial's last.
    pub fn is_final(&self) -> bool {
        self.is("valid") || self.text("attempt") != "1"
    }
}

impl Tally {
    /// Delivery orders wait in a nameless file in `scratch`, so that memory stays flat.
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self {
            scratch: scratch.to_owned(),
            seconds: Seconds::new(tempfile::tempfile_in(scratch)?),
            sent: BTreeMap::new(),
            pairs: BTreeMap::new(),
            hosts: BTreeMap::new(),
            histograms: Histograms::default(),
        })
    }

    pub fn add_slice(&mut self, host: HostId, slice: &Slice) -> io::Result<()> {
        *self.sent.entry(host).or_default() += slice.sent;
        self.seconds.add(host, slice)
    }

    pub fn add_pair(&mut self, to: HostId, pair: &PairRecord) {
        self.histograms.add(Of::All(Series::Latency), &pair.latency);
        self.histograms.add(Of::Player(to.index()), &pair.latency);
        self.pairs.insert((pair.from, to), (pair.latency.count(), pair_row(pair)));
    }

    pub fn add_host(&mut self, host: HostId, mut record: HostRecord) {
        self.histograms.add(Of::All(Series::Own), &std::mem::take(&mut record.own_latency));
        self.histograms.add(Of::All(Series::RoundTrip), &std::mem::take(&mut record.round_trip));
        self.hosts.insert(host, record);
    }

    pub fn conclude(mut self, trial: &Trial, known: Circumstances) -> io::Result<Attempt> {
        let mut key = Row::default();
        key.set("trial", trial.number);
        key.set("attempt", known.attempt);
        key.set("network", &trial.network.name);
        let mut summary = key.clone();
        columns::describe(&mut summary, trial.point, &trial.scenario.hosts);
        summary.set("repeat", trial.repeat);
        summary.set("backend", &known.backend);
        summary.set("shaper", &known.shaper);
        if let Some(hub) = known.layout.hub {
            summary.set("hub", trial.scenario.hosts.name(hub));
        }

        // Part of a trial's records would make figures that look whole and are not.
        let (mut pairs, mut timeline, mut replay, mut arrivals) = Default::default();
        if known.failure.is_none() {
            let mut games = games::Games::new(trial, &known.layout);
            timeline = self.seconds.conclude(&key, trial, &mut games, &mut summary)?;
            replay = games.conclude(&key, &mut summary);
            if trial.point.protocol.has_receive_queue {
                arrivals = Some(self.seconds.pack_arrivals(tempfile::tempfile_in(&self.scratch)?)?);
            }
            pairs = self.pair_rows(&key, trial);
            self.histograms.fill(&mut summary);
            set_bound(&mut summary, trial, &known);
            self.set_host_metrics(&mut summary, trial, &known);
        } else {
            self.histograms = Histograms::default();
        }
        // A player's own inputs may never cross a link, so they count only for a lone player.
        let series = if known.layout.players.len() > 1 { Series::Latency } else { Series::Own };
        let samples = self.histograms.series(series).map_or(0, Distribution::count);
        let reasons = validity::reasons(trial, &known, &self.hosts, samples);
        summary.set("valid", reasons.is_empty());
        summary.set("invalid_reason", reasons.join("; "));
        Ok(Attempt {
            links: known.links.iter().map(|link| link.row(&key, &trial.scenario.hosts)).collect(),
            summary,
            pairs,
            timeline,
            replay,
            arrivals,
            histograms: self.histograms,
            started: known.started,
            duration: trial.scenario.duration,
        })
    }

    fn pair_rows(&mut self, key: &Row, trial: &Trial) -> Vec<Row> {
        let finish = |((from, to), (delivered, mut row)): ((HostId, HostId), (u64, Row))| {
            ["trial", "attempt", "network"]
                .iter()
                .for_each(|column| row.set(column, key.text(column)));
            row.set("from", trial.scenario.hosts.name(from));
            row.set("to", trial.scenario.hosts.name(to));
            set_counts(&mut row, self.sent.get(&from).copied().unwrap_or(0), delivered);
            row
        };
        std::mem::take(&mut self.pairs).into_iter().map(finish).collect()
    }

    fn set_host_metrics(&self, row: &mut Row, trial: &Trial, known: &Circumstances) {
        let all = || self.hosts.values();
        let players = || known.layout.players.iter().filter_map(|host| self.hosts.get(host));
        let worst_p99 = |lateness: fn(&HostRecord) -> &Distribution| {
            all().filter_map(|host| lateness(host).get(Statistic::PerMille(990))).reduce(f64::max)
        };
        // The window is a whole number of ticks, which `duration` need not be.
        let window = trial.window();
        let seconds = f64::from(window.end.0 - window.start.0) / trial.scenario.tick_rate.hertz();
        let kbps = |bytes: fn(Traffic) -> u64| {
            let bits = 8 * players().map(|host| bytes(host.traffic)).sum::<u64>();
            bits as f64 / 1e3 / seconds / players().count().max(1) as f64
        };
        let mut ticks = Distribution::default();
        all().for_each(|host| ticks.merge(&host.tick_lateness));
        let shaped = known.links.iter().filter_map(|link| link.window);

        if players().count() > 1 {
            row.set_time("max_gap_ms", players().map(|host| host.max_gap).max());
        }
        row.set_time("tmax_ms", known.layout.tmax);
        if let Some(lost) = shaped.map(|link| link.lost + link.queue_drops).reduce(|a, b| a + b) {
            row.set("packets_lost", lost);
        }
        row.set_number("tick_late_mean_ms", ticks.get(Statistic::Mean));
        row.set_number("tick_late_p99_ms", worst_p99(|host| &host.tick_lateness));
        row.set_number("shaper_late_p99_ms", worst_p99(|host| &host.release_lateness));
        row.set_number("late_max_ms", all().map(validity::worst_lateness).reduce(f64::max));
        row.set_time("clock_error_ms", known.clock_error);
        row.set("negative_latencies", all().map(|host| host.negative_latencies).sum::<u64>());
        row.set("rejected", all().map(|host| host.rejected).sum::<u64>());
        row.set_number("up_kbps", kbps(|traffic| traffic.sent));
        row.set_number("down_kbps", kbps(|traffic| traffic.received));
    }
}

/// The paper's bound on latency, from the links as they were measured.
fn set_bound(summary: &mut Row, trial: &Trial, known: &Circumstances) {
    let layout = known.measured_layout();
    let Some(tmax) = layout.tmax else { return };
    let timeout = trial.setup(HostId(0), layout).flush_timeout();
    summary.set_time("flush_timeout_ms", timeout);
    summary.set_time("measured_tmax_ms", tmax);
    summary.set_time("latency_bound_ms", 2 * tmax + timeout);
    // A histogram gives a maximum up to a thousandth too high.
    if let Some((max, bound)) =
        summary.number("latency_max_ms").zip(summary.number("latency_bound_ms"))
    {
        summary.set("bound_held", max <= bound * 1.001);
    }
}

fn pair_row(pair: &PairRecord) -> Row {
    let mut row = Row::default();
    set_latency(&mut row, &pair.latency);
    row.set_share("reordered", pair.reordered, pair.latency.count());
    let (total, steps) = pair.variation;
    row.set_time("ipdv_mean_ms", (steps > 0).then(|| total.div_f64(steps as f64)));
    let spread = pair.latency.get(Statistic::PerMille(990)).zip(pair.latency.get(Statistic::Min));
    row.set_number("pdv_p99_ms", spread.map(|(p99, least)| p99 - least));
    row
}

fn set_counts(row: &mut Row, expected: u64, delivered: u64) {
    row.set("expected", expected);
    row.set("delivered", delivered);
    row.set("undelivered", expected.saturating_sub(delivered));
}
