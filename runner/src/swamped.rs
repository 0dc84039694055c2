//! Keeps a crowd from swamping this machine, and notices if it has. Agents then get too little CPU time to
//! say so.

use std::time::{Duration, Instant};

use paddlebench_lab::HostLocation;

use crate::testbed::Testbed;

/// With this many threads waiting for each core, a turn comes round only a few times a second.
const RUNNABLE_PER_CORE: usize = 64;
/// So many programs keep a core busy while they start.
const STARTING_PER_CORE: usize = 4;
const OVERLOAD_TIMEOUT: Duration = Duration::from_secs(3);
/// A launch pauses once it has waited this long for cores, and goes on once they have been calm this long.
const SPELL: Duration = Duration::from_millis(1500);
const CALM: Duration = Duration::from_millis(150);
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
    while last_calm.elapsed() < OVERLOAD_TIMEOUT {
        tokio::time::sleep(INTERVAL).await;
        if runnable_threads() <= most {
            last_calm = Instant::now();
        }
    }
}

/// Lets a crowd start only as fast as the cores fall free. While they are full it pauses now and then:
/// programs that were only loading then calm down, and a crowd that is too large does not.
pub(crate) struct LaunchPace {
    most_starting: usize,
    /// The threads that wanted a core before the first launch.
    others: usize,
    checked: Instant,
    /// These two count from the end of the last pause.
    waited: Duration,
    calm: Duration,
}

impl LaunchPace {
    pub(crate) fn new() -> Self {
        let (most_starting, others) = (STARTING_PER_CORE * cores(), runnable_threads());
        let (waited, calm) = Default::default();
        Self { most_starting, others, checked: Instant::now(), waited, calm }
    }

    /// How many more may be launched, beside those that are `starting`. `None` if the crowd is too large.
    pub(crate) fn room(&mut self, starting: usize) -> Option<usize> {
        // A longer time has gone on waiting for another role.
        let elapsed =
            std::mem::replace(&mut self.checked, Instant::now()).elapsed().min(2 * INTERVAL);
        let busy = starting.max(runnable_threads().saturating_sub(self.others));
        let (room, is_paused) = (self.most_starting.saturating_sub(busy), self.waited >= SPELL);
        if room == 0 || is_paused {
            self.waited += elapsed;
        }
        if !is_paused {
            return Some(room);
        }
        self.calm =
            if room > 0 { self.calm + elapsed } else { self.calm.saturating_sub(3 * elapsed) };
        if self.calm >= CALM {
            (self.waited, self.calm) = Default::default();
        }
        (self.waited < SPELL + OVERLOAD_TIMEOUT).then_some(0)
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
