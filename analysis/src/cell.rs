//! Repeats merged into one figure per point and network.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_model::{Column, Merge, Metric, Series, Statistic};
use paddlebench_scenario::{EdgeSelector, Network, Point, Selector, SweepKey, Trial, metric_named};

use crate::edge::{Pooled, Ranked, lowest_where, set_worst};
use crate::folder::columns;
use crate::gate::interval::{Interval, Looks};
use crate::gate::part::Side;
use crate::histograms::HistogramId;
use crate::{Folder, Row, Shortfall, column};

use crate::Track;
use paddlebench_model::Scale;

/// One point on one network, over its repeats.
pub struct Cell<'a> {
    /// The run that it is of.
    pub folder: &'a Folder,
    /// Its network.
    pub network: &'a Network,
    /// Its point.
    pub point: &'a Point,
    /// The summary row of each valid repeat.
    pub valid: Vec<&'a Row>,
    /// Those of the attempts in which the user's programs were started, and which the harness made invalid.
    /// A built-in protocol has none, since it is seeded, and so does the same again when retried.
    pub invalid: Vec<&'a Row>,
    /// How many repeats the run set out to do, or with `repeats: auto` got to.
    pub planned: u32,
    /// The repeats whose last attempt is stored, valid or not.
    pub finished: BTreeSet<u32>,
    /// Each metric, merged over the valid repeats.
    pub merged: Row,
}

