//! The stages of a cell's messages, over its repeats.

use std::collections::BTreeMap;

use paddlebench_model::{Kind, Series, Statistic};
use serde::{Deserialize, Serialize};

use crate::edge::{Ranked, statistic};
use crate::{Cell, Edge, EdgeKey, Tally, column};

/// The part of the latency from the stage before to one stage. Only delivered messages have any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageStage {
    /// The stage that it ends at.
    pub name: String,
    /// Its mean.
    pub mean_ms: f64,
    /// Its 99th percentile.
    pub p99_ms: f64,
    /// Its mean over the 1% of each trial's messages whose latency was highest.
    pub slowest_ms: f64,
    /// The share of the deliveries that it is known for.
    pub share: f64,
}

impl Cell<'_> {
    /// The stages of each edge of latency that has any, in the order in which messages pass them.
    pub fn message_stages(&self) -> BTreeMap<EdgeKey, Vec<MessageStage>> {
        let mut by_stage: BTreeMap<&EdgeKey, Vec<&Edge>> = BTreeMap::new();
        for edge in self.valid.iter().flat_map(|trial| self.folder.edges_of(trial)) {
            by_stage.entry(&edge.key).or_default().push(edge);
        }
        let mut stages = Vec::from_iter(by_stage.into_iter().filter_map(|(key, repeats)| {
            let Kind::Stage(name) = &key.kind else { return None };
            let samples =
                Vec::from_iter(repeats.iter().map(|it| Ranked::of(self.folder.samples_of(it))));
            let mean = |column| {
                repeats.iter().filter_map(|it| it.row.get(column)).sum::<f64>()
                    / repeats.len() as f64
            };
            let Tally { done, unknown, .. } = repeats.iter().map(|it| it.tally).sum();
            let stage = MessageStage {
                name: name.clone(),
                mean_ms: statistic(&samples, Statistic::Mean)?,
                p99_ms: statistic(&samples, Statistic::PerMille(990))?,
                slowest_ms: mean(column::SLOWEST_MEAN_MS),
                share: done as f64 / (done + unknown) as f64,
            };
            Some((
                mean(column::STAGE_END_MS),
                EdgeKey { kind: Kind::Time(Series::Latency), ..key.clone() },
                stage,
            ))
        }));
        stages.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut by_edge: BTreeMap<_, Vec<_>> = BTreeMap::new();
        stages
            .into_iter()
            .for_each(|(_, edge, stage)| by_edge.entry(edge).or_default().push(stage));
        by_edge
    }
}
