use std::collections::BTreeMap;
use std::io;

use paddlebench_control::Reply;
use paddlebench_netcode::HostId;
use paddlebench_results::{TrialAggregator, TrialContext, Window};

use crate::traffic::Monitors;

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
    pub(crate) fn add(&mut self, host: HostId, record: Reply) -> io::Result<()> {
        match record {
            Reply::Slice(slice) => self.aggregator.add_slice(host, &slice)?,
            Reply::Pair(pair) => self.aggregator.add_pair(host, &pair),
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