impl Cell<'_> {
    /// The time that its figures lead with. `None` for programs of which none was measured.
    pub fn leading_series(&self) -> Option<Series> {
        leading_series(self.point, &self.merged)
    }

    /// The one metric that says most about it: its workload's `headline`, or else the p99 of its leading
    /// time, or else the first of its [usual ones](Self::usual_metrics).
    pub fn headline(&self) -> Option<&'static Metric> {
        let tail = self.leading_series().map(|it| Metric::of_series(it, Statistic::PerMille(990)));
        self.point.headline.or(tail).or_else(|| self.usual_metrics(&[]).first().copied())
    }

    /// Its network's label and its point's name.
    pub fn name(&self) -> (String, String) {
        (self.network.label(), self.point.name.clone())
    }

    /// The line of a timeline that goes with a metric, and what converts its values to milliseconds.
    pub fn track_of(&self, metric: &Metric) -> Option<(Track, f64)> {
        let to_ms = self.folder.scenario.unit_of(metric).and_then(|unit| Scale::factor(unit, "ms"));
        let custom = Metric::custom_name(metric.column).map(|name| Track::Custom(name.to_owned()));
        let series =
            metric.series().or(self.leading_series()).map(|series| (Track::Time(series), 1.0));
        custom.zip(to_ms).or(series)
    }

    /// The valid repeat in which a metric was highest, among those that have a timeline.
    pub fn worst_repeat(&self, metric: &Metric) -> Option<&Row> {
        let has_timeline =
            |row: &&Row| crate::timeline::path(&self.folder.path, row.cell(column::TRIAL)).exists();
        let value = |row: &Row| row.number(metric.column).unwrap_or(0.0);
        self.valid
            .iter()
            .rev()
            .copied()
            .filter(has_timeline)
            .max_by(|a, b| value(a).total_cmp(&value(b)))
    }

    /// The metrics to show unless the user names others. `of_deliveries` are added to latency.
    pub fn usual_metrics(&self, of_deliveries: &[&str]) -> Vec<&'static Metric> {
        let mut names = Vec::new();
        match self.leading_series() {
            Some(timing) => {
                names.extend(timing.percentiles().map(|column| column.name));
                names.extend(of_deliveries.iter().filter(|_| timing == Series::Latency));
                names.extend(
                    (timing == Series::PacketDelay).then_some(column::PACKET_GAP_P99_MS.name),
                );
                names.extend(self.point.runs_until_exit().then_some(column::RUN_TIME_MS.name));
            }
            None => {
                let custom = self.folder.custom_metrics.iter();
                names.extend(custom.map(|name| Metric::of_custom(name)[1].column));
                names.extend(self.point.runs_until_exit().then_some(column::RUN_TIME_MS.name));
                names.push(column::UP_KBPS.name);
                names.retain(|name| self.merged.number(name).is_some());
            }
        }
        let others = names.into_iter().flat_map(|name| metric_named(name));
        self.point
            .headline
            .into_iter()
            .chain(others.filter(|it| Some(*it) != self.point.headline))
            .collect()
    }

    /// The samples of a series on its worst edge, as their number and as the time at each rank.
    pub fn percentiles(&self, series: Series) -> Option<(u64, impl Fn(u64) -> f64)> {
        let part =
            self.worst_part(Metric::of_series(series, Statistic::PerMille(990)), None).ok()?;
        let count = part
            .ranked(&part.repeats, part.treatment(), Side::High)
            .iter()
            .map(Ranked::count)
            .sum();
        Some((count, move |rank| {
            let ranked = part.ranked(&part.repeats, part.treatment(), Side::High);
            lowest_where(|limit| ranked.iter().map(|it| it.count_up_to(limit)).sum::<u64>() >= rank)
        }))
    }

    /// Beside a crowd of bots, the cores that each other role used.
    pub fn servers_cpu(&self) -> BTreeMap<String, f64> {
        let (bots, others): (Vec<_>, Vec<_>) =
            self.point.programs().iter().partition(|it| self.point.is_bots(it));
        let metric = Metric::of_column(column::CPU_CORES.name).filter(|_| !bots.is_empty());
        let spans = metric.into_iter().flat_map(|it| self.spans(it, &EdgeSelector::every_edge()));
        let known = spans.filter(|(edge, span)| {
            span.low == span.high && others.iter().any(|it| it.role_name() == edge.from)
        });
        known.map(|(edge, span)| (edge.from, span.low)).collect()
    }

    /// Its point and its network.
    pub fn title(&self) -> String {
        format!("{} on {}", self.point.label, self.network.label())
    }

    /// `other` may be of another run.
    pub fn has_network_of(&self, other: &Cell) -> bool {
        self.network.name == other.network.name
            && self.network.coordinates == other.network.coordinates
    }

    /// How many trials keep the run from passing because they are invalid or were not run.
    /// With `repeats: auto`, later repeats replace invalid ones, up to a third of all.
    pub fn trials_lacking(&self) -> usize {
        let (scenario, planned, valid) =
            (&self.folder.scenario, self.planned as usize, self.valid.len());
        let are_replaced = scenario.has_auto_repeats()
            && valid >= scenario.repeats() as usize
            && 3 * valid >= 2 * planned;
        planned.saturating_sub(if are_replaced { self.finished.len() } else { valid })
    }

    pub(crate) fn trial_time(&self) -> Duration {
        let (scenario, network, point) = (&self.folder.scenario, self.network, self.point);
        Trial { number: 1, scenario, network, point, repeat: 1 }.expected_time()
    }

    /// The new level of latency in milliseconds, if every repeat that never recovered settled at one.
    pub fn settled_level(&self) -> Option<f64> {
        let mut unrecovered =
            self.valid.iter().filter(|row| row.get(column::UNRECOVERED) > Some(0));
        self.merged
            .get(column::SETTLED_LATENCY_MS)
            .filter(|_| unrecovered.all(|row| row.get(column::SETTLED_LATENCY_MS).is_some()))
    }

    /// The same point among `others`. Failing that, a point with the same label, which differs only
    /// in options that are not swept.
    pub fn matching_cell<'b>(
        &self,
        others: impl Iterator<Item = &'b Cell<'b>> + Clone,
    ) -> Option<&'b Cell<'b>> {
        let exact = others.clone().find(|other| other.point.name == self.point.name);
        exact.or_else(|| others.clone().find(|other| other.point.label == self.point.label))
    }

    /// The radius of the 95% confidence interval of a column, or with `first`, of its paired
    /// difference from that cell.
    pub fn uncertainty(&self, column: Column<f64>, first: Option<&Self>) -> Option<f64> {
        let value = |row: &&Row| {
            let Some(first) = first else { return row.get(column) };
            let paired = first
                .valid
                .iter()
                .find(|other| other.cell(column::REPEAT) == row.cell(column::REPEAT))?;
            Some(row.get(column)? - paired.get(column)?)
        };
        Some(
            Interval::of_mean(
                &self.valid.iter().filter_map(value).collect::<Vec<_>>(),
                0.0,
                Looks::One,
            )?
            .radius,
        )
    }
}

