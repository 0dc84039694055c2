use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C and SIGTERM, caught so that the run can end in order.
pub(crate) struct Interruption([Signal; 2]);

impl Interruption {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// `None` if a signal came first.
    pub(crate) async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            outcome = work => Some(outcome),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
        }
    }
}
