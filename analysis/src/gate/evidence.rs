//! Judges one cell. A budget passes if each edge's worst case meets it, and fails if any edge's
//! best case breaks it.

use paddlebench_scenario::{Budget, Reference, Requirement};

use super::allowance::Treatment;
use super::estimate::{Estimate, missing_repeats};
use super::interval::Looks;
use super::judge::{self, Judgement};
use super::part::{Part, Query};
use super::{Outcome, rare_losses, set_aside, set_up, unanswered};
use crate::{Caveat, Cell};

/// What a budget is judged with.
pub(super) struct Hearing<'a> {
    pub(super) budget: &'a Budget,
    /// All budgets, since some allow for failures.
    pub(super) budgets: &'a [Budget],
    pub(super) cell: &'a Cell<'a>,
    /// The cell that the limit is relative to, and its name.
    pub(super) reference: Option<(&'a str, &'a Cell<'a>)>,
    pub(super) looks: Looks,
}

impl Hearing<'_> {
    pub(super) fn judge(&self) -> Judgement {
        let Self { budget, cell, reference, looks, .. } = *self;
        let (mut judgement, invalid_attempt) =
            self.judge_edges().unwrap_or_else(|why| (Judgement::no_verdict(why), None));
        if let Some((never, level)) = judgement
            .caveats
            .iter_mut()
            .find(|it| **it == Caveat::NeverRecovered)
            .zip(cell.settled_level())
        {
            *never = Caveat::Settled(level);
        }
        let lacking = (cell.trials_lacking() > 0)
            .then_some(Caveat::InvalidRepeats { valid: cell.valid.len(), planned: cell.planned });
        let unpaired =
            reference.and_then(|(name, other)| missing_repeats(cell, other, name, looks));
        judgement.needs_repeats |= unpaired.is_some();
        let mut doubts = set_up::doubts(&budget.requirement, cell, reference);
        doubts.extend(unanswered::doubt(cell, budget));
        doubts.extend(invalid_attempt.filter(|_| judgement.outcome != Outcome::Failed));
        let may_pass = doubts.is_empty();
        doubts.extend(unpaired);
        if judgement.outcome == Outcome::Passed {
            let unseen = rare_losses::too_few(cell, &budget.requirement);
            judgement.needs_repeats |= unseen.is_some();
            doubts.extend(lacking.into_iter().chain(unseen));
            judgement.outcome =
                if doubts.is_empty() { Outcome::Passed } else { Outcome::NoVerdict };
        }
        judgement.caveats.extend(doubts);
        judgement.needs_repeats &= may_pass && judgement.outcome == Outcome::NoVerdict;
        judgement
    }

    /// The worst edge's judgement, and an invalid attempt that speaks against the budget on any edge.
    fn judge_edges(&self) -> Result<(Judgement, Option<Caveat>), Caveat> {
        let requirement = &self.budget.requirement;
        let is_baseline = requirement.reference == Some(Reference::Baseline);
        let query = Query {
            precedent: self.reference.map(|it| it.1).filter(|_| is_baseline),
            ..self.cell.query(requirement.metric, &self.budget.edges)
        };
        let parts = Part::all(self.cell, query)?;
        let theirs = self.reference.map(|(name, other)| {
            Ok((
                name,
                Part::all(other, Query { precedent: None, ..query })
                    .map_err(|why| Caveat::OfReference(name.to_owned(), why.into()))?,
            ))
        });
        let theirs = theirs.transpose()?;
        let judge = |(position, part): (usize, &Part)| {
            let treatment = Treatment::under(self.budgets, part);
            let judgement = match &theirs {
                None => self.absolute(part, treatment),
                Some((name, theirs)) => {
                    match part.edge.as_ref().map_or(theirs.get(position).or(theirs.last()), |it| {
                        counterpart(it, theirs)
                    }) {
                        Some(other) => self.relative(part, treatment, name, other),
                        None => Err(Caveat::NoSuchEdge((*name).to_owned())),
                    }
                }
            };
            let mut judgement = judgement.unwrap_or_else(Judgement::no_verdict);
            judgement.edge = part
                .edge
                .clone()
                .filter(|_| parts.len() > 1 || self.cell.point.role_names().len() > 1);
            judgement
        };
        let judged = Vec::from_iter(parts.iter().enumerate().map(judge));
        let needs_repeats = judged.iter().any(|it| it.needs_repeats);
        let invalid_attempt = parts.iter().zip(&judged).find_map(|(part, judgement)| {
            let limit = judgement.seen.as_ref()?.limit(requirement);
            set_aside::doubt(self.cell, self.budget, part.edge.as_ref(), limit)
        });
        let badness = |it: &Judgement| {
            it.seen.as_ref().map_or(f64::INFINITY, |seen| judge::sign(requirement) * seen.value)
        };
        let worst = judged
            .into_iter()
            .max_by(|a, b| a.outcome.cmp(&b.outcome).then(badness(a).total_cmp(&badness(b))));
        Ok((Judgement { needs_repeats, ..worst.expect("there is a part") }, invalid_attempt))
    }

    fn absolute(&self, part: &Part, treatment: Treatment) -> Result<Judgement, Caveat> {
        let (requirement, estimate) =
            (&self.budget.requirement, Estimate::of(part, treatment, self.looks)?);
        let [best, worst] =
            estimate.cases(requirement.is_ceiling).map(|case| judge::absolute(requirement, case));
        let mut judgement = weigh(best, worst);
        if let Some((few, least)) = estimate.too_few {
            let is_broken = requirement.is_ceiling
                && least - estimate.low.lateness - estimate.low.clock_error > requirement.offset;
            if !is_broken || judgement.outcome != Outcome::Failed {
                // The repeats' samples are pooled, so more repeats give more.
                judgement = Judgement::for_more_repeats(few);
            }
        }
        judgement.caveats.extend(part.caveats(treatment));
        Ok(judgement)
    }

    fn relative(
        &self,
        part: &Part,
        treatment: Treatment,
        name: &str,
        other: &Part,
    ) -> Result<Judgement, Caveat> {
        let (requirement, looks): (&Requirement, _) = (&self.budget.requirement, self.looks);
        let of_reference = |why: Caveat| Caveat::OfReference(name.to_owned(), why.into());
        let treatment = treatment.beside(part, other, looks);
        let ours = Estimate::paired_with(part, other.cell, treatment, looks)?;
        let theirs = Estimate::paired_with(other, part.cell, Treatment::default(), looks)
            .map_err(of_reference)?;
        let ([best, worst], [loose, tight]) =
            (ours.cases(requirement.is_ceiling), theirs.cases(!requirement.is_ceiling));
        let mut judgement = weigh(
            judge::relative(requirement, best, loose, name),
            judge::relative(requirement, worst, tight, name),
        );
        if treatment.late > 0.0 {
            let caveats = vec![Caveat::FailsMore(name.to_owned(), other.tally().failed_share())];
            judgement =
                Judgement { outcome: Outcome::Failed, caveats, needs_repeats: false, ..judgement };
        } else if let Some(few) =
            ours.too_few.map(|it| it.0).or(theirs.too_few.map(|it| of_reference(it.0)))
        {
            judgement = Judgement::no_verdict(few);
        }
        judgement.needs_repeats |= treatment.open > 0.0;
        judgement.caveats.extend(part.caveats(treatment));
        judgement.caveats.extend(
            other
                .caveats(Treatment::default())
                .filter(|it| matches!(it, Caveat::Unknown { .. }))
                .map(of_reference),
        );
        Ok(judgement)
    }
}

