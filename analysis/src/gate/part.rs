//! One edge's operations for one metric, repeat by repeat, and the metric's best and worst case.

use std::borrow::Cow;
use std::collections::BTreeSet;

use paddlebench_model::{Basis, Counted, Doubt, Kind, Merge, Metric, Scale, Series, Statistic};
use paddlebench_scenario::{EdgeSelector, Program};

use super::allowance::Treatment;
use crate::cell::merge_column;
use crate::edge::{Edge, EdgeKey, Ranked, Samples, Tally, statistic};
use crate::histograms::HistogramId;
use crate::{Caveat, Cell, Row, column};

/// Where the operations of unknown outcome are put.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Low,
    High,
}

/// What to read from a cell.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) metric: &'static Metric,
    pub(crate) edges: &'a EdgeSelector,
    /// The unit that a custom metric is wanted in.
    pub(crate) unit: Option<&'a str>,
    /// The same point in another run. What its roles gave there, they owe here.
    pub(crate) precedent: Option<&'a Cell<'a>>,
}

/// One edge, or the whole trial for a metric that has no edges.
pub(crate) struct Part<'a> {
    pub(crate) cell: &'a Cell<'a>,
    pub(crate) metric: &'static Metric,
    pub(crate) basis: Basis,
    pub(crate) edge: Option<EdgeKey>,
    pub(crate) repeats: Vec<Repeat<'a>>,
    pub(crate) doubt: Option<(Doubt, String)>,
}

#[derive(Clone)]
pub(crate) struct Repeat<'a> {
    pub(crate) trial: &'a Row,
    /// The row that holds the metric's own column.
    figures: Option<&'a Row>,
    samples: Cow<'a, Samples>,
    scale: f64,
    own: Tally,
    /// The counts that an allowance is held against. For one player they are those of all.
    pub(crate) tally: Tally,
}

impl<'a> Repeat<'a> {
    fn of_counts(trial: &'a Row, figures: Option<&'a Row>, tally: Tally) -> Self {
        Self {
            trial,
            figures,
            samples: Cow::Owned(Samples::default()),
            scale: 1.0,
            own: tally,
            tally,
        }
    }
}

impl<'a> Part<'a> {
    /// Every part that the query covers. There is at least one.
    pub(crate) fn all(cell: &'a Cell<'a>, query: Query) -> Result<Vec<Self>, Caveat> {
        let (metric, basis) = (query.metric, query.metric.basis());
        let empty = Self {
            cell,
            metric,
            basis: basis.clone(),
            edge: None,
            repeats: Vec::new(),
            doubt: None,
        };
        let parts = match basis {
            _ if cell.valid.is_empty() => return Err(Caveat::NoValidTrial),
            Basis::WorstPlayer(_) => empty.of_trials().by_player(),
            _ if basis.is_by_edge() => empty.by_edge(query)?,
            _ => vec![empty.of_trials()],
        };
        if parts.is_empty() { Err(Caveat::NoMetric(metric.name())) } else { Ok(parts) }
    }

    pub(crate) fn tally(&self) -> Tally {
        self.repeats.iter().map(|it| it.tally).sum()
    }

    fn with(
        &self,
        edge: Option<EdgeKey>,
        repeats: Vec<Repeat<'a>>,
        doubt: Option<(Doubt, String)>,
    ) -> Self {
        Self {
            cell: self.cell,
            metric: self.metric,
            basis: self.basis.clone(),
            edge,
            repeats,
            doubt,
        }
    }

    fn of_trials(self) -> Self {
        let is_wanted = |edge: &&Edge| {
            self.basis.late_series().is_some_and(|it| edge.key.kind == Kind::Time(it))
        };
        let edges = |trial| self.cell.folder.edges_of(trial).iter().filter(is_wanted);
        let tally = |edge: &Edge| match self.basis {
            // A program that exits well may have left a message of its own protocol unanswered.
            Basis::RunTime => Tally { failed: edge.tally.errors, unknown: 0, ..edge.tally },
            _ => edge.tally,
        };
        let repeats = self
            .cell
            .valid
            .iter()
            .map(|trial| Repeat::of_counts(trial, Some(trial), edges(trial).map(tally).sum()));
        self.with(
            None,
            repeats.collect(),
            self.cell.valid.iter().flat_map(|trial| edges(trial)).find_map(Edge::doubt),
        )
    }

    fn by_player(self) -> Vec<Self> {
        let (folder, hosts) = (self.cell.folder, self.cell.folder.scenario.hosts.all());
        let mut players = vec![Vec::new(); hosts.len()];
        for whole in &self.repeats {
            let histograms =
                folder.histograms_where(&[whole.trial], |id| matches!(id, HistogramId::Player(_)));
            let (pairs, count) =
                (folder.pairs.of(&[whole.trial]), histograms.players().count() as u64);
            let mut failed = std::collections::BTreeMap::<&str, u64>::new();
            for pair in pairs {
                *failed.entry(pair.cell(column::TO)).or_default() +=
                    pair.get(column::UNDELIVERED).unwrap_or(0).min(1 << 40);
            }
            for (host, times) in histograms.players().filter(|(host, _)| *host < hosts.len()) {
                let failed = failed.get(&hosts[host].name[..]).copied().unwrap_or(0);
                let own = Tally {
                    done: times.count(),
                    failed,
                    errors: 0,
                    unknown: whole.tally.unknown.div_ceil(count),
                };
                players[host].push(Repeat {
                    samples: Cow::Owned(Samples::of_times(times)),
                    own,
                    ..whole.clone()
                });
            }
        }
        players
            .into_iter()
            .filter(|it| it.iter().any(|it| it.own.known() > 0))
            .map(|repeats| self.with(None, repeats, self.doubt.clone()))
            .collect()
    }

