//! A shaped network for ordinary tests.

mod child;
mod host;
pub(crate) mod server;
pub(crate) mod socket;
mod worker;

use paddlebench_model::{Link, RunAddresses};
use paddlebench_scenario::{Hosts, Scenario};

pub use self::child::Child;
pub use self::host::Host;
use self::server::Call;
use self::worker::Worker;
use crate::{Error, HostOptions, reentry};

/// A scenario's hosts on one of its networks, with all traffic between them shaped.
///
/// By default the hosts are network namespaces, which need no root. Labs are independent of each
/// other, so tests may open them in parallel. Dropping a lab ends its programs and removes its
/// hosts.
///
/// ```no_run
/// use std::time::Duration;
///
/// use paddlebench::{Lab, Link, Scenario};
///
/// let wan = Link { delay: Duration::from_millis(40), ..Link::default() };
/// let scenario = Scenario::builder("test").hosts(["a", "b"]).network("wan", wan).build()?;
/// let lab = Lab::open(&scenario, "wan")?;
///
/// let (a, b) = (lab.host("a")?.udp_socket(0)?, lab.host("b")?.udp_socket(7777)?);
/// a.send_to(b"hello", b.local_addr()?)?;
/// b.recv(&mut [0; 5])?; // 40 ms later
///
/// lab.set_link("a", "b", wan.cut())?;
/// let ping = lab.host("a")?.run(["sh", "-c", "ping -c 1 -W 1 $PADDLEBENCH_ADDR_b"])?;
/// assert!(!ping.status.success());
/// lab.close()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Lab {
    worker: Worker,
    hosts: Hosts,
    addresses: RunAddresses,
    is_on_this_machine: bool,
}

impl Lab {
    /// Opens the network with this name. The scenario's workloads are ignored.
    pub fn open(scenario: &Scenario, network: &str) -> Result<Self, Error> {
        Self::open_on(scenario, network, HostOptions::default())
    }

    /// The same on other hosts, given as a [`Backend`](crate::Backend) or as [`HostOptions`].
    pub fn open_on(
        scenario: &Scenario,
        network: &str,
        hosts: impl Into<HostOptions>,
    ) -> Result<Self, Error> {
        reentry::enable();
        let network = scenario.network(network)?.clone();
        let (worker, opened) = Worker::start(scenario.clone(), network, hosts.into())?;
        Ok(Self {
            worker,
            hosts: scenario.hosts.clone(),
            addresses: opened.addresses,
            is_on_this_machine: opened.is_on_this_machine,
        })
    }

    /// Looks a host up by its name.
    pub fn host(&self, name: &str) -> Result<Host<'_>, Error> {
        Ok(Host { lab: self, id: self.hosts.find(name)? })
    }

    /// Replaces the link from one host to another; the other direction stays as it is. The change
    /// holds when this returns, and packets already on their way keep their delay.
    ///
    /// It fails if a schedule or a trace also changes links from that host.
    pub fn set_link(&self, from: &str, to: &str, link: Link) -> Result<(), Error> {
        let (from, to) = (self.hosts.find(from)?, self.hosts.find(to)?);
        self.worker.call(Call::SetLink { from, to, link }).receive().map(drop)
    }

    /// Removes the lab, and fails if the shaping was not as configured: if a shaper dropped packets
    /// that it could not hold, was late by more than the scenario's `late_max`, or was bypassed.
    pub fn close(mut self) -> Result<(), Error> {
        self.worker.close()
    }
}
