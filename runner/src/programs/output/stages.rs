//! Follows each delivery through the stages that programs have reported for its message.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_control::Phase;
use paddlebench_netcode::Time;
use paddlebench_results::StagedDeliveries;

use super::ProgramRecorder;
use super::messages::Mark;

/// Stands for the delivery among the positions of the stages' names.
const DELIVERY: u8 = u8::MAX;

impl ProgramRecorder<'_> {
    /// For each two roles, the deliveries that took the commonest way through any stages. Others cannot
    /// be mixed with those, since a stage's time runs from the one before.
    pub(super) fn staged_deliveries(&self) -> Vec<StagedDeliveries> {
        let sequences =
            self.messages.sequences.iter().filter(|_| !self.messages.stage_names.is_empty());
        // A stage that a program reports for others' messages is one that each receiver has for itself.
        let mut own_stages = BTreeSet::new();
        for sequence in sequences.clone() {
            let marks = sequence.messages.iter().flat_map(|it| &it.marks);
            own_stages.extend(
                marks
                    .filter(|it| usize::from(it.by) != sequence.from)
                    .map(|it| (usize::from(it.by), it.stage)),
            );
        }
        let mut by_roles: BTreeMap<_, (_, BTreeMap<Vec<u8>, Vec<f32>>)> = BTreeMap::new();
        for sequence in sequences {
            let sender = &self.programs[sequence.from];
            // What another receiver does with a message is not on its way to this one.
            let passes_on = |by: usize| {
                by == sequence.from
                    || !self.programs[by].has_delivered
                    || self.trial.point.is_server(self.programs[by].spec)
            };
            // By receiver, the latest delivery that was looked at, with its stages.
            let mut later: BTreeMap<usize, (Time, Vec<Mark>)> = BTreeMap::new();
            for message in sequence.messages.iter().rev() {
                for (to, at) in message.deliveries().filter_map(|(to, at)| Some((to, at?))) {
                    let receiver = &self.programs[to];
                    let on_its_clock = |mark: &Mark| Mark {
                        at: (self.to_clock)(
                            self.programs[usize::from(mark.by)].host,
                            receiver.host,
                            mark.at,
                        ),
                        ..*mark
                    };
                    let is_on_its_way = |mark: &Mark| {
                        usize::from(mark.by) == to
                            || (!own_stages.contains(&(to, mark.stage))
                                && mark.at <= at
                                && passes_on(usize::from(mark.by)))
                    };
                    let mut marks = Vec::from_iter(
                        message.marks.iter().map(on_its_clock).filter(is_on_its_way),
                    );
                    // A message that was superseded went the rest of its way inside the later one.
                    marks.extend(
                        later
                            .remove(&to)
                            .filter(|(its_time, _)| *its_time == at)
                            .into_iter()
                            .flat_map(|(_, marks)| marks),
                    );
                    marks.push(Mark { stage: DELIVERY, by: to as u16, at });
                    marks.sort_by_key(|it| (it.stage, it.at));
                    marks.dedup_by_key(|it| it.stage);
                    marks.sort_by_key(|it| it.at);
                    if let Phase::Window(_) = message.phase {
                        let due = (self.to_clock)(sender.host, receiver.host, message.due);
                        let (_, ways) = by_roles
                            .entry((sender.role(), receiver.role()))
                            .or_insert(([sender.seat, receiver.seat], BTreeMap::new()));
                        let ends = marks.iter().map(|it| (it.at.0 - due.0) as f32 / 1e6);
                        ways.entry(marks.iter().map(|it| it.stage).collect())
                            .or_default()
                            .extend(ends);
                    }
                    later.insert(to, (at, marks));
                }
            }
        }
        let commonest = |(seats, ways): (_, BTreeMap<Vec<u8>, Vec<f32>>)| {
            let count = |(stages, ends): (&Vec<u8>, &Vec<f32>)| (ends.len() / stages.len()) as u64;
            let way @ (stages, ends_ms) =
                ways.iter().filter(|(stages, _)| stages.len() > 1).max_by_key(|it| count(*it))?;
            let name = |stage: &u8| {
                self.messages
                    .stage_names
                    .get(usize::from(*stage))
                    .map_or(StagedDeliveries::DELIVERY, String::as_str)
                    .to_owned()
            };
            let others = ways.iter().map(count).sum::<u64>() - count(way);
            Some(StagedDeliveries {
                seats,
                names: stages.iter().map(name).collect(),
                ends_ms: ends_ms.clone(),
                others,
            })
        };
        by_roles.into_values().filter_map(commonest).collect()
    }
}
