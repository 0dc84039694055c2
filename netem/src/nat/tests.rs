use etherparse::PacketBuilder;
use paddlebench_model::{Nat, NatSettings};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::VariantArray;

use super::*;

const SECOND: Duration = Duration::from_secs(1);
const HOSTS: [Ipv4Addr; 2] = [Ipv4Addr::new(198, 18, 0, 2), Ipv4Addr::new(198, 18, 0, 3)];
const PRIVATE: [Ipv4Addr; 2] = [Ipv4Addr::new(10, 200, 0, 2), Ipv4Addr::new(10, 200, 0, 3)];

fn remote(host: u8, port: u16) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::new(198, 18, 1, host), port)
}

fn packet(is_tcp: bool, from: SocketAddrV4, to: SocketAddrV4) -> Vec<u8> {
    let (ip, mut packet) =
        (PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), 64), Vec::new());
    match is_tcp {
        true => ip.tcp(from.port(), to.port(), 1, 1000).write(&mut packet, b"x").unwrap(),
        false => ip.udp(from.port(), to.port()).write(&mut packet, b"x").unwrap(),
    }
    packet
}

/// One of two hosts behind a NAT whose mappings last 30 s.
fn gateway(kind: NatKind, member: usize, hairpin: bool) -> Gateway {
    let settings =
        NatSettings { name: None, kind, timeout: 30 * SECOND, tcp_timeout: 1000 * SECOND, hairpin };
    let nats = vec![Nat { settings, members: HOSTS.into_iter().zip(PRIVATE).collect() }];
    let plan =
        GatewayPlan { me: HOSTS[member], nats, blocks_udp: false, rebinds: vec![100 * SECOND] };
    Gateway { start: Some(Duration::ZERO), ..Gateway::new(plan) }
}

impl Gateway {
    fn inside(&self) -> SocketAddrV4 {
        SocketAddrV4::new(PRIVATE[self.plan.own_nat().unwrap().1], 5000)
    }

    /// Returns the public address and port.
    fn send(&mut self, second: u32, is_tcp: bool, to: SocketAddrV4) -> SocketAddrV4 {
        let mut sent = packet(is_tcp, self.inside(), to);
        assert!(self.handle_outgoing(second * SECOND, &mut sent));
        ends(&sent, End::Source).unwrap().1[0]
    }

    fn receives(
        &mut self,
        second: u32,
        is_tcp: bool,
        from: SocketAddrV4,
        at: SocketAddrV4,
    ) -> bool {
        let mut received = packet(is_tcp, from, at);
        let passes = self.handle_incoming(second * SECOND, &mut received);
        assert!(!passes || received == packet(is_tcp, from, self.inside()));
        passes
    }
}

#[test]
fn each_kind_maps_and_filters_as_rfc_4787_defines() {
    let expected = [[true, true, true], [true, true, false], [true, false, false], [false; 3]];
    for (kind, expected) in NatKind::VARIANTS.iter().copied().zip(expected) {
        for is_tcp in [false, true] {
            let mut nat = gateway(kind, 1, false);
            let public = nat.send(0, is_tcp, remote(1, 7));
            assert_eq!(*public.ip(), HOSTS[0]);
            assert!(
                nat.receives(0, is_tcp, remote(1, 7), public)
                    && !nat.receives(0, !is_tcp, remote(1, 7), public)
            );
            let [other_port, other_host] =
                [remote(1, 8), remote(2, 7)].map(|from| nat.receives(0, is_tcp, from, public));
            let is_reused = nat.send(0, is_tcp, remote(1, 8)) == public;
            assert_eq!([is_reused, other_port, other_host], expected, "{kind:?}");
        }
    }
}

#[test]
fn only_outgoing_packets_keep_a_mapping_and_a_rebind_ends_it() {
    let (mut nat, server) = (gateway(NatKind::FullCone, 0, false), remote(1, 7));
    let first = nat.send(0, false, server);
    assert_eq!(nat.send(29, false, server), first);
    assert!(nat.receives(58, false, server, first) && !nat.receives(59, false, server, first));
    let second = nat.send(99, false, server);
    assert!(second != first && !nat.receives(100, false, server, second));
    assert_ne!(nat.send(100, false, server), second);
}

#[test]
fn members_reach_each_other_at_the_public_address_only_with_hairpinning() {
    for hairpin in [false, true] {
        let [mut first, mut second] =
            [0, 1].map(|member| gateway(NatKind::FullCone, member, hairpin));
        let public = second.send(0, false, remote(1, 7));
        let mut send = |to| {
            let mut sent = packet(false, SocketAddrV4::new(PRIVATE[0], 1), to);
            first.receiver(&sent).filter(|_| first.handle_outgoing(SECOND, &mut sent))
        };
        assert_eq!(send(public), hairpin.then_some(HOSTS[1]));
        assert_eq!(send(second.inside()), Some(HOSTS[1]));
    }
}

#[test]
fn an_established_tcp_connection_has_its_own_timer_until_it_closes() {
    let (mut nat, server) = (gateway(NatKind::FullCone, 0, false), remote(1, 7));
    let public = nat.send(100, true, server);
    assert!(nat.receives(1099, true, server, public) && !nat.receives(1100, true, server, public));
    let public = nat.send(2000, true, server);
    let mut fin = packet(true, nat.inside(), server);
    fin[33] |= 1;
    assert!(nat.handle_outgoing(2000 * SECOND, &mut fin));
    nat.send(2000, true, server);
    assert!(nat.receives(2239, true, server, public) && !nat.receives(2240, true, server, public));
}

#[test]
fn every_fragment_goes_to_the_member_of_the_first() {
    let [mut sender, mut member] = [0, 1].map(|member| gateway(NatKind::FullCone, member, true));
    let mut whole = packet(false, remote(1, 7), member.send(0, false, remote(1, 7)));
    whole.resize(2000, 0);
    let fragments = ip_packet::fragments(&whole, 576).unwrap();
    assert_eq!(Vec::from_iter(fragments.iter().map(|it| sender.receiver(it))), [Some(HOSTS[1]); 4]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_packet_never_panics(changes: Vec<(prop::sample::Index, u8)>, length in 0..42usize, is_tcp: bool) {
        let mut nat = gateway(NatKind::FullCone, 0, true);
        let public = nat.send(0, is_tcp, remote(1, 7));
        let mut bytes = packet(is_tcp, remote(1, 7), public);
        for (at, byte) in changes.into_iter().take(3) {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(length);
        let unchanged = bytes.len();
        nat.handle_incoming(SECOND, &mut bytes.clone());
        nat.receiver(&bytes);
        nat.handle_outgoing(SECOND, &mut bytes);
        prop_assert_eq!(bytes.len(), unchanged);
    }
}
