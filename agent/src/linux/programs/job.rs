//! The life of one job: it waits for its start, runs, and starts again after a fault has killed it.

use std::future::pending;
use std::io;

use paddlebench_control::{Ending, FromProgram, ReadyProbe, Reply, Start, ToProgram};
use paddlebench_netcode::Time;
use tokio::sync::{mpsc, watch};

use super::interference::Interference;
use super::reports::ReportPipe;
use super::spawner::{ProcessSpec, Spawner};
use super::{ready, relay};
use crate::clock;
use crate::linux::timer::sleep_until;

/// What the latest fault has made of a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Running,
    Paused,
    Killed,
}

/// Sends one job's messages to the controller. It does not keep the control channel open.
#[derive(Clone)]
pub(super) struct Reporter {
    pub(super) number: u32,
    pub(super) replies: mpsc::WeakUnboundedSender<Reply>,
}

impl Reporter {
    pub(super) fn send(&self, message: FromProgram) {
        if let Some(replies) = self.replies.upgrade() {
            let _ = replies.send(Reply::Program(self.number, message));
        }
    }

    pub(super) fn not_started(&self, error: &io::Error) {
        let (not_found, cause) = (error.kind() == io::ErrorKind::NotFound, error.to_string());
        self.send(FromProgram::Ended(Ending::NotStarted { not_found, cause }));
    }
}

/// What a job's task works with.
pub(super) struct JobTask {
    pub(super) spec: ProcessSpec,
    pub(super) spawner: Spawner,
    pub(super) reporter: Reporter,
    pub(super) orders: mpsc::UnboundedReceiver<ToProgram>,
    pub(super) condition: watch::Receiver<Condition>,
    /// Only for a program that is being measured.
    pub(super) interference: Option<Interference>,
    pub(super) reports: Option<ReportPipe>,
}

impl JobTask {
    /// Runs the program until it ends by itself.
    pub(super) async fn run(mut self, start: Start, mut probe: Option<ReadyProbe>) {
        let mut start = match start {
            Start::Now => None,
            Start::After(delay) => Some(clock::now() + delay),
            Start::At(time) => Some(time),
        };
        loop {
            self.wait_until_due(start.take()).await;
            let started = clock::now();
            let mut process = match self.spawner.spawn(&self.spec) {
                Ok(process) => process,
                Err(error) => return self.reporter.not_started(&error),
            };
            tracing::info!(program = ?self.spec.command[0], pid = process.id.as_raw_pid(), "launched");
            self.reporter.send(FromProgram::Started(started));
            let (spec, spawner, reporter) =
                (self.spec.clone(), self.spawner.clone(), self.reporter.clone());
            let probing = async {
                if let Some(probe) = probe.take() {
                    ready::wait(probe, spec, &spawner, &reporter).await;
                    reporter.send(FromProgram::Ready);
                }
                pending().await
            };
            let exit = tokio::select! {
                exit = relay::until_exit(&mut process, &mut self) => exit,
                never = probing => never,
            };
            let Some(exit) = exit else { return };
            if !exit.is_planned {
                self.reporter.send(FromProgram::Ended(exit.ending));
                return relay::discard_output(process).await;
            }
            let is_restarting = *self.condition.borrow() != Condition::Killed;
            self.reporter.send(FromProgram::Killed { is_restarting });
        }
    }

    /// Waits until `start` has come and no fault holds the job. Orders that come meanwhile have no
    /// process to go to.
    async fn wait_until_due(&mut self, start: Option<Time>) {
        let (mut condition, reporter) = (self.condition.clone(), self.reporter.clone());
        let mut due = std::pin::pin!(async {
            if let Some(start) = start {
                sleep_until(start).await;
                if *condition.borrow() == Condition::Killed {
                    reporter.send(FromProgram::Killed { is_restarting: false });
                }
            }
            let _ = condition.wait_for(|it| *it == Condition::Running).await;
        });
        loop {
            tokio::select! {
                biased;
                () = &mut due => return,
                Some(_) = self.orders.recv() => {}
                () = tokio::time::sleep(relay::BATCH), if self.interference.is_some() => {
                    self.reporter.send(FromProgram::Output(vec![relay::time_stamp()]));
                }
            }
        }
    }
}
