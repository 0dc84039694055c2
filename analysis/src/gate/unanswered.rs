//! A server that never answers has no edge back, so nothing of its own can break a budget on packets.
//! The packets do not tell it from one that is only meant to listen, so the budget has to say which.

use paddlebench_control::UDP;
use paddlebench_model::{Kind, Series};
use paddlebench_scenario::{Budget, Point, ROLE_SEPARATOR};

use crate::edge::Edge;
use crate::{Caveat, Cell, EdgeKey};

/// The first stream with no answer in some repeat, if the budget would have covered the answer.
pub(super) fn doubt(cell: &Cell, budget: &Budget) -> Option<Caveat> {
    let basis = budget.requirement.metric.basis();
    basis.late_series().or(basis.failed_series()).filter(|it| it.is_of_packets())?;
    let is_owed_an_answer = |key: &&EdgeKey| {
        key.kind == Kind::Time(Series::PacketGap)
            && budget.edges.matches(&key.to, &key.from, key.port, key.preset.as_deref())
            && !goes_to_a_client(key, cell.point)
    };
    let stream = cell.valid.iter().find_map(|trial| {
        let edges = cell.folder.edges_of(trial);
        let keys = cell.folder.edges_for(trial, &budget.edges).iter().map(|it| &it.key);
        keys.filter(is_owed_an_answer).find(|key| !edges.iter().any(|it| answers(it, key)))
    })?;
    Some(Caveat::NeverAnswered(stream.clone().into()))
}

/// A role that waits for the sender to start is its client, and may only download or watch.
fn goes_to_a_client(stream: &EdgeKey, point: &Point) -> bool {
    let receivers = point.programs().iter().filter(|it| share_a_role(it.role_name(), &stream.to));
    receivers.flat_map(|it| it.after.iter().chain(&it.after_start)).any(|it| stream.starts_at(it))
}

fn answers(Edge { key, tally, .. }: &Edge, stream: &EdgeKey) -> bool {
    let joins = |from, to| share_a_role(&key.from, from) && share_a_role(&key.to, to);
    match key.kind {
        Kind::Time(Series::PacketGap) => joins(&stream.to, &stream.from),
        // TCP's delays include the kernel's acknowledgements, which are no answer.
        Kind::Time(Series::PacketDelay) => {
            key.protocol == Some(UDP) && joins(&stream.to, &stream.from)
        }
        Kind::Time(Series::Response) => tally.done > 0 && joins(&stream.from, &stream.to),
        _ => false,
    }
}

/// An edge's end may be named after all the roles of a host.
fn share_a_role(one: &str, other: &str) -> bool {
    one.split(ROLE_SEPARATOR).any(|role| other.split(ROLE_SEPARATOR).any(|it| it == role))
}
