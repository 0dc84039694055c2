//! Splits the latency of programs' messages at the stages that they report.

use std::time::Duration;

use paddlebench_model::{HostId, Kind};

use super::TrialAggregator;
use crate::{EdgeKey, column};

/// Deliveries from one role to another that passed the same stages in the same order.
pub struct StagedDeliveries {
    /// The seats of one sender and one receiver.
    pub seats: [HostId; 2],
    /// The stages. [`Self::DELIVERY`] is among them.
    pub names: Vec<String>,
    /// For each delivery in turn, the milliseconds from when it was due until each stage.
    pub ends_ms: Vec<f32>,
    /// How many deliveries between those roles passed other stages.
    pub others: u64,
}

impl StagedDeliveries {
    /// The name of the stage at which a message's latency ends.
    pub const DELIVERY: &str = "delivery";
}

impl TrialAggregator {
    /// Adds an edge for each stage, whose times are those since the stage before.
    pub fn add_message_stages(
        &mut self,
        StagedDeliveries { seats, names, ends_ms, others }: &StagedDeliveries,
    ) {
        let mut deliveries = Vec::from_iter(ends_ms.chunks(names.len()));
        let delivery = names.iter().position(|it| it == StagedDeliveries::DELIVERY).unwrap_or(0);
        deliveries.sort_by(|a, b| b[delivery].total_cmp(&a[delivery]));
        let slowest = &deliveries[..deliveries.len().div_ceil(100)];
        let mean = |of: &[&[f32]], value: &dyn Fn(&[f32]) -> f32| {
            of.iter().map(|it| f64::from(value(it))).sum::<f64>() / of.len() as f64
        };
        for (at, name) in names.iter().enumerate() {
            let part = |ends: &[f32]| ends[at] - ends[..at].last().unwrap_or(&0.0);
            let edge = self.edges.get(EdgeKey {
                kind: Kind::Stage(name.clone()),
                ..self.latency_edge(seats[0], seats[1])
            });
            deliveries
                .iter()
                .for_each(|it| edge.times.record(Duration::from_secs_f32(part(it).max(0.0) / 1e3)));
            edge.tally.unknown = *others;
            edge.row.set(column::STAGE_END_MS, mean(&deliveries, &|ends| ends[at]));
            edge.row.set(column::SLOWEST_MEAN_MS, mean(slowest, &part));
        }
    }
}
