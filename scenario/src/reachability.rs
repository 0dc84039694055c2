//! Whether a built-in protocol's peers can reach each other on a network.

use std::time::Duration;

use paddlebench_netcode::TransportKind;

use crate::{Diagnostic, Trial};

/// QUIC's smallest packet, with the headers of IPv4 and UDP.
const QUIC_PACKET: usize = 1228;

impl Trial<'_> {
    /// Refuses a trial in which two neighbours could not connect.
    pub fn check_reachability(&self) -> Result<(), Diagnostic> {
        let (hosts, transport) = (&self.scenario.hosts, self.point.options.transport());
        let links = self.network.spec(hosts);
        if self.point.kind.is_programs() || !links.any_filtered() && links.lowest_mtu().is_none() {
            return Ok(());
        }
        let refuse = |reason: String, help: &str| {
            let cause = format!(
                "`{}` cannot run on `{}`: {reason}",
                self.point.label,
                self.network.label()
            );
            Err(Diagnostic::new(cause, help))
        };
        let is_quic = ![TransportKind::Tcp, TransportKind::Udp].contains(&transport);
        let quic_packet = QUIC_PACKET + self.scenario.ip().extra_header();
        for (from, to) in self.layout(&links, |_, _| Duration::ZERO).directions() {
            let ([sender, receiver], [one, other]) =
                ([from, to].map(|it| links.gateway(it)), [from, to].map(|it| hosts.name(it)));
            if sender.nat.is_some() && receiver.nat.is_some() {
                let reason = format!(
                    "{one} and {other} are both behind a NAT, and the built-in protocols punch no holes"
                );
                return refuse(reason, "use `client-server`, with its server behind none");
            }
            if sender.blocks_udp && transport != TransportKind::Tcp {
                return refuse(format!("the firewall of {one} blocks UDP"), "use `transport: tcp`");
            }
            if links
                .route(from, to)
                .mtu()
                .is_some_and(|mtu| is_quic && usize::from(mtu.bytes) < quic_packet)
            {
                let reason = format!("QUIC needs an MTU of {quic_packet} from {one} to {other}");
                return refuse(reason, "raise `mtu`, or use another transport");
            }
        }
        Ok(())
    }
}
