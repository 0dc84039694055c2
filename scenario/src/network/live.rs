//! The events that a lab is given while it runs.

use std::time::Duration;

use super::Network;
use super::access::{Access, Context};
use super::faults::PlannedFault;
use super::resolve::WorkBudget;
use crate::problem::{InputError, Problems};
use crate::yaml::Node;
use crate::{Scenario, Source};

/// What an event has done to a lab's network.
pub enum LiveEvent {
    /// It was added to the schedule, and has these faults.
    Scheduled(Vec<PlannedFault>),
    /// Some hosts have other access links.
    Access,
    /// It is another network, whose schedule is to start now.
    Network,
}

impl Network {
    /// This network after the event in `source`, which comes at the time `now`.
    pub fn after_event(
        &self,
        source: &Source,
        now: Duration,
        scenario: &Scenario,
    ) -> Result<(Self, LiveEvent), InputError> {
        let (node, mut problems, mut changed) =
            (Node::parse(source)?, Problems::default(), self.clone());
        let (hosts, is_alone) = (&scenario.hosts, node.entries("").is_ok_and(|it| it.len() == 1));
        let event = match ["network", "access"].map(|key| node.get_any_case(key)) {
            [None, None] => {
                changed.schedule.add(&node, now, hosts, &mut problems).map(LiveEvent::Scheduled)
            }
            [Some(name), _] if is_alone => {
                problems.record(name.value(|name| scenario.network(name))).map(|other| {
                    changed = other.clone();
                    LiveEvent::Network
                })
            }
            [_, Some(entries)] if is_alone => {
                let mut context = Context { hosts, source, work_budget: &mut WorkBudget::full() };
                Access::replace(
                    &mut changed.access,
                    Access::read_all(entries, &mut context, &mut problems),
                    hosts,
                );
                Some(LiveEvent::Access)
            }
            _ => problems.record(Err(node.error(
                "a switch of `network` or `access` takes no other key",
                "give each in an event of its own",
            ))),
        };
        if let Err((_, diagnostic)) = changed.resolve(hosts, &mut WorkBudget::full()) {
            problems.add(node.locate(diagnostic));
        }
        Ok((changed, problems.finish(source, event)?))
    }
}
