use std::time::Duration;

use paddlebench_control::{Preparation, Reply, Request, Token};
use paddlebench_netcode::{HostId, Setup, TransportKind};

use crate::error::TrialError;
use crate::testbed::Testbed;

/// Connects the hosts as `setup`'s layout says. `transit` is the longest that shaping can delay a
/// packet.
pub(crate) async fn connect(
    testbed: &mut Testbed,
    hosts: &[HostId],
    protocol: Option<&str>,
    setup: &Setup,
    asks_for_ecn: bool,
    transit: Duration,
) -> Result<(), TrialError> {
    let token = Token::generate()?;
    let prepare = |&me: &HostId| {
        let (protocol, setup) = (protocol.map(str::to_owned), Setup { me, ..setup.clone() });
        (me, Request::Prepare(Box::new(Preparation { protocol, setup, token, asks_for_ecn })))
    };
    testbed.hosts.ask(hosts.iter().map(prepare).collect()).await?;
    let handshakes = Duration::from_millis(10) * setup.layout.edges.len() as u32;
    let within = Duration::from_secs(4) + handshakes + 6 * (transit + testbed.longest_path());
    for (host, reply) in testbed.hosts.ask_each(hosts, Request::Connect(within)).await? {
        if let Reply::Unconnected(neighbours) = reply
            && let Some(&neighbour) = neighbours.first()
        {
            let protocol =
                if setup.options.transport() == TransportKind::Tcp { "tcp" } else { "udp" };
            return Err(TrialError::Invalid(testbed.unreachable(
                host.min(neighbour),
                host.max(neighbour),
                protocol,
            )));
        }
    }
    Ok(())
}
