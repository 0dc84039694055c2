//! Why a metric has its value: what it loses as each factor of its network is taken away.
//!
//! Loss, jitter, queues and events each get the difference that their removal makes. Removing the delay
//! would also shrink every retransmission, so it gets what it adds to a perfect network instead.

mod remainder;

use std::collections::BTreeMap;

use paddlebench_model::{Factor, Metric, Scale, Unit};
use paddlebench_scenario::{EdgeSelector, Network};
use serde::{Deserialize, Serialize};

pub use self::remainder::{Remainder, RemainderPart, Stalls};
use crate::gate::estimate::{Case, Estimate};
use crate::gate::evidence::counterpart;
use crate::gate::interval::{Interval, Looks};
use crate::gate::part::{Part, Side};
use crate::{Caveat, Cell, EdgeKey, Error, Folder, MessageStage, RoleState};

const FILE: &str = "explanation.json";
/// The key of the request that `explain` stores with its folder.
const REQUEST: &str = "explain";
/// Differences below this share of the value are not worth more trials.
const NEGLIGIBLE: f64 = 0.1;

/// One metric of one point on one network, to be explained.
pub struct Question {
    /// The network.
    pub network: Network,
    /// The point's name.
    pub point: String,
    /// The metric.
    pub metric: &'static Metric,
    /// The edges among which the worst is explained.
    pub edges: EdgeSelector,
    /// The limit of the budget that it broke.
    pub limit: Option<f64>,
    factors: Vec<Factor>,
    /// Whether causes hide each other, so that each is also tried with only the delay beside it.
    tries_each_alone: bool,
}

/// The answer to a [`Question`], as `explanation.json` stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    /// The point's name.
    pub point: String,
    /// The network's label.
    pub network: String,
    /// The metric's name.
    pub metric: String,
    /// The edge that it is worst on, if there are several.
    pub edge: Option<String>,
    /// The metric's value.
    #[serde(with = "unbounded")]
    pub value: f64,
    /// The unit of that, and of each amount.
    pub unit: String,
    /// The limit of the budget that it broke.
    pub limit: Option<f64>,
    /// The largest first.
    pub causes: Vec<Cause>,
    /// What remains on a perfect network, and is not put down to a program.
    pub remainder: Remainder,
    /// For the latency of programs that report stages, where it is spent on the user's own network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<MessageStage>,
    /// By how much the causes and the remainder add up to more than the value, if that is notable.
    pub overlap: Option<f64>,
    /// How many valid repeats the network with the fewest has.
    pub repeats: usize,
    /// Whether the repeats show which cause is the largest, or that two are about equal.
    pub is_clear: bool,
}

/// One reason for a value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cause {
    /// What it is.
    pub cause: CauseKind,
    /// How much of the value is due to it, in milliseconds. Only a time has this.
    #[serde(default, with = "unbounded::optional", skip_serializing_if = "Option::is_none")]
    pub ms: Option<f64>,
    /// The same in the metric's unit.
    #[serde(with = "unbounded")]
    pub amount: f64,
    /// The radius of that amount's 95% confidence interval.
    pub noise: Option<f64>,
    /// Whether the noise, or the harness's lateness, could account for it.
    pub is_within_noise: bool,
    /// The share of the operations that fail because of it.
    pub failed_share: f64,
    /// The program's role, if the data shows which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What that role was doing, if the data shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<RoleState>,
    /// How it fell silent, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    #[serde(skip)]
    by_repeat: BTreeMap<u32, f64>,
}

/// A [`Factor`] of the network, or the user's program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "`Factor` describes them")]
pub enum CauseKind {
    Delay,
    Jitter,
    Loss,
    Queue,
    Events,
    Program,
}

impl From<Factor> for CauseKind {
    fn from(factor: Factor) -> Self {
        match factor {
            Factor::Loss => Self::Loss,
            Factor::Jitter => Self::Jitter,
            Factor::Queue => Self::Queue,
            Factor::Events => Self::Events,
            Factor::Delay => Self::Delay,
        }
    }
}

/// The metric on one of the networks.
struct Figure<'a> {
    cell: &'a Cell<'a>,
    edge: Option<EdgeKey>,
    case: Case,
    failed_share: f64,
}

impl Question {
    /// The question about a metric of this cell.
    pub fn new(
        cell: &Cell,
        metric: &'static Metric,
        edges: EdgeSelector,
        limit: Option<f64>,
    ) -> Self {
        let (network, point) = (cell.network.clone(), cell.point.name.clone());
        let factors = network.factors(&cell.folder.scenario.hosts);
        Self { network, point, metric, edges, limit, factors, tries_each_alone: false }
    }

    /// The networks to run, the user's own first. Some may be the same.
    pub fn networks(&self) -> Vec<Network> {
        let mut removals = vec![Vec::new()];
        removals.extend(self.disturbances().into_iter().map(|factor| vec![factor]));
        removals.extend([self.disturbances(), self.factors.clone()]);
        removals.extend(
            self.disturbances()
                .into_iter()
                .filter(|_| self.tries_each_alone)
                .map(|it| self.all_but(it)),
        );
        removals.iter().map(|factors| self.network.without(factors)).collect()
    }

