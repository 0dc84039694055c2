//! The trials of single cells, for the commands that choose their cells as they go.

use std::collections::BTreeMap;

use paddlebench_results::{Folder, column};
use paddlebench_runner::PendingTrial;
use paddlebench_scenario::{Network, Point, Reference, Scenario, Trial};

/// A network's label and a point's name.
pub(crate) type CellName = (String, String);

/// The trials that the folder lacks for these cells to have so many repeats, and for the cells that their
/// budgets compare them with.
pub(crate) fn missing<'a>(
    scenario: &'a Scenario,
    wanted: &[(&CellName, u32)],
    folder: &Folder,
) -> Vec<PendingTrial<'a>> {
    let mut stored = BTreeMap::new();
    for row in &folder.summary {
        let key = (
            row.cell(column::NETWORK_POINT).to_owned(),
            row.text(column::POINT.name),
            row.get(column::REPEAT).unwrap_or(0) as u32,
        );
        stored.insert(key, (row.get(column::TRIAL).unwrap_or(0) as u32, row.is_final()));
    }
    let mut last_number = stored.values().map(|(number, _)| *number).max().unwrap_or(0);
    let mut pending = Vec::new();
    for repeat in 1..=wanted.iter().map(|(_, repeats)| *repeats).max().unwrap_or(0) {
        let cells = wanted.iter().filter(|(_, repeats)| *repeats >= repeat);
        for (network, point) in cells.flat_map(|(name, _)| with_references(scenario, name)) {
            let (number, next_attempt) =
                match stored.insert((network.label(), &point.name, repeat), (0, true)) {
                    Some((_, true)) => continue,
                    Some((number, false)) => (number, 2),
                    None => (last_number + 1, 1),
                };
            last_number = last_number.max(number);
            pending.push(PendingTrial {
                trial: Trial { number, scenario, network, point, repeat },
                next_attempt,
            });
        }
    }
    pending
}

fn with_references<'a>(
    scenario: &'a Scenario,
    (label, name): &CellName,
) -> Vec<(&'a Network, &'a Point)> {
    let point = scenario.points.iter().find(|point| point.name == *name);
    let cell = scenario.network(label).ok().zip(point).expect("the scenario has this cell");
    let mut cells = vec![cell];
    for budget in scenario.budgets.iter().filter(|it| it.covers(cell.0, cell.1, scenario)) {
        if let Some(Reference::Sibling { key, name }) = &budget.requirement.reference {
            cells.extend(scenario.counterpart(cell, key, name));
        }
    }
    cells
}