/// One judgement from those of the best and of the worst case.
fn weigh(best: Judgement, worst: Judgement) -> Judgement {
    match (best.outcome, worst.outcome) {
        (Outcome::Passed, Outcome::Passed) => worst,
        (Outcome::Passed, _) => {
            let caveats =
                Vec::from_iter(worst.seen.map(|seen| Caveat::AtWorst(seen.value, seen.unit)));
            Judgement {
                outcome: Outcome::NoVerdict,
                caveats,
                needs_repeats: worst.needs_repeats,
                ..best
            }
        }
        _ => best,
    }
}

/// The reference's part for the same edge. Other workloads may have other roles and ports.
pub(crate) fn counterpart<'a>(
    ours: &crate::EdgeKey,
    theirs: &'a [Part<'a>],
) -> Option<&'a Part<'a>> {
    let with = |is_it: &dyn Fn(&crate::EdgeKey) -> bool| match Vec::from_iter(
        theirs
            .iter()
            .filter(|it| it.edge.as_ref().is_some_and(|it| it.preset == ours.preset && is_it(it))),
    )[..]
    {
        [only] => Some(only),
        _ => None,
    };
    with(&|it| it == ours)
        .or_else(|| with(&|it| (&it.kind, &it.from, &it.to) == (&ours.kind, &ours.from, &ours.to)))
        .or_else(|| with(&|it| it.kind == ours.kind))
}

impl Part<'_> {
    /// What failed, and what is unknown.
    pub(crate) fn caveats(&self, treatment: Treatment) -> impl Iterator<Item = Caveat> + use<> {
        let tally = self.tally();
        let failed = self.series().filter(|_| tally.failed > 0).map(|series| Caveat::Failed {
            series,
            tally,
            are_late: treatment.late > 0.0,
        });
        let unknown = self
            .doubt
            .clone()
            .filter(|_| tally.unknown > 0 && self.basis != paddlebench_model::Basis::OfEdges);
        let shared = self
            .edge
            .as_ref()
            .filter(|_| self.is_shared())
            .map(|it| Caveat::SharedHost(it.from.clone()));
        failed.into_iter().chain(shared).chain(unknown.map(|(doubt, host)| Caveat::Unknown {
            count: tally.unknown,
            doubt,
            host,
        }))
    }
}