    /// Explains the metric from the cells of [`Self::networks`]. That may add to those.
    pub fn answer(&mut self, cells: &[Cell]) -> Result<Explanation, Caveat> {
        let given = self.figure(cells, &[], None)?;
        let figure = |removed: &[Factor]| {
            let name = self.network.without(removed).label();
            self.figure(cells, removed, Some(&given))
                .map_err(|why| Caveat::OfReference(name, why.into()))
        };
        let (only_delay, perfect) = (figure(&self.disturbances())?, figure(&self.factors)?);
        let (mut causes, mut removable) = (Vec::new(), 0.0);
        let mut repeats = [&given, &only_delay, &perfect]
            .map(|it| it.cell.valid.len())
            .into_iter()
            .min()
            .unwrap_or(0);
        for factor in self.disturbances() {
            let without = figure(&[factor])?;
            repeats = repeats.min(without.cell.valid.len());
            let removed = self.cause(factor.into(), &given, Some(&without));
            removable += removed.amount;
            let alone = figure(&self.all_but(factor)).ok().filter(|_| self.tries_each_alone);
            let alone = alone.map(|alone| self.cause(factor.into(), &alone, Some(&only_delay)));
            causes.push(alone.filter(|alone| alone.amount > removed.amount).unwrap_or(removed));
        }
        if self.factors.contains(&Factor::Delay) {
            causes.push(self.cause(CauseKind::Delay, &only_delay, Some(&perfect)));
        }
        let value = given.case.pooled;
        let together = self.cause(CauseKind::Loss, &given, Some(&only_delay)).amount;
        let are_hidden = !self.tries_each_alone
            && removable < together / 2.0
            && together >= NEGLIGIBLE * value.abs();
        let (program, remainder) = self.split_remainder(&perfect);
        causes.extend(program);
        causes.sort_by(|a, b| {
            b.amount.total_cmp(&a.amount).then(b.failed_share.total_cmp(&a.failed_share))
        });
        let total: f64 = causes.iter().map(|it| it.amount).sum();
        let overlap = total + self.sign(given.cell) * (remainder.amount - value);
        let (scenario, has_edges) =
            (&given.cell.folder.scenario, given.cell.point.role_names().len() > 1);
        let explanation = Explanation {
            point: self.point.clone(),
            network: self.network.label(),
            metric: self.metric.name().to_owned(),
            edge: given.edge.as_ref().filter(|_| has_edges).map(EdgeKey::to_string),
            value,
            unit: scenario.unit_of(self.metric).unwrap_or(self.metric.unit.into()).to_owned(),
            stages: given
                .edge
                .as_ref()
                .and_then(|edge| given.cell.message_stages().remove(edge))
                .unwrap_or_default(),
            limit: self.limit,
            is_clear: !are_hidden && is_clear(&causes, value),
            causes,
            remainder,
            overlap: Some(overlap)
                .filter(|it| it.is_finite() && it.abs() > NEGLIGIBLE * value.abs()),
            repeats,
        };
        self.tries_each_alone |= are_hidden;
        Ok(explanation)
    }

    /// The factors other than the delay.
    fn disturbances(&self) -> Vec<Factor> {
        self.all_but(Factor::Delay)
    }

    /// What to remove so that only this factor and the delay are left.
    fn all_but(&self, kept: Factor) -> Vec<Factor> {
        self.factors.iter().copied().filter(|it| ![kept, Factor::Delay].contains(it)).collect()
    }

    /// 1, or -1 if more of the metric is better.
    fn sign(&self, cell: &Cell) -> f64 {
        if cell.is_better_when_larger(self.metric) { -1.0 } else { 1.0 }
    }