    fn by_edge(self, query: Query) -> Result<Vec<Self>, Caveat> {
        let Cell { folder, point, valid, .. } = self.cell;
        let edges = || valid.iter().flat_map(|trial| folder.edges_for(trial, query.edges));
        let mut keys =
            BTreeSet::from_iter(edges().filter(|edge| self.reads(edge)).map(|edge| &edge.key));
        // A role that gave nothing here owes what it gives on other networks, and in the other run.
        let before =
            query.precedent.into_iter().flat_map(|it| it.folder.edges_of_point(&it.point.name));
        for key in folder
            .edges_of_point(&point.name)
            .chain(before)
            .filter(|key| self.kind().as_ref() == Some(&key.kind))
        {
            let exists = |role: &str| point.role_names().contains(&role);
            let is_deaf = is_of_messages(key)
                && exists(&key.to)
                && !keys.iter().any(|known| known.to == key.to);
            if key.preset.is_none()
                && exists(&key.from)
                && (is_deaf || !keys.iter().any(|known| known.starts_at(&key.from)))
            {
                keys.insert(key);
            }
        }
        keys.retain(|key| key.is_covered(query.edges, point));
        let of_key = |key: &EdgeKey| {
            let own = || edges().filter(|edge| edge.key == *key);
            let (mut repeats, mut doubt) = (Vec::new(), own().find_map(Edge::doubt));
            let is_deaf = |trial| {
                is_of_messages(key)
                    && !folder
                        .edges_of(trial)
                        .iter()
                        .any(|it| is_of_messages(&it.key) && it.key.to == key.to)
            };
            for &trial in valid {
                let of_role = Vec::from_iter(
                    folder
                        .edges_for(trial, query.edges)
                        .iter()
                        .filter(|it| (&it.key.kind, &it.key.from) == (&key.kind, &key.from)),
                );
                if let Some(edge) = of_role.iter().find(|it| it.key == *key) {
                    repeats.push(self.repeat_of(trial, edge, query.unit)?);
                } else if of_role.is_empty() || key.preset.is_some() || is_deaf(trial) {
                    let unknown = own().map(|it| it.tally.known()).max().unwrap_or(0).max(1);
                    let silent = if of_role.is_empty() { &key.from } else { &key.to };
                    doubt.get_or_insert((Doubt::Silent, silent.clone()));
                    repeats.push(Repeat::of_counts(
                        trial,
                        None,
                        Tally { unknown, ..Tally::default() },
                    ));
                }
            }
            Ok(self.with(Some(key.clone()), repeats, doubt))
        };
        keys.into_iter().map(of_key).collect()
    }

    fn kind(&self) -> Option<Kind> {
        match &self.basis {
            Basis::Statistic(kind, _) | Basis::Count(kind, _) => Some(kind.clone()),
            Basis::FailedShare(series) => Some(Kind::Time(*series)),
            Basis::Resource => Some(Kind::Resources),
            _ => None,
        }
    }

    fn reads(&self, edge: &Edge) -> bool {
        let is_judged = self.basis == Basis::OfOutcomes
            && edge.tally.unknown > 0
            && edge.row.get(column::FAILOVERS_UNFINISHED).is_some();
        self.kind().map_or_else(
            || is_judged || merge_column(self.metric, &[&edge.row]).is_some(),
            |kind| kind == edge.key.kind,
        )
    }

