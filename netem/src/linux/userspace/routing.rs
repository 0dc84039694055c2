//! What happens to a frame before it enters its delay lines, and after it has left them.

use std::net::IpAddr;
use std::time::Duration;

use paddlebench_model::{Ecn, Marks};

use super::forwarder::{Frame, Shared, State};
use crate::linux::tc::Direction;
use crate::{IpHeader, ip_packet};

const IPV4_HEADER: usize = 20;

impl Shared {
    /// Puts a frame from a device into its delay lines.
    pub(super) fn admit(&self, state: &mut State, now: Duration, mut frame: Frame) {
        let port = &self.ports[frame.port];
        if frame.bytes.len() < port.header.max(IPV4_HEADER) {
            return;
        }
        if port.direction() == Direction::In {
            if let Some(downlink) = self.downlink {
                self.enter(state, now, downlink, frame);
            }
            return;
        }
        let may_fragment = |packet| IpHeader::read(packet).is_some_and(|it| it.may_fragment);
        // The kernel knows only one host at a NAT's public address, and each has a path of its own.
        let receiver =
            state.gateway.as_mut().and_then(|it| it.receiver(&frame.bytes[port.header..]));
        let is_own = receiver.is_some() && receiver == state.gateway.as_ref().map(|it| it.plan.me);
        if let Some(host) = receiver.filter(|_| !is_own) {
            let Some(mac) = state.macs.get(&host) else { return };
            frame.bytes[..mac.len()].copy_from_slice(mac);
        }
        let path = self.path(state, &frame).filter(|_| !is_own);
        let mtu = path.and_then(|path| state.lines.mtu(path));
        let mtu = mtu.filter(|mtu| frame.bytes.len() - port.header > usize::from(mtu.bytes));
        if let Some((path, mtu)) =
            path.zip(mtu).filter(|_| !may_fragment(&frame.bytes[port.header..]))
        {
            state.lines.count_too_big(path);
            let answer = ip_packet::too_big(&frame.bytes[port.header..], mtu.bytes)
                .filter(|_| !mtu.is_blackhole);
            if let Some(answer) = answer {
                port.answer(&frame, &answer);
            }
            return;
        }
        if let Some(gateway) = &mut state.gateway {
            let passes = gateway.handle_outgoing(now, &mut frame.bytes[port.header..]);
            state.lines.count_inspected(false, !passes);
            if !passes {
                return;
            }
            if is_own {
                return self.turn_round(state, now, frame);
            }
        }
        match (path, mtu) {
            (Some(path), None) => self.enter(state, now, path, frame),
            (Some(path), Some(mtu)) => {
                let (link_header, packet) = frame.bytes.split_at(port.header);
                for fragment in ip_packet::fragments(packet, mtu.bytes.into()).unwrap_or_default() {
                    self.enter(
                        state,
                        now,
                        path,
                        Frame::new(frame.port, [link_header, &fragment].concat()),
                    );
                }
            }
            (None, _) if self.by_mac.is_empty() => {}
            // A multicast crosses the uplink once, and is copied after it.
            (None, _) if frame.bytes[0] & 1 == 1 => match state.lines.uplink() {
                Some(uplink) => self.enter(state, now, uplink, frame),
                None => self.copy_to_each_receiver(state, now, &frame),
            },
            // The frame is for no known host. It is passed on but not counted as sent, so the bypass
            // audit reports it.
            (None, _) => drop(port.release(&mut frame)),
        }
    }

    /// Does to a frame what its links have decided. Returns false if the host's gateway stops it.
    pub(super) fn finish(
        &self,
        state: &mut State,
        due: Duration,
        frame: &mut Frame,
        marks: Marks,
    ) -> bool {
        let port = &self.ports[frame.port];
        let packet = &mut frame.bytes[port.header..];
        if marks.ecn == Ecn::Congested {
            ip_packet::mark_congestion(packet);
        }
        if let Some(bit) = marks.flipped_bit.filter(|_| !packet.is_empty()) {
            packet[bit as usize / 8 % packet.len()] ^= 1 << (bit % 8);
        }
        let Some(gateway) = state.gateway.as_mut().filter(|_| port.direction() == Direction::In)
        else {
            return true;
        };
        let passes = gateway.handle_incoming(due, packet);
        state.lines.count_inspected(true, !passes);
        passes
    }

    pub(super) fn copy_to_each_receiver(&self, state: &mut State, now: Duration, frame: &Frame) {
        let size = frame.bytes.len() - self.ports[frame.port].header;
        for (mac, path) in &self.by_mac {
            let mut copy = frame.clone();
            copy.bytes[..mac.len()].copy_from_slice(mac);
            match path {
                Some(path) => state.lines.handle_packet_after_uplink(now, *path, copy, size),
                None => _ = self.release(state, &mut copy),
            }
        }
    }

    fn enter(&self, state: &mut State, now: Duration, exit: usize, frame: Frame) {
        let packet = &frame.bytes[self.ports[frame.port].header..];
        let (size, ecn) =
            (packet.len(), IpHeader::read(packet).map(|it| it.ecn).unwrap_or_default());
        state
            .lines
            .count_batched(exit, frame.offload.packets(&frame.bytes).saturating_sub(1) as u64);
        state.lines.handle_packet(now, exit, frame, size, ecn);
    }

    /// Makes an outgoing frame an incoming one.
    fn turn_round(&self, state: &mut State, now: Duration, mut frame: Frame) {
        let incoming = self.ports.iter().position(|port| port.direction() == Direction::In);
        if let Some((port, downlink)) = incoming.zip(self.downlink) {
            frame.bytes.copy_within(6..12, 0);
            self.enter(state, now, downlink, Frame::new(port, frame.bytes));
        }
    }

    fn path(&self, state: &mut State, frame: &Frame) -> Option<usize> {
        if !self.by_mac.is_empty() {
            return *self.by_mac.get(frame.bytes.first_chunk()?)?;
        }
        let header = self.ports[frame.port].header;
        let [source, peer] = IpHeader::read(&frame.bytes[header..])?.addresses;
        let path = *self.by_address.get(&peer)?;
        if let IpAddr::V4(source) = source {
            state.headers[path] =
                Some((Frame::new(frame.port, frame.bytes[..header].to_vec()), source));
        }
        Some(path)
    }
}
