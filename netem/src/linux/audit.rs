//! Detects traffic that bypasses the shaper. It counts a plan's packets at the interface,
//! independently of the shaper, and compares the two counts.

use paddlebench_model::ShaperKind;
use socket2::SockFilter;

use crate::linux::packet_socket::FrameCounter;
use crate::linux::selector::{ETHERNET_HEADER, Selector};
use crate::linux::tc::Direction;
use crate::linux::traffic::Traffic;
use crate::{Error, Netlink};

/// More would exceed the memory that older kernels allow one socket filter.
const SELECTORS_PER_SOCKET: usize = 32;

/// Packets by direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Packets {
    pub(crate) sent: u64,
    pub(crate) received: u64,
}

#[derive(Default)]
pub(crate) struct BypassAudit(Vec<Meter>);

/// Counts one [`Traffic`].
struct Meter {
    direction: Direction,
    counters: Vec<FrameCounter>,
    /// When everything that an interface sends is shaped: its index, and its driver's packet count
    /// at the start. The driver misses no packet, and `counters` then count the exempt ones to
    /// subtract.
    driver: Option<(u32, u64)>,
    /// Whether the packets that the shaper releases are among those counted.
    sees_released: bool,
}

impl BypassAudit {
    /// Call it once the shaping is in place.
    pub(crate) async fn start(
        netlink: &Netlink,
        kind: ShaperKind,
        all_traffic: &[Traffic],
    ) -> Result<Self, Error> {
        let mut meters = Vec::new();
        for traffic in all_traffic {
            let index = traffic.interface.index;
            let uses_driver = traffic.is_whole_interface && traffic.direction == Direction::Out;
            let (ignored, counted) = if uses_driver {
                (&[][..], &traffic.exempt)
            } else {
                (&traffic.exempt[..], &traffic.shaped)
            };
            let mut counters = Vec::new();
            for counted in
                counted.chunks(SELECTORS_PER_SOCKET / if traffic.has_ipv6 { 3 } else { 1 })
            {
                counters
                    .push(FrameCounter::open(index, &socket_filter(traffic, ignored, counted))?);
            }
            let driver = if uses_driver {
                Some((index, netlink.interface(index).await?.sent))
            } else {
                None
            };
            let sees_released = uses_driver || kind == ShaperKind::Netem;
            meters.push(Meter { direction: traffic.direction, counters, driver, sees_released });
        }
        Ok(Self(meters))
    }

    /// Call this before reading the shaper's counts, so that packets in between do not look like a
    /// bypass.
    pub(crate) async fn read(&mut self, netlink: &Netlink) -> Result<Packets, Error> {
        let mut packets = Packets::default();
        for meter in &mut self.0 {
            let by_driver = match meter.driver {
                Some((index, before)) => Some(netlink.interface(index).await?.sent - before),
                None => None,
            };
            let counted: u64 =
                meter.counters.iter_mut().map(FrameCounter::total).sum::<Result<_, _>>()?;
            let total = by_driver.map_or(counted, |all| all.saturating_sub(counted));
            match meter.direction {
                Direction::Out => packets.sent += total,
                Direction::In => packets.received += total,
            }
        }
        Ok(packets)
    }

    /// How many more packets were `seen` at the interface than the shaper has `handled`.
    pub(crate) fn unexplained(&self, seen: Packets, handled: Packets) -> Packets {
        let sees_released =
            self.0.iter().any(|it| it.direction == Direction::Out && it.sees_released);
        Packets {
            sent: seen.sent.saturating_sub(if sees_released { handled.sent } else { 0 }),
            received: seen.received.saturating_sub(handled.received),
        }
    }
}

/// A classic BPF program that accepts the packets in `traffic`'s direction that match one of
/// `counted` and none of `ignored`.
fn socket_filter(traffic: &Traffic, ignored: &[Selector], counted: &[Selector]) -> Vec<SockFilter> {
    use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};
    let load = |offset: i32| SockFilter::new((BPF_LD | BPF_ABS) as u16, 0, 0, offset as u32);
    let mask = |bits| SockFilter::new((BPF_ALU | BPF_AND) as u16, 0, 0, bits);
    let skip = |value, if_equal, otherwise| {
        SockFilter::new((BPF_JMP | BPF_JEQ) as u16, if_equal, otherwise, value)
    };
    let finish = |accept: bool| SockFilter::new(BPF_RET as u16, 0, 0, accept.into());

    let is_out = u8::from(traffic.direction == Direction::Out);
    let mut program = vec![
        load(libc::SKF_AD_OFF + libc::SKF_AD_PKTTYPE),
        skip(libc::PACKET_OUTGOING.into(), is_out, 1 - is_out),
        finish(false),
    ];
    if traffic.protocol() == libc::ETH_P_IP {
        let protocol = load(libc::SKF_AD_OFF + libc::SKF_AD_PROTOCOL);
        program.extend([protocol, skip(libc::ETH_P_IP as u32, 1, 0), finish(false)]);
    }
    for (selectors, accept) in [(ignored, false), (counted, true)] {
        for selector in selectors {
            for (position, key) in selector.iter().enumerate() {
                let base = if key.offset < 0 { ETHERNET_HEADER as i32 } else { libc::SKF_NET_OFF };
                let rest_of_selector = 3 * (selector.len() - position - 1) as u8 + 1;
                program.extend([
                    load(base + key.offset),
                    mask(key.mask),
                    skip(key.value, 0, rest_of_selector),
                ]);
            }
            program.push(finish(accept));
        }
    }
    program.push(finish(false));
    program
}
