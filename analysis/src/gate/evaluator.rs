//! Finds the cells that a budget covers and compares with, and has each judged.

use std::collections::BTreeMap;

use paddlebench_scenario::{Budget, Reference};

use super::estimate::{Estimate, Missing};
use super::interval::Looks;
use super::judge::{self, Judgement};
use super::{BudgetCheck, Caveat, missing_data};
use crate::{Cell, Folder};

pub(super) struct BudgetEvaluator<'a> {
    folder: &'a Folder,
    cells: &'a [Cell<'a>],
    /// The position in `cells`, by network and point.
    positions: BTreeMap<(String, &'a str), usize>,
    baseline: Option<&'a [Cell<'a>]>,
}

impl<'a> BudgetEvaluator<'a> {
    pub(super) fn new(
        folder: &'a Folder,
        cells: &'a [Cell<'a>],
        baseline: Option<&'a [Cell<'a>]>,
    ) -> Self {
        let names = cells.iter().map(|cell| (cell.network.label(), &cell.point.name[..]));
        Self { folder, cells, positions: names.zip(0..).collect(), baseline }
    }

    pub(super) fn check_budget<'b>(&self, budget: &'b Budget) -> Vec<BudgetCheck<'b>> {
        let check = |subject, judgement| BudgetCheck { budget, subject, judgement };
        let cells = self.covered_by(budget).into_iter().map(|position| &self.cells[position]);
        let mut checks =
            Vec::from_iter(cells.map(|cell| check(cell.title(), self.judge(budget, cell))));
        if checks.is_empty() && self.folder.search.is_none() {
            let judgement = Judgement::no_verdict(Caveat::LeftOut);
            checks.push(check(budget.selector.to_string(), judgement));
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
        let (requirement, metric) = (&budget.requirement, budget.requirement.metric);
        let looks = if self.folder.scenario.has_auto_repeats() { Looks::Many } else { Looks::One };
        let (name, other) = match &requirement.reference {
            None => {
                let judge = |missing| match Estimate::of(cell, metric, missing, looks) {
                    Ok(sample) => judge::absolute(requirement, &sample),
                    // The repeats' samples are pooled, so more repeats give more.
                    Err(few @ Caveat::TooFewSamples { .. }) => Judgement::for_more_repeats(few),
                    Err(why) => Judgement::no_verdict(why),
                };
                return missing_data::judge_with_missing(requirement, cell, None, looks, judge);
            }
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
        let judge = |missing| {
            let sample = Estimate::paired_with(cell, other, metric, missing, looks);
            match (sample, Estimate::paired_with(other, cell, metric, Missing::AsLost, looks)) {
                (Ok(sample), Ok(reference)) => {
                    judge::relative(requirement, &sample, &reference, name)
                }
                (Err(why), _) => Judgement::no_verdict(why),
                (_, Err(why)) => {
                    Judgement::no_verdict(Caveat::OfReference(name.to_owned(), why.into()))
                }
            }
        };
        let mut judgement =
            missing_data::judge_with_missing(requirement, cell, Some((name, other)), looks, judge);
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
