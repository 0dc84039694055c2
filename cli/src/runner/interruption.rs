use std::io;

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C and SIGTERM, caught so that the run can end in order.
pub(crate) struct Interruption(Vec<Signal>);

impl Interruption {
    /// SIGHUP is not caught unless it is among `more`, so that `nohup` keeps its meaning.
    pub(crate) fn listen(more: &[SignalKind]) -> io::Result<Self> {
        let kinds = [&[SignalKind::interrupt(), SignalKind::terminate()], more].concat();
        kinds.into_iter().map(signal).collect::<Result<_, _>>().map(Self)
    }

    /// `None` if a signal came first.
    pub(crate) async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            _ = select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))) => None,
        }
    }
}
