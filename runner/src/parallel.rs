//! Runs simulated trials on every core. They are stored in their order, so the files are the same as
//! on one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use paddlebench_lab::LabSpec;
use paddlebench_results::{Attempt, Writer};
use paddlebench_scenario::{Scenario, Trial};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::resume::PendingTrial;
use crate::runner::Observer;
use crate::target::RunTarget;
use crate::testbed::Testbed;

/// A commit takes longer than a small trial, so attempts wait this long for others to share one.
const COMMIT_INTERVAL: Duration = Duration::from_millis(500);
/// Each may hold temporary files open.
const MAX_UNCOMMITTED: usize = 48;
/// A trial of this many hosts takes over a gigabyte, and runs alone. Memory grows with their square.
const HOSTS_THAT_FILL_MEMORY: usize = 128;

/// A pending trial that can be sent to another thread.
struct Task {
    scenario: Arc<Scenario>,
    /// The positions of its network and its point.
    cell: (usize, usize),
    number: u32,
    repeat: u32,
    next_attempt: u32,
}

/// All of `pending` must be of one scenario.
pub(crate) async fn run(
    target: &RunTarget,
    pending: &[PendingTrial<'_>],
    writer: &mut Writer,
    observer: &mut dyn Observer,
) -> Result<(), Error> {
    let Some(first) = pending.first() else { return Ok(()) };
    let scenario = Arc::new(first.trial.scenario.clone());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = (HOSTS_THAT_FILL_MEMORY / scenario.hosts.count()).pow(2).clamp(1, cores);
    let (permits, folder) = (Arc::new(Semaphore::new(threads)), writer.path().to_owned());
    let start = |pending: &PendingTrial| {
        let (task, permits, folder) =
            (Task::of(pending, &scenario), permits.clone(), folder.clone());
        let (spec, keeps_samples) = (target.spec.clone(), target.requirements.samples);
        async move {
            let permit = permits.acquire_owned().await;
            let work = move || (task.run(spec, keeps_samples, &folder), drop(permit)).0;
            tokio::task::spawn_blocking(work)
                .await
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
        }
    };
    let mut results =
        stream::iter(pending).map(start).buffered(4 * threads).zip(stream::iter(pending));

    observer.attempt_started(&first.trial);
    while let Some(mut next) = results.next().await {
        let (deadline, mut attempts, mut trials) =
            (Instant::now() + COMMIT_INTERVAL, Vec::new(), Vec::new());
        let outcome = loop {
            match next {
                (Ok(finished), pending) => {
                    attempts.extend(finished);
                    trials.resize(attempts.len(), &pending.trial);
                }
                (Err(error), _) => break Err(error),
            }
            if attempts.len() >= MAX_UNCOMMITTED {
                break Ok(());
            }
            let Ok(Some(more)) = timeout_at(deadline, results.next()).await else { break Ok(()) };
            next = more;
        };
        writer.append(&attempts)?;
        for (trial, attempt) in trials.into_iter().zip(&attempts) {
            observer.attempt_started(trial);
            observer.attempt_finished(trial, attempt);
        }
        outcome?;
    }
    Ok(())
}

impl Task {
    fn of(PendingTrial { trial, next_attempt }: &PendingTrial, copy: &Arc<Scenario>) -> Self {
        let network = trial.scenario.networks.iter().position(|it| std::ptr::eq(it, trial.network));
        let point = trial.scenario.points.iter().position(|it| std::ptr::eq(it, trial.point));
        Self {
            scenario: copy.clone(),
            cell: network.zip(point).expect("a trial is of its own scenario"),
            number: trial.number,
            repeat: trial.repeat,
            next_attempt: *next_attempt,
        }
    }

    /// Its attempts, up to the last.
    fn run(
        &self,
        spec: LabSpec,
        keeps_samples: bool,
        folder: &Path,
    ) -> Result<Vec<Attempt>, Error> {
        let Self { scenario, cell, number, repeat, .. } = self;
        let (network, point) = (&scenario.networks[cell.0], &scenario.points[cell.1]);
        let trial = Trial { number: *number, scenario, network, point, repeat: *repeat };
        let mut target = RunTarget::simulated(spec, scenario.ip());
        target.requirements.samples = keeps_samples;
        tokio::runtime::Handle::current().block_on(async {
            let mut attempts: Vec<Attempt> = Vec::new();
            while !attempts.last().is_some_and(Attempt::is_final) {
                let mut testbed = Testbed::open(&target).await?;
                testbed.choose_shapers(&target).await?;
                let number = self.next_attempt + attempts.len() as u32;
                attempts.push(
                    crate::trial::attempt(&mut testbed, &trial, number, folder).await?.attempt,
                );
            }
            Ok(attempts)
        })
    }
}
