//! Notices that a crowd has swamped this machine. Agents then get too little CPU time to say so, or even
//! to finish launching it.

use std::time::{Duration, Instant};

use paddlebench_lab::HostLocation;

use crate::testbed::Testbed;

/// With this many threads waiting for each core, a turn comes round only a few times a second.
const RUNNABLE_PER_CORE: usize = 64;
/// A crowd's start may well take the cores for a moment.
const PATIENCE: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(250);

impl Testbed {
    /// Whether its hosts alone are enough to swamp this machine.
    pub(crate) fn is_large_and_local(&self) -> bool {
        self.reach == HostLocation::ThisMachine && self.hosts.all().len() > RUNNABLE_PER_CORE
    }
}

/// Resolves once the machine has been swamped for some time.
pub(crate) async fn wait() {
    let cores =
        std::fs::read_to_string("/proc/stat").map_or(1, |text| text.matches("\ncpu").count());
    let mut last_calm = Instant::now();
    while last_calm.elapsed() < PATIENCE {
        tokio::time::sleep(INTERVAL).await;
        if runnable_threads().is_none_or(|count| count <= RUNNABLE_PER_CORE * cores) {
            last_calm = Instant::now();
        }
    }
}

fn runnable_threads() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/loadavg").ok()?;
    text.split([' ', '/']).nth(3)?.parse().ok()
}
