use std::collections::BTreeSet;
use std::io;

use paddlebench_agent::control::Reply;
use paddlebench_netcode::{HostId, Layout};
use paddlebench_results::{Circumstances, LinkRecord, Tally};
use paddlebench_scenario::Links;

/// All that is known of an attempt so far, whether its hosts are real or simulated.
pub(super) struct Records {
    pub(super) known: Circumstances,
    pub(super) tally: Tally,
}

impl Records {
    pub(super) fn file(&mut self, host: HostId, record: Reply) -> io::Result<()> {
        match record {
            Reply::Slice(slice) => self.tally.add_slice(host, &slice)?,
            Reply::Pair(pair) => self.tally.add_pair(host, &pair),
            Reply::Record(record, counters) => {
                self.tally.add_host(host, *record);
                let shaped = self
                    .known
                    .links
                    .iter_mut()
                    .filter(|link| link.from == host && link.link.is_shaped());
                for (link, counted) in shaped.zip(counters) {
                    (link.window, link.whole) = (Some(counted.window), Some(counted.whole));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A record for each direction in use, by sender and then receiver.
pub(super) fn of_links(
    layout: &Layout,
    links: &Links,
    path_delay_ms: impl Fn((HostId, HostId)) -> f64,
) -> Vec<LinkRecord> {
    let record = |(from, to)| {
        let (link, path_delay_ms) = (links.get(from, to), path_delay_ms((from, to)));
        LinkRecord { from, to, link, path_delay_ms, delay: None, window: None, whole: None }
    };
    BTreeSet::from_iter(layout.directions()).into_iter().map(record).collect()
}
