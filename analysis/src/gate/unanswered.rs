//! A server that does not answer sends nothing that could break a budget on packets. The packets do
//! not tell it from one that is only meant to listen, so the budget has to say which it is.

use paddlebench_scenario::Budget;

use crate::{Caveat, Cell, EdgeKey, column};

/// The first edge that went unanswered in some repeat, if the budget would have covered the answers.
pub(super) fn doubt(cell: &Cell, budget: &Budget) -> Option<Caveat> {
    let basis = budget.requirement.metric.basis();
    basis.late_series().or(basis.failed_series()).filter(|it| it.is_of_packets())?;
    cell.valid.iter().find_map(|trial| {
        cell.folder.edges_for(trial, &budget.edges).iter().find_map(|edge| {
            let EdgeKey { from, to, port, preset, .. } = &edge.key;
            let host = edge.row.get(column::UNANSWERED_BY)?;
            let is_covered = budget.edges.matches(to, from, *port, preset.as_deref());
            is_covered.then(|| Caveat::Unanswered { edge: edge.key.clone().into(), host })
        })
    })
}