impl Folder {
    /// Every selected point on every network, with the networks of one point next to each other.
    pub fn cells(&self) -> Vec<Cell<'_>> {
        let mut cells = Vec::new();
        for (network, point, attempts) in self.attempts_by_cell() {
            let (valid, mut invalid): (Vec<&Row>, Vec<&Row>) =
                attempts.iter().partition(|row| row.is_true(column::VALID));
            invalid.retain(|row| row.get(column::PROGRAM_FAILED) == Some(false));
            let finished = attempts.iter().filter(|row| row.is_final()).map(|row| row.repeat());
            cells.push(Cell {
                folder: self,
                network,
                point,
                planned: self.planned_repeats_of(&attempts),
                finished: finished.collect(),
                merged: self.merge(&valid, point),
                valid,
                invalid,
            });
        }
        cells
    }

    /// How many repeats of each selected point and network the run set out to do, or with
    /// `repeats: auto` got to.
    pub fn planned_repeats(&self) -> Vec<u32> {
        let cells = self.attempts_by_cell();
        cells.iter().map(|(_, _, attempts)| self.planned_repeats_of(attempts)).collect()
    }

    fn planned_repeats_of(&self, attempts: &[&Row]) -> u32 {
        let last_started = attempts.iter().map(|row| row.repeat()).max().unwrap_or(0);
        if self.is_of_explain() {
            last_started
        } else {
            last_started.clamp(self.scenario.repeats(), self.scenario.max_repeats())
        }
    }

    fn attempts_by_cell(&self) -> Vec<(&Network, &Point, Vec<&Row>)> {
        let mut attempts: BTreeMap<(&str, String), Vec<&Row>> = BTreeMap::new();
        for row in &self.summary {
            attempts
                .entry((row.cell(column::POINT), row.cell(column::NETWORK_POINT).to_owned()))
                .or_default()
                .push(row);
        }
        let mut cells = Vec::new();
        for (network, point) in self.scenario.cells() {
            let own = attempts.remove(&(point.name.as_str(), network.label()));
            // A search runs only the cells that it needs.
            if self.only.matches(network, point, &self.scenario)
                && (own.is_some() || self.search.is_none())
            {
                cells.push((network, point, own.unwrap_or_default()));
            }
        }
        if self.search.is_some() {
            cells.sort_by_cached_key(|(network, point, _)| self.place_by_value(network, point));
        }
        cells
    }

    /// Sorts a search's cells, which it found in no useful order, by workload, point and network.
    fn place_by_value(&self, network: &Network, point: &Point) -> impl Ord + use<> {
        let millionths = |key: SweepKey| {
            let value = Selector::value(key.name(), network, point, &self.scenario)?;
            key.parse(&value).ok().map(|number| (number * 1e6) as i128)
        };
        let options = point.kind.options().map(|spec| SweepKey::new(spec.key));
        let of_point = options.chain(point.coordinates.iter().map(|(key, _)| key));
        (
            self.scenario.points.iter().position(|it| it.workload == point.workload),
            Vec::from_iter(of_point.map(millionths)),
            point.name.clone(),
            Vec::from_iter(network.coordinates.iter().map(|(key, _)| millionths(key))),
        )
    }

    /// The rows of `comparison.csv`: one for each point and network, merged over its valid repeats.
    pub fn comparison(&self) -> Vec<Row> {
        let (cells, swept) = (self.cells(), self.scenario.swept_keys());
        let mut rows = Vec::new();
        for group in cells.chunk_by(|a, b| a.point.name == b.point.name) {
            for (index, cell) in group.iter().enumerate() {
                let mut row = cell.merged.clone();
                columns::describe(&mut row, (cell.network, cell.point), &self.scenario, &swept);
                row.set(column::REPEATS, u64::from(cell.planned));
                row.set(column::VALID_REPEATS, cell.valid.len() as u64);
                for column in columns::all_metrics(&self.custom_metrics)
                    .map(|metric| metric.column)
                    .filter(|_| index > 0)
                {
                    let both = cell.merged.number(column).zip(group[0].merged.number(column));
                    row.set_by_name(
                        &format!("{column}_change"),
                        both.map(|(this, first)| this - first),
                    );
                }
                for column in columns::WITH_INTERVALS {
                    row.set_by_name(
                        &format!("{}_ci95", column.name),
                        cell.uncertainty(column, None),
                    );
                    let of_change = cell.uncertainty(column, Some(&group[0])).filter(|_| index > 0);
                    row.set_by_name(&format!("{}_change_ci95", column.name), of_change);
                }
                rows.push(row);
            }
        }
        rows
    }

    fn merge(&self, trials: &[&Row], point: &Point) -> Row {
        let (mut row, mut pooled) = (Row::default(), Pooled::new());
        self.histograms_where(trials, |id| matches!(id, HistogramId::Player(_)))
            .set_worst_player(&mut row);
        for metric in columns::all_metrics(&self.custom_metrics) {
            row.set_by_name(metric.column, merge_column(metric, trials));
        }
        for edge in trials.iter().flat_map(|trial| self.edges_of(trial)) {
            pooled
                .entry(&edge.key)
                .or_default()
                .push((Ranked::of(self.samples_of(edge)), edge.tally));
        }
        set_worst(&mut row, pooled, point, &self.scenario);
        row
    }
}

