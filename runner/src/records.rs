use std::collections::BTreeMap;
use std::io;

use paddlebench_control::Reply;
use paddlebench_netcode::HostId;
use paddlebench_results::{TrialAggregator, TrialContext, Window};

use crate::traffic::Monitors;

use crate::testbed::Testbed;
use paddlebench_control::Request;
use paddlebench_netcode::Time;
use paddlebench_results::WindowClock;

/// Everything that is known about an attempt so far.
pub(crate) struct Records {
    pub(crate) context: TrialContext,
    pub(crate) aggregator: TrialAggregator,
    /// The programs' window on each host's clock, once it is set.
    pub(crate) windows: BTreeMap<HostId, Window>,
    pub(crate) monitors: Monitors,
}

impl Records {
    pub(crate) fn new(context: TrialContext, aggregator: TrialAggregator) -> Self {
        Self { context, aggregator, windows: BTreeMap::new(), monitors: Monitors::default() }
    }

    pub(crate) fn window(&self, host: HostId) -> Window {
        self.windows.get(&host).copied().unwrap_or(Window::UNSET)
    }
    /// Sets the start of the window, given on the clock of `reference`, and has each host measure its CPU
    /// time and memory from then on.
    pub(crate) async fn open_window(
        &mut self,
        testbed: &mut Testbed,
        reference: HostId,
        start: Time,
        of_programs: bool,
    ) -> Result<(), paddlebench_lab::Error> {
        let mut requests = Vec::new();
        for host in self.context.layout.hosts() {
            let Some(mapping) = testbed.clocks.mapping(reference, host) else { continue };
            let from = mapping.apply(start);
            self.context.clocks.insert(host, WindowClock { start: from, skew: mapping.skew });
            requests.push((host, Request::WatchUsage { from, of_programs }));
        }
        testbed.hosts.ask(requests).await.map(drop)
    }

    pub(crate) fn add(&mut self, host: HostId, record: Reply) -> io::Result<()> {
        match record {
            Reply::Slice(slice) => self.aggregator.add_slice(host, &slice)?,
            Reply::Pair(pair) => self.aggregator.add_pair(host, &pair),
            Reply::Stages(samples) => self.aggregator.add_stages(host, &samples)?,
            Reply::Usage(samples) => self.aggregator.add_usage(host, &samples)?,
            Reply::Traffic(report) => self.add_traffic(host, &report)?,
            Reply::Record(record, counters) => {
                self.aggregator.add_host(host, *record);
                self.context.counters.extend(counters);
            }
            _ => {}
        }
        Ok(())
    }
}
