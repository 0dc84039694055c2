//! The order in which trials run: the sides of a gate in turn, and then the repeats that
//! `repeats: auto` adds.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use paddlebench_results::{Baseline, Folder, Writer, further_repeats};
use paddlebench_runner::{PendingTrial, Runner, pending_trials};
use paddlebench_scenario::{Scenario, Selector, Trial};

use crate::Error;
use crate::run::RunObserver;
use crate::side::Side;

pub(crate) struct TrialQueue<'a> {
    scenario: &'a Scenario,
    sides: &'a [Side],
    only: &'a Selector,
    /// The stored run that budgets are compared with, outside a gate.
    baseline: Option<&'a Folder>,
    /// The next trials, each with the position of its side.
    batch: Vec<(usize, PendingTrial<'a>)>,
}

impl<'a> TrialQueue<'a> {
    /// `earlier` has each side's folder if the run is being resumed, and is empty otherwise.
    pub(crate) fn new(
        scenario: &'a Scenario,
        sides: &'a [Side],
        only: &'a Selector,
        baseline: Option<&'a Folder>,
        earlier: &[Folder],
    ) -> Self {
        let mut queue = Self { scenario, sides, only, baseline, batch: Vec::new() };
        let Some(first) = earlier.first() else {
            queue.enqueue(&scenario.trials(only), earlier);
            return queue;
        };
        let planned = Vec::from_iter(first.planned_repeats().into_iter().map(|last| 1..=last));
        queue.enqueue_repeats(&planned, earlier);
        if queue.batch.is_empty() && first.scenario.has_auto_repeats() {
            queue.enqueue_further_repeats(earlier);
        }
        queue
    }

    pub(crate) fn first_trial(&self) -> Option<Trial<'a>> {
        self.batch.first().map(|(_, pending)| pending.trial)
    }

    /// Runs the trials, and stores each with its side's writer. The first batch always runs whole;
    /// a later repeat starts only if it is likely to end within `max_time`.
    pub(crate) async fn run(
        &mut self,
        runner: &mut Runner,
        writers: &mut [Writer],
        max_time: Duration,
        observer: &mut impl RunObserver,
    ) -> Result<(), Error> {
        let (started, required, mut done) = (Instant::now(), self.batch.len(), 0);
        while !self.batch.is_empty() {
            let mut batch = std::mem::take(&mut self.batch);
            observer.trials_queued(&Vec::from_iter(batch.iter().map(|(_, it)| it.trial)));
            if runner.is_simulated() && self.sides.len() == 1 {
                // Simulated trials run side by side, so the runner gets them all at once.
                if done > 0
                    && started.elapsed().mul_f64((done + batch.len()) as f64 / done as f64)
                        > max_time
                {
                    observer.out_of_time(max_time);
                    return Ok(());
                }
                done += batch.len();
                let pending = Vec::from_iter(batch.drain(..).map(|(_, pending)| pending));
                runner.run(&pending, &mut writers[0], observer).await?;
            }
            for repeat in batch.chunk_by(|(_, a), (_, b)| a.trial.repeat == b.trial.repeat) {
                let growth = || (done + repeat.len()) as f64 / done as f64;
                if done >= required && started.elapsed().mul_f64(growth()) > max_time {
                    observer.out_of_time(max_time);
                    return Ok(());
                }
                for (side, pending) in repeat {
                    // Beside users' programs the agent only keeps time, so both sides get the same.
                    let owner = if pending.trial.point.kind.is_programs() { 0 } else { *side };
                    if let Some(agent) = &self.sides[owner].agent {
                        runner.select_agent(agent).await;
                    }
                    runner.select_checkout(&self.sides[*side].checkout);
                    observer.side_selected(self.sides[*side].name);
                    let outcome =
                        runner.run(std::slice::from_ref(pending), &mut writers[*side], observer);
                    outcome.await.map_err(|error| self.sides[*side].locate(error))?;
                }
                done += repeat.len();
            }
            if self.scenario.has_auto_repeats() {
                let folders = writers.iter().map(|writer| Folder::open(writer.path()));
                self.enqueue_further_repeats(&folders.collect::<Result<Vec<_>, _>>()?);
            }
        }
        Ok(())
    }

    fn enqueue_further_repeats(&mut self, folders: &[Folder]) {
        let baseline = match (folders.get(1), self.baseline) {
            (Some(base), _) => Baseline::Growing(base),
            (None, Some(stored)) => Baseline::Stored(stored),
            (None, None) => Baseline::None,
        };
        self.enqueue_repeats(&further_repeats(&folders[0], baseline), folders);
    }

    fn enqueue_repeats(&mut self, repeats: &[RangeInclusive<u32>], folders: &[Folder]) {
        self.enqueue(&self.scenario.trials_of(self.only, repeats), folders);
    }

    /// Queues those trials of each side that its folder lacks.
    fn enqueue(&mut self, trials: &[Trial<'a>], folders: &[Folder]) {
        for position in 0..self.sides.len() {
            let pending = pending_trials(trials, folders.get(position));
            self.batch.extend(pending.into_iter().map(|pending| (position, pending)));
        }
        self.batch.sort_by_key(|(side, pending)| (pending.trial.number, *side));
    }
}
