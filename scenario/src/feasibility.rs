//! Whether a trial can happen as it is written.

use std::time::Duration;

use paddlebench_netcode::TransportKind;

use crate::{Diagnostic, Trial, units};

/// QUIC's smallest packet, with the headers of IPv4 and UDP.
const QUIC_PACKET: usize = 1228;

impl Trial<'_> {
    /// Refuses a trial in which an event would not take place, or two neighbours could not connect.
    pub fn check(&self) -> Result<(), Diagnostic> {
        if !self.point.kind.is_programs() && self.scenario.hosts.listed() < 2 {
            return Err(Diagnostic::new(
                format!(
                    "`{}` needs two hosts, and those of a crowd run only its program",
                    self.point.label
                ),
                "list more under `hosts`",
            ));
        }
        self.check_events().and_then(|()| self.check_reachability())
    }

    fn check_events(&self) -> Result<(), Diagnostic> {
        let (network, point, window) = (&self.network.name, self.point, self.longest_window());
        if let Some((at, event)) = self.network.event_after(window) {
            let [at, window] = [at, window].map(units::show_time);
            return Err(Diagnostic::new(
                format!(
                    "on `{network}`, \"{event}\" comes at {at}, and the window lasts only {window}"
                ),
                "move it into the window, or lengthen `duration`",
            ));
        }
        let hosts = &self.scenario.hosts;
        if hosts.listed() < hosts.count()
            && let Some(at) =
                self.network.event_that_misses(&point.layout(hosts, &|_, _| Duration::ZERO).hosts())
        {
            return Err(Diagnostic::new(
                format!(
                    "the event of `{network}` at {} is for hosts that `{}` does not have",
                    units::show_time(at),
                    point.label
                ),
                "name a host that every count has, or leave these trials out with `--only`",
            ));
        }
        for fault in self.network.faults() {
            let instances = point.instances(&self.scenario.hosts);
            if !instances.iter().any(|(host, it)| fault.affects(*host, it.role.as_deref())) {
                return Err(Diagnostic::new(
                    format!(
                        "the schedule of `{network}` kills or pauses programs at {}, and `{}` has none there",
                        units::show_time(fault.at),
                        point.label
                    ),
                    "cut a host off with `outage: HOST`, or leave these trials out with `--only`",
                ));
            }
        }
        Ok(())
    }

    fn check_reachability(&self) -> Result<(), Diagnostic> {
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
