use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use paddlebench_control::{Distribution, GaugeStats, OrderLog, Sample, Slice};
use paddlebench_model::Series;
use paddlebench_netcode::{Gauge, HostId};
use paddlebench_scenario::{Trial, units};

use super::games::GameComparison;
use super::set_counts;
use crate::histograms::set_statistics;
use crate::order::Disagreement;
use crate::{Row, column};

/// The columns of each gauge's mean and maximum.
const GAUGES: [(Gauge, column::Column<f64>, Option<column::Column<f64>>); 10] = [
    (Gauge::Find, column::FIND_MEAN_MS, None),
    (Gauge::Held, column::AGGREGATION_MEAN_MS, None),
    (Gauge::Queued, column::QUEUE_MEAN_MS, None),
    (Gauge::Entropy, column::ENTROPY_MEAN, Some(column::ENTROPY_MAX)),
    (Gauge::Stall, column::STALL_MEAN_MS, Some(column::STALL_MAX_MS)),
    (Gauge::OwnPaddle, column::OWN_PADDLE_DELAY_MS, None),
    (Gauge::Correction, column::CORRECTION_MEAN_PX, Some(column::CORRECTION_MAX_PX)),
    (Gauge::Starved, column::STARVED_FRAMES, None),
    (Gauge::Frozen, column::FROZEN_FRAMES, None),
    (Gauge::Miss, column::MISS_RATE, None),
];

/// A trial's slices, kept on disk until it is over. Processing them sooner would take CPU time from
/// agents on the same machine.
pub(super) struct SliceSpool {
    spool: File,
    length: u64,
    /// For each second: the host, offset and length of each of its slices in the spool.
    index: BTreeMap<u32, Vec<(HostId, u64, u32)>>,
}

#[derive(Default)]
struct Totals {
    expected: u64,
    arrived: u64,
    delivered: u64,
    applied: u64,
    forced: u64,
    discarded: u64,
    reordered: u64,
    gauges: BTreeMap<Gauge, GaugeStats>,
}

impl SliceSpool {
    pub(super) fn new(spool: File) -> Self {
        Self { spool, length: 0, index: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, host: HostId, slice: &Slice) -> io::Result<()> {
        let bytes = postcard::to_stdvec(slice).map_err(io::Error::other)?;
        self.spool.write_all(&bytes)?;
        self.index.entry(slice.second).or_default().push((host, self.length, bytes.len() as u32));
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Returns the rows of `timeline.csv`, and sets the whole trial's counts and order metrics in
    /// `summary`.
    pub(super) fn finish(
        &self,
        key: &Row,
        trial: &Trial,
        games: &mut GameComparison,
        mut add_samples: impl FnMut(&[(HostId, Sample)]) -> io::Result<()>,
        summary: &mut Row,
    ) -> io::Result<Vec<Row>> {
        let event_labels = trial.network.event_labels();
        let has_queue = trial.point.kind.has_receive_queue();
        let mut timeline = Vec::new();
        let mut whole = Totals::default();
        let mut disagreement = Disagreement::default();
        // Seconds in which nothing happened get a row too.
        let last = self
            .index
            .range(..=trial.scenario.duration.as_secs() as u32 + 1)
            .next_back()
            .map_or(0, |(last, _)| *last)
            .max(last_second(trial));
        for second in 0..=last {
            let slices = self.index.get(&second).map_or(&[][..], Vec::as_slice);
            let mut totals = Totals::default();
            let mut latency = Distribution::default();
            let mut orders: BTreeMap<HostId, OrderLog> = BTreeMap::new();
            let mut samples = Vec::new();
            for &(host, offset, length) in slices {
                let mut slice = self.read(offset, length)?;
                samples.extend(slice.order.samples.drain(..).map(|sample| (host, sample)));
                games.add(host, &slice);
                totals.add(&slice);
                whole.add(&slice);
                latency.merge(&slice.latency);
                orders.entry(host).or_default().append(slice.order);
            }
            games.end_second();
            add_samples(&samples)?;
            disagreement.add(orders.into_values());
            let mut row = key.clone();
            row.set(column::SECOND, u64::from(second));
            set_statistics(&mut row, Series::Latency, &latency);
            totals.fill(&mut row, has_queue);
            row.set(column::ARRIVED, totals.arrived);
            let events = event_labels.iter().filter(|(at, _)| at.as_secs() == u64::from(second));
            let events = events.map(|(at, what)| format!("{what} at {}", units::show_time(*at)));
            row.set_text(column::EVENT, events.collect::<Vec<_>>().join("; "));
            timeline.push(row);
        }
        whole.fill(summary, has_queue);
        summary.set(column::DISAGREEMENT, disagreement.share());
        Ok(timeline)
    }

    /// Writes every host's arrivals to `file`, in the order that they came, and rewinds it.
    pub(super) fn pack_arrivals(&self, file: File) -> io::Result<File> {
        let mut slices: Vec<_> = self.index.values().flatten().collect();
        slices.sort();
        let logs = slices
            .into_iter()
            .map(|&(host, offset, length)| Ok((host, self.read(offset, length)?.arrivals)));
        crate::arrivals::pack(logs, file)
    }

    fn read(&self, offset: u64, length: u32) -> io::Result<Slice> {
        let mut bytes = vec![0; length as usize];
        self.spool.read_exact_at(&mut bytes, offset)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

/// Calls and requests are not in the slices, so programs get a row for a last part of a second too.
fn last_second(trial: &Trial) -> u32 {
    let seconds = trial.scenario.duration.as_secs_f64();
    let rows = if trial.point.kind.is_programs() { seconds.ceil() } else { seconds.floor() };
    (rows as u32).saturating_sub(1)
}

impl Totals {
    fn add(&mut self, slice: &Slice) {
        self.expected += slice.expected;
        self.arrived += slice.arrived;
        self.delivered += slice.latency.count();
        self.applied += slice.applied;
        self.forced += slice.forced;
        self.discarded += slice.discarded;
        self.reordered += slice.reordered;
        for (gauge, reading) in slice.gauges.iter() {
            self.gauges.entry(*gauge).or_default().merge(*reading);
        }
    }

    fn fill(&self, row: &mut Row, has_queue: bool) {
        set_counts(row, self.expected, self.delivered);
        row.set_share(column::REORDERED, self.reordered, self.delivered);
        let mean = |gauge| self.gauges.get(&gauge).map(GaugeStats::mean);
        for (gauge, mean_column, max_column) in GAUGES {
            row.set(mean_column, mean(gauge));
            if let Some(column) = max_column {
                row.set(column, self.gauges.get(&gauge).map(|it| it.max))
            }
        }
        // Every input has the same number of receivers, so the mean time of flooding is the mean
        // transit time minus the mean time to find the predecessor.
        row.set(
            column::FLOOD_MEAN_MS,
            mean(Gauge::Transit).zip(mean(Gauge::Find)).map(|(both, find)| both - find),
        );
        row.set(column::STROKES, self.gauges.get(&Gauge::Miss).map(|strokes| strokes.count));
        if has_queue {
            row.set_share(
                column::ORDER_ERROR,
                self.forced + self.discarded,
                self.applied + self.discarded,
            );
            row.set(column::DISCARDED, self.discarded);
        }
    }
}