/// The time that says most about a trial, or about several merged. What a program reports or is
/// called for comes before what its packets show.
pub fn leading_series(point: &Point, row: &Row) -> Option<Series> {
    let built_in = (!point.kind.is_programs()).then_some(Series::Latency);
    let has = |series: &Series| Shortfall::of(row, *series).expected > 0.0;
    let is_count = |name: &&str| Metric::custom_name(name).is_some() && name.ends_with("_count");
    let has_own_figures = row.get(column::RUN_TIME_MS).is_some()
        || row.column_names().filter(is_count).any(|name| row.number(name) > Some(0.0));
    let all = [Series::Latency, Series::Call, Series::RoundTrip, Series::Response, Series::Own];
    (point.headline.and_then(Metric::series).or(built_in))
        .or_else(|| all.into_iter().find(has))
        .or(Some(Series::PacketDelay).filter(|it| has(it) && !has_own_figures))
        .or(row.get(column::RESPONSE_EXPECTED).map(|_| Series::Response))
}

pub(crate) fn merge_column(metric: &Metric, trials: &[&Row]) -> Option<f64> {
    let values = || trials.iter().filter_map(|row| Some((row.number(metric.column)?, *row)));
    let mean = |weight: &dyn Fn(&Row) -> f64| {
        let total: f64 = values().map(|(_, row)| weight(row)).sum();
        (total > 0.0).then(|| values().map(|(value, row)| value * weight(row)).sum::<f64>() / total)
    };
    // What never ended took infinitely long.
    let unending = [
        (column::RECOVERY_MS, column::UNRECOVERED),
        (column::FAILOVER_MS, column::FAILOVERS_UNFINISHED),
    ];
    for (time, count) in unending {
        if metric.column == time.name && trials.iter().any(|row| row.float(count) > Some(0.0)) {
            return Some(f64::INFINITY);
        }
    }
    match metric.merge {
        Merge::Sum => values().map(|(value, _)| value).reduce(|a, b| a + b),
        Merge::Min => values().map(|(value, _)| value).reduce(f64::min),
        Merge::Max => values().map(|(value, _)| value).reduce(f64::max),
        Merge::Mean => mean(&|_| 1.0),
        // The weight is at least 1, because a single player delivers to nobody but still has an
        // order error.
        Merge::WeightedBy(column) => mean(&|row| row.number(column).unwrap_or(0.0).max(1.0)),
        Merge::Histogram(..) | Merge::WorstPlayer(_) | Merge::Custom(_) => None,
    }
}
