use std::io;

use futures_util::future::select_all;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// Ctrl-C and SIGTERM, caught so that the run can end in order.
pub(crate) struct Interruption(Vec<(SignalKind, unix::Signal)>);

impl Interruption {
    /// SIGHUP is not caught unless it is among `more`, so that `nohup` keeps its meaning.
    pub(crate) fn listen(more: &[SignalKind]) -> io::Result<Self> {
        paddlebench_agent::favour_controller();
        tokio::spawn(async { paddlebench_agent::favour_controller() });
        let kinds = [&[SignalKind::interrupt(), SignalKind::terminate()], more].concat();
        kinds
            .into_iter()
            .map(|kind| Ok((kind, unix::signal(kind)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub(crate) async fn next(&mut self) -> Signal {
        let (_, which, _) =
            select_all(self.0.iter_mut().map(|(_, signal)| Box::pin(signal.recv()))).await;
        Signal::from_named_raw(self.0[which].0.as_raw_value()).unwrap_or(Signal::TERM)
    }

    /// Runs `work`, and returns `None` if a signal arrives first.
    pub(crate) async fn run_until_signal<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            _ = self.next() => None,
        }
    }
}
