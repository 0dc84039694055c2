//! Finds the cells that a budget covers and compares with, and has each judged.

use std::collections::BTreeMap;

use paddlebench_scenario::{Budget, Reference};

use super::evidence::Hearing;
use super::interval::Looks;
use super::judge::Judgement;
use super::{BudgetCheck, Caveat, Difference};
use crate::{Cell, Folder};

pub(super) struct BudgetEvaluator<'a> {
    folder: &'a Folder,
    budgets: &'a [Budget],
    cells: &'a [Cell<'a>],
    /// The position in `cells`, by network and point.
    positions: BTreeMap<(String, &'a str), usize>,
    baseline: Option<&'a [Cell<'a>]>,
}

impl<'a> BudgetEvaluator<'a> {
    pub(super) fn new(
        folder: &'a Folder,
        budgets: &'a [Budget],
        cells: &'a [Cell<'a>],
        baseline: Option<&'a [Cell<'a>]>,
    ) -> Self {
        let names = cells.iter().map(|cell| (cell.network.label(), &cell.point.name[..]));
        Self { folder, budgets, cells, positions: names.zip(0..).collect(), baseline }
    }

    pub(super) fn check_budget<'b>(&self, budget: &'b Budget) -> Vec<BudgetCheck<'b>> {
        let check = |cell: &Cell| BudgetCheck {
            budget,
            subject: cell.title(),
            cell: Some(cell.name()),
            judgement: self.judge(budget, cell),
        };
        let cells = self.covered_by(budget).into_iter().map(|position| &self.cells[position]);
        let mut checks = Vec::from_iter(cells.map(check));
        if checks.is_empty() && self.folder.search.is_none() {
            let judgement = Judgement::no_verdict(Caveat::LeftOut);
            checks.push(BudgetCheck {
                budget,
                subject: budget.selector.to_string(),
                cell: None,
                judgement,
            });
        }
        checks
    }

    /// The positions of the cells that a budget applies to.
    pub(super) fn covered_by(&self, budget: &Budget) -> Vec<usize> {
        let cells = budget.cells(&self.folder.scenario);
        cells.filter_map(|(net, point)| self.position(&net.label(), &point.name)).collect()
    }

    /// The position of the cell with `name` as its network or workload, and otherwise like `cell`.
    pub(super) fn sibling(&self, cell: &Cell, key: &str, name: &str) -> Option<usize> {
        let (network, point) =
            self.folder.scenario.counterpart((cell.network, cell.point), key, name)?;
        self.position(&network.label(), &point.name)
    }

    pub(super) fn in_baseline(&self, cell: &Cell) -> Option<&'a Cell<'a>> {
        let on_network = self.baseline?.iter().filter(|other| other.has_network_of(cell));
        cell.matching_cell(on_network)
    }

    pub(super) fn judge(&self, budget: &Budget, cell: &Cell) -> Judgement {
        let requirement = &budget.requirement;
        let looks = if self.folder.scenario.has_auto_repeats() { Looks::Many } else { Looks::One };
        let hear =
            |reference| Hearing { budget, budgets: self.budgets, cell, reference, looks }.judge();
        let (name, other) = match &requirement.reference {
            None => return hear(None),
            Some(Reference::Baseline) if self.baseline.is_none() => {
                return Judgement::no_verdict(Caveat::NoBaseline);
            }
            Some(Reference::Baseline) => ("baseline", self.in_baseline(cell)),
            Some(Reference::Sibling { key, name }) => {
                (&name[..], self.sibling(cell, key, name).map(|position| &self.cells[position]))
            }
        };
        let Some(other) = other else {
            return Judgement::no_verdict(Caveat::NoReference(name.to_owned()));
        };
        if requirement.reference == Some(Reference::Baseline)
            && let Some(difference) = Difference::between_cells(cell, other)
        {
            return Judgement::no_verdict(Caveat::NotComparable(difference.into()));
        }
        let mut judgement = hear(Some((name, other)));
        if requirement.reference == Some(Reference::Baseline) && other.point.name != cell.point.name
        {
            judgement.caveats.push(Caveat::BaselineRan(other.point.name.clone()));
        }
        // A reference that has never been valid will not become so.
        judgement.needs_repeats &= !super::auto_repeats::is_always_invalid(other);
        judgement
    }

    /// `network` is its label.
    pub(super) fn position(&self, network: &str, point: &str) -> Option<usize> {
        self.positions.get(&(network.to_owned(), point)).copied()
    }
}
