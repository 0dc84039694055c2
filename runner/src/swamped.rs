//! Keeps a crowd from swamping this machine, and notices if it has. Agents then get too little CPU time to
//! say so.

use std::time::{Duration, Instant};

use paddlebench_lab::HostLocation;

use crate::testbed::Testbed;

/// With this many threads waiting for each core, a turn comes round only a few times a second.
const RUNNABLE_PER_CORE: usize = 64;
/// So many programs keep a core busy while they start.
const STARTING_PER_CORE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(3);
/// How long a launch may wait for cores in all.
const LAUNCH_PATIENCE: Duration = Duration::from_secs(5);
const INTERVAL: Duration = Duration::from_millis(250);

impl Testbed {
    /// Whether its hosts alone are enough to swamp this machine.
    pub(crate) fn is_large_and_local(&self) -> bool {
        self.reach == HostLocation::ThisMachine && self.hosts.all().len() > RUNNABLE_PER_CORE
    }
}

/// Resolves once the machine has been swamped for some time.
pub(crate) async fn wait() {
    let (most, mut last_calm) = (RUNNABLE_PER_CORE * cores(), Instant::now());
    while last_calm.elapsed() < PATIENCE {
        tokio::time::sleep(INTERVAL).await;
        if runnable_threads() <= most {
            last_calm = Instant::now();
        }
    }
}

/// Lets a crowd start only as fast as the cores fall free, so that one which is too large never does.
pub(crate) struct LaunchPace {
    most_starting: usize,
    /// The threads that wanted a core before the first launch.
    others: usize,
    /// Since when there has been no room, and how long there was none before that.
    full_since: Option<Instant>,
    waited: Duration,
}

impl LaunchPace {
    pub(crate) fn new() -> Self {
        let most_starting = STARTING_PER_CORE * cores();
        Self { most_starting, others: runnable_threads(), full_since: None, waited: Duration::ZERO }
    }

    /// How many more may be launched, beside those that are `starting`. `None` once the launch has waited
    /// too long.
    pub(crate) fn room(&mut self, starting: usize) -> Option<usize> {
        let busy = starting.max(runnable_threads().saturating_sub(self.others));
        let room = self.most_starting.saturating_sub(busy);
        self.waited += self.full_since.map(|it| it.elapsed()).unwrap_or_default();
        self.full_since = (room == 0).then(Instant::now);
        (self.waited < LAUNCH_PATIENCE).then_some(room)
    }
}

/// All the machine's, since the runnable threads are counted on all too.
fn cores() -> usize {
    std::fs::read_to_string("/proc/stat").map_or(1, |text| text.matches("\ncpu").count())
}

fn runnable_threads() -> usize {
    let text = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    text.split([' ', '/']).nth(3).and_then(|count| count.parse().ok()).unwrap_or(0)
}
