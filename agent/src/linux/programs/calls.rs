//! Runs a command on a schedule. A call starts when it is due, whether or not earlier ones have ended.

use std::io;
use std::time::Duration;

use paddlebench_control::{
    Call, CallSchedule, Chunk, Ending, FromProgram, MAX_OVERLAPPING_CALLS, Stream, ToProgram,
};
use paddlebench_netcode::Time;
use rustix::process::{Signal, kill_process_group};
use tokio::task::JoinSet;

use super::job::{Condition, JobTask};
use super::relay::{read, read_remaining};
use super::reports::ReportPipe;
use super::spawner::Process;
use crate::clock;
use crate::linux::timer::sleep_until;

/// About how much of each of a call's streams is kept.
const MAX_OUTPUT: usize = 64 << 10;

impl JobTask {
    /// While the job is killed, its calls are skipped. While it is paused, they wait.
    pub(super) async fn run_calls(mut self, schedule: CallSchedule) {
        let (mut due, mut end) = (schedule.span.start, schedule.span.end);
        let mut running = JoinSet::new();
        while due < end || !running.is_empty() {
            let condition = *self.condition.borrow_and_update();
            tokio::select! {
                () = sleep_until(due), if due < end && condition != Condition::Paused => {
                    if condition == Condition::Running {
                        let process = if running.len() < MAX_OVERLAPPING_CALLS {
                            self.spawner.spawn(&self.spec)
                        } else {
                            let why = format!("{MAX_OVERLAPPING_CALLS} earlier calls were still running");
                            Err(io::Error::other(why))
                        };
                        if let Err(error) = &process && due == schedule.span.start {
                            return self.reporter.not_started(error);
                        }
                        running.spawn(call(process, due, schedule.timeout));
                    }
                    due = due + schedule.every;
                }
                Some(ended) = running.join_next() => {
                    if let Ok(Some(call)) = ended {
                        self.reporter.send(FromProgram::Call(call));
                    }
                }
                chunk = ReportPipe::read(&mut self.reports) => self.reporter.send(FromProgram::Output(vec![chunk])),
                Some(order) = self.orders.recv() => {
                    if let ToProgram::EndCalls(time) = order {
                        end = end.min(time);
                    }
                }
                // A pause that outlasts the schedule must not hold the trial up.
                () = sleep_until(due + schedule.timeout), if due < end && condition == Condition::Paused => {
                    running.spawn(call(Err(io::Error::other("it was paused")), due, schedule.timeout));
                    due = due + schedule.every;
                }
                Ok(()) = self.condition.changed() => {}
            }
        }
        let rest = self.reports.as_mut().and_then(ReportPipe::take);
        self.reporter.send(FromProgram::Output(Vec::from_iter(rest)));
        self.reporter.send(FromProgram::Ended(Ending::Code(0)));
    }
}

/// Follows a process that has just been started to its end. `None` if a fault killed it.
pub(super) fn call(
    process: io::Result<Process>,
    due: Time,
    timeout: Duration,
) -> impl Future<Output = Option<Call>> {
    let started = clock::now();
    async move {
        let mut call = Call {
            due,
            ended: started,
            spawn_time: None,
            error: None,
            output: Default::default(),
            is_cut: false,
        };
        match process {
            Ok(process) => {
                call.spawn_time = Some(started.since(due));
                follow(process, due + timeout, &mut call).await?;
            }
            Err(error) => call.error = Some(format!("was not started: {error}")),
        }
        Some(call)
    }
}

async fn follow(mut process: Process, deadline: Time, call: &mut Call) -> Option<()> {
    process.stdin = None;
    let mut keep = |chunk: Chunk| {
        let stream = &mut call.output[chunk.stream as usize];
        if stream.len() <= MAX_OUTPUT {
            stream.extend(chunk.bytes);
        }
    };
    let Process { id, stdout, stderr, exit, .. } = &mut process;
    let exit = loop {
        let chunk = tokio::select! {
            exit = &mut *exit => break Some(exit.ok().filter(|exit| !exit.is_planned)?),
            chunk = read(stdout, Stream::Stdout), if stdout.is_some() => chunk,
            chunk = read(stderr, Stream::Stderr), if stderr.is_some() => chunk,
            () = sleep_until(deadline) => {
                let _ = kill_process_group(*id, Signal::KILL);
                break None;
            }
        };
        chunk.map(&mut keep);
    };
    read_remaining(&mut process).await.into_iter().for_each(keep);
    for stream in call.output.iter_mut().filter(|stream| stream.len() > MAX_OUTPUT) {
        call.is_cut = true;
        stream.truncate(stream.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    }
    let exit = exit.filter(|exit| exit.at <= deadline);
    call.ended = exit.as_ref().map_or(deadline, |exit| exit.at);
    call.error = match exit.map(|exit| exit.ending) {
        Some(Ending::Code(0)) => None,
        Some(Ending::Code(code)) => Some(format!("exited with code {code}")),
        Some(Ending::Signal(signal)) => Some(format!("was killed by signal {signal}")),
        _ => Some("timed out".to_owned()),
    };
    Some(())
}