    /// The metric on its worst edge, or on the edge that another figure is of.
    fn figure<'a>(
        &self,
        cells: &'a [Cell<'a>],
        removed: &[Factor],
        like: Option<&Figure>,
    ) -> Result<Figure<'a>, Caveat> {
        let name = (self.network.without(removed).label(), self.point.clone());
        let cell = cells.iter().find(|cell| cell.name() == name).ok_or(Caveat::NoValidTrial)?;
        let parts = Part::all(cell, cell.query(self.metric, &self.edges))?;
        let badness = |it: &Part| {
            it.value(&it.repeats, it.treatment(), Side::Low)
                .map_or(f64::MIN, |it| self.sign(cell) * it)
        };
        let worst = parts.iter().max_by(|a, b| badness(a).total_cmp(&badness(b)));
        let same = like.and_then(|it| it.edge.as_ref()).and_then(|edge| counterpart(edge, &parts));
        let part = same.or(worst).expect("there is a part");
        let Estimate { low, high, too_few } = Estimate::of(part, part.treatment(), Looks::One)?;
        if let Some((few, _)) = too_few {
            return Err(few);
        }
        if high.pooled - low.pooled > NEGLIGIBLE * low.pooled.abs() {
            let unknown = part.caveats(part.treatment()).last();
            return Err(unknown.unwrap_or(Caveat::AtWorst(high.pooled, self.metric.unit)));
        }
        Ok(Figure {
            cell,
            edge: part.edge.clone(),
            case: low,
            failed_share: part.tally().failed_share(),
        })
    }

    /// What one figure has more than another, or than nothing.
    fn cause(&self, cause: CauseKind, with: &Figure, without: Option<&Figure>) -> Cause {
        // Nothing is learnt from a figure that stays infinite, or that becomes so.
        let less = |with: f64, without: f64| {
            Some(with - without).filter(|it| *it > f64::NEG_INFINITY).unwrap_or(0.0)
        };
        let sign = self.sign(with.cell);
        let other = |repeat| without.map_or(Some(&0.0), |it| it.case.by_repeat.get(repeat));
        let by_repeat =
            BTreeMap::from_iter(with.case.by_repeat.iter().filter_map(|(repeat, value)| {
                Some((*repeat, less(sign * value, sign * other(repeat)?)))
            }));
        let amount = less(sign * with.case.pooled, sign * without.map_or(0.0, |it| it.case.pooled));
        let noise = radius(by_repeat.values().copied());
        let ours = [Some(with), without]
            .into_iter()
            .flatten()
            .map(|it| it.case.usual_lateness + it.case.clock_error);
        Cause {
            cause,
            ms: self.to_ms(with.cell).map(|factor| factor * amount),
            amount,
            noise,
            is_within_noise: amount.abs() <= noise.unwrap_or(0.0).max(ours.sum()),
            failed_share: (with.failed_share - without.map_or(0.0, |it| it.failed_share)).max(0.0),
            role: None,
            state: None,
            stalls: None,
            by_repeat,
        }
    }

    /// What converts the metric to milliseconds, if it is a time.
    fn to_ms(&self, cell: &Cell) -> Option<f64> {
        let custom =
            cell.folder.scenario.unit_of(self.metric).and_then(|unit| Scale::factor(unit, "ms"));
        custom.or((self.metric.unit == Unit::Millis).then_some(1.0))
    }
}

fn radius(values: impl Iterator<Item = f64>) -> Option<f64> {
    Interval::of_mean(&Vec::from_iter(values), 0.0, Looks::One).map(|interval| interval.radius)
}

/// `causes` are in order.
fn is_clear(causes: &[Cause], value: f64) -> bool {
    let Some(first) = causes.first() else { return true };
    if first.amount.is_infinite() {
        return 2 * first.by_repeat.values().filter(|it| it.is_infinite()).count()
            > first.by_repeat.len();
    }
    let leads = |other: Option<&Cause>| {
        let of_other = |repeat| other.map_or(Some(&0.0), |it| it.by_repeat.get(repeat));
        let leads =
            first.by_repeat.iter().filter_map(|(repeat, own)| Some(own - of_other(repeat)?));
        let lead = first.amount - other.map_or(0.0, |it| it.amount);
        radius(leads).is_some_and(|radius| radius <= lead.max(NEGLIGIBLE * value.abs()))
    };
    leads(None) && causes[1..].iter().all(|other| leads(Some(other)))
}

impl Folder {
    /// What `explain` stores as its request, so that only the cells which it ran count.
    pub fn explain_request() -> serde_json::Value {
        serde_json::json!({ REQUEST: true })
    }

    /// Whether `explain` made it.
    pub fn is_of_explain(&self) -> bool {
        self.search.as_ref().is_some_and(|request| request.get(REQUEST).is_some())
    }

    /// Stores the answers of the `explain` that filled this folder.
    pub fn store_explanations(&self, explanations: &[Explanation]) -> Result<(), Error> {
        let json = serde_json::to_vec_pretty(explanations).expect("the keys are strings");
        crate::folder::replace_file(&self.path.join(FILE), &json[..])
    }

    /// Empty unless an `explain` has finished here.
    pub fn explanations(&self) -> Vec<Explanation> {
        serde_json::from_slice(&std::fs::read(self.path.join(FILE)).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// JSON has no infinity, and a script would find `null` below any limit. So it is the largest number.
mod unbounded {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(value.clamp(f64::MIN, f64::MAX))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        f64::deserialize(deserializer).map(|it| if it == f64::MAX { f64::INFINITY } else { it })
    }

    pub(super) mod optional {
        pub(in super::super) fn serialize<S: serde::Serializer>(
            value: &Option<f64>,
            serializer: S,
        ) -> Result<S::Ok, S::Error> {
            super::serialize(&value.unwrap_or(f64::NAN), serializer)
        }

        pub(in super::super) fn deserialize<'de, D: serde::Deserializer<'de>>(
            deserializer: D,
        ) -> Result<Option<f64>, D::Error> {
            super::deserialize(deserializer).map(Some)
        }
    }
}