    fn repeat_of(
        &self,
        trial: &'a Row,
        edge: &'a Edge,
        wanted: Option<&str>,
    ) -> Result<Repeat<'a>, Caveat> {
        let mut repeat = Repeat::of_counts(trial, Some(&edge.row), edge.tally);
        if let Basis::Statistic(kind, _) = &self.basis {
            repeat.samples = Cow::Borrowed(self.cell.folder.samples_of(edge));
            if let Kind::Custom(_) = kind {
                let units = [edge.row.cell(column::UNIT), wanted.unwrap_or_default()];
                repeat.scale = Scale::factor(units[0], units[1])
                    .ok_or_else(|| Caveat::OtherUnit(units.map(str::to_owned)))?;
            }
        }
        Ok(repeat)
    }

    /// Each repeat's operations in order, for a statistic.
    pub(crate) fn ranked<'b>(
        &self,
        repeats: &'b [Repeat],
        treatment: Treatment,
        side: Side,
    ) -> Vec<Ranked<'b>> {
        let floor = if let Basis::Statistic(Kind::Custom(_), _) = self.basis {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        let rank = |Repeat { samples, scale, own, .. }: &'b Repeat| {
            let (late, open) = treatment.apply(*own);
            let (at_floor, infinite) =
                if side == Side::Low { (open, late) } else { (0, late + open) };
            Ranked { floor, at_floor, samples, scale: *scale, infinite }
        };
        repeats.iter().map(rank).collect()
    }

    /// The metric over these repeats. A count is the mean for one.
    pub(crate) fn value(
        &self,
        repeats: &[Repeat],
        treatment: Treatment,
        side: Side,
    ) -> Option<f64> {
        let tally: Tally = repeats.iter().map(|it| it.own).sum();
        let ((late, open), is_high) = (treatment.apply(tally), side == Side::High);
        let unknown = if is_high { tally.unknown } else { 0 };
        let per_repeat = |total: f64| total / repeats.len() as f64;
        let figure = || {
            let total = merge_column(
                self.metric,
                &repeats.iter().map(|it| it.figures).collect::<Option<Vec<_>>>()?,
            )?;
            Some(if self.metric.merge == Merge::Sum { per_repeat(total) } else { total })
        };
        match &self.basis {
            Basis::Statistic(_, which) | Basis::WorstPlayer(which) => {
                let ranked = self.ranked(repeats, treatment, side);
                let which =
                    if is_high && self.is_shared() { &Statistic::PerMille(1000) } else { which };
                // The oldest folders have no custom samples to take a percentile of.
                let is_known = repeats.iter().all(|it| it.samples.has_percentiles())
                    || !matches!(which, Statistic::PerMille(..1000));
                // If every operation failed, no allowance leaves a time.
                statistic(&ranked, *which)
                    .filter(|_| is_known)
                    .or((tally.done == 0 && tally.failed > 0).then_some(f64::INFINITY))
            }
            Basis::Count(kind, counted) => {
                let count = match counted {
                    Counted::Expected => tally.known(),
                    Counted::Done => tally.done,
                    Counted::Missing => tally.failed - tally.errors,
                    Counted::Errors => tally.errors,
                };
                // That a program printed no such line is itself a count of them.
                let is_exact = matches!(
                    (kind, &self.doubt),
                    (Kind::Custom(_), Some((Doubt::Silent | Doubt::StoppedEarly, _)))
                );
                Some(per_repeat((count + if is_exact { 0 } else { unknown }) as f64))
            }
            Basis::FailedShare(_) if is_high && tally.failed > 0 && self.is_shared() => Some(1.0),
            Basis::FailedShare(_) => Some(
                (tally.failed + unknown) as f64 / (tally.known() + tally.unknown).max(1) as f64,
            ),
            Basis::OfOutcomes if tally.unknown > 0 => {
                Some(if is_high { f64::INFINITY } else { 0.0 })
            }
            Basis::ShareOfDelivered if late + open > 0 => {
                let (done, missing) = (tally.done as f64, (late + open) as f64);
                Some(
                    (figure().or((done == 0.0).then_some(0.0))? * done
                        + if is_high { missing } else { 0.0 })
                        / (done + missing),
                )
            }
            Basis::PartOfLatency | Basis::RunTime if late > 0 || (open > 0 && is_high) => {
                figure().map(|_| f64::INFINITY)
            }
            // A role that lacks a figure in some repeat may have used anything up to its bound.
            Basis::Resource => {
                let of = |it: &Repeat| {
                    let cell = |name| it.figures.and_then(|row| row.number(name));
                    let bound = cell(column::MEMORY_BOUND_MB.name)
                        .filter(|_| self.metric.merge == Merge::Max);
                    cell(self.metric.column).unwrap_or(if is_high {
                        bound.unwrap_or(f64::INFINITY)
                    } else {
                        0.0
                    })
                };
                let values = repeats.iter().map(of);
                Some(if self.metric.merge == Merge::Max {
                    values.fold(0.0, f64::max)
                } else {
                    per_repeat(values.sum())
                })
            }
            Basis::OfEdges
            | Basis::OfOutcomes
            | Basis::ShareOfDelivered
            | Basis::PartOfLatency
            | Basis::RunTime
            | Basis::Trial => figure(),
        }
    }

    /// Whether it pools the requests of several clients on one host, any of which may have had the worst.
    pub(crate) fn is_shared(&self) -> bool {
        self.edge.as_ref().is_some_and(|edge| {
            let is_client = |it: &&Program| edge.starts_at(it.role_name()) && !it.mode.listens();
            edge.kind == Kind::Time(Series::Response)
                && self.cell.point.programs().iter().filter(is_client).count() > 1
        })
    }

    /// The series that its failures and unknown operations are of.
    pub(crate) fn series(&self) -> Option<Series> {
        self.basis.late_series().or(self.basis.failed_series())
    }
}

/// Whether its receiving role is one only if it reports deliveries.
fn is_of_messages(edge: &EdgeKey) -> bool {
    edge.kind == Kind::Time(Series::Latency)
}
