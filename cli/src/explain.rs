//! Runs the trials that explain a metric: its cell again and again, with one factor of the network taken
//! away at a time. They all fill one results folder.

use std::time::{Duration, Instant};

use paddlebench_model::Metric;
use paddlebench_results::{
    Assessment, Caveat, Explanation, Folder, Outcome, Question, Writer, column,
};
use paddlebench_runner::{Observer, Runner};
use paddlebench_scenario::{EdgeSelector, Scenario};

use crate::Error;
use crate::cell_trials::{self, CellName};

/// Noise shows only over several repeats.
pub(crate) const FIRST_REPEATS: u32 = 3;
const MAX_REPEATS: u32 = 12;

pub(crate) struct Inquiry {
    /// Networks are added to it as they are needed. Its repeats are those to start with.
    pub(crate) scenario: Scenario,
    /// The cells to ask about.
    pub(crate) cells: Vec<CellName>,
    /// `None` stands for their failed budgets, or else their headlines.
    pub(crate) metric: Option<&'static Metric>,
    /// When to stop adding repeats. With `None`, none are added.
    pub(crate) max_time: Option<Duration>,
}

impl Inquiry {
    /// Returns each question with its answer.
    pub(crate) async fn run(
        &mut self,
        runner: &mut Runner,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<Vec<(Question, Result<Explanation, Caveat>)>, Error> {
        let (started, mut repeats) = (Instant::now(), self.scenario.repeats());
        let mut folder = self.fill(&self.cells, repeats, runner, writer, observer).await?;
        let mut all = Vec::from_iter(
            self.questions(&folder).into_iter().map(|it| (it, Err(Caveat::NoValidTrial))),
        );
        // The derived networks have nothing to be compared with.
        self.scenario.budgets.retain(|budget| budget.requirement.reference.is_none());
        let mut open = Vec::from_iter(&mut all);
        loop {
            open.retain_mut(|(question, answer)| {
                *answer = question.answer(&folder.cells());
                answer.as_ref().map_or_else(Caveat::may_pass_with_more_trials, |it| !it.is_clear)
            });
            let mut cells = Vec::new();
            for (question, network) in open
                .iter()
                .flat_map(|(it, _)| it.networks().into_iter().map(move |network| (it, network)))
            {
                cells.push((network.label(), question.point.clone()));
                if self.scenario.networks.iter().all(|known| known.label() != network.label()) {
                    self.scenario.networks.push(network);
                }
            }
            let has_crashed = folder.summary.iter().any(|row| row.is_true(column::PROGRAM_FAILED));
            let has_run = Vec::from_iter(folder.cells().iter().map(|cell| cell.name()));
            if cells.iter().all(|cell| has_run.contains(cell)) {
                let has_time = self.max_time.is_some_and(|limit| started.elapsed() < limit);
                if open.is_empty() || has_crashed || !has_time || repeats >= MAX_REPEATS {
                    return Ok(all);
                }
                repeats += 1;
            }
            writer.record_scenario(&self.scenario)?;
            folder = self.fill(&cells, repeats, runner, writer, observer).await?;
        }
    }

    async fn fill(
        &self,
        cells: &[CellName],
        repeats: u32,
        runner: &mut Runner,
        writer: &mut Writer,
        observer: &mut dyn Observer,
    ) -> Result<Folder, Error> {
        let wanted = Vec::from_iter(cells.iter().map(|cell| (cell, repeats)));
        let pending = cell_trials::missing(&self.scenario, &wanted, &Folder::open(writer.path())?);
        runner.run(&pending, writer, observer).await?;
        Ok(Folder::open(writer.path())?)
    }

    fn questions(&self, folder: &Folder) -> Vec<Question> {
        let cells = Vec::from_iter(
            folder.cells().into_iter().filter(|cell| self.cells.contains(&cell.name())),
        );
        let mut failed: Vec<Question> = Vec::new();
        for check in Assessment::of(folder, folder.budgets(), None).checks {
            let (requirement, judgement) = (&check.budget.requirement, &check.judgement);
            let is_wanted = judgement.outcome == Outcome::Failed
                && self.metric.is_none_or(|it| it == requirement.metric);
            if let Some(cell) =
                cells.iter().find(|cell| is_wanted && Some(cell.name()) == check.cell)
            {
                let limit = judgement.seen.as_ref().map(|seen| seen.limit(requirement));
                failed.push(Question::new(
                    cell,
                    requirement.metric,
                    check.budget.edges.clone(),
                    limit,
                ));
            }
        }
        // A metric that was named is explained everywhere.
        let is_asked =
            |name: CellName| failed.iter().any(|it| (it.network.label(), it.point.clone()) == name);
        let others = cells.iter().filter(|cell| {
            if self.metric.is_some() { !is_asked(cell.name()) } else { failed.is_empty() }
        });
        let others = Vec::from_iter(others.filter_map(|cell| {
            Some(Question::new(
                cell,
                self.metric.or_else(|| cell.headline())?,
                EdgeSelector::default(),
                None,
            ))
        }));
        failed.into_iter().chain(others).collect()
    }
}
