//! The options of netem, htb and tbf as the kernel lays them out (`linux/pkt_sched.h`). rtnetlink
//! has no types for them.

use paddlebench_model::{Bottleneck, CAPACITY, Link};

use crate::linux::netlink::{find_attribute, push_attribute};
use crate::linux::tc::words;

const NETEM_DELAY_DIST: u16 = 2;
const NETEM_LOSS: u16 = 5;
const NETEM_LOSS_GE: u16 = 2;
const NETEM_RATE: u16 = 6;
const NETEM_RATE64: u16 = 8;
const NETEM_LATENCY64: u16 = 10;
const NETEM_JITTER64: u16 = 11;
const NETEM_PRNG_SEED: u16 = 14;
const NETEM_FIXED_PART: usize = 24;
const HTB_PARMS: u16 = 1;
const HTB_INIT: u16 = 2;
const HTB_DIRECT_QLEN: u16 = 5;
const TBF_PARMS: u16 = 1;
const TBF_BURST: u16 = 6;

/// Bytes per second that limit nothing: 32 Gbit/s.
const UNLIMITED: u32 = 4_000_000_000;

/// The settings of one netem qdisc.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Netem {
    limit: u32,
    loss: u32,
    gilbert_elliott: Option<[u32; 2]>,
    duplicate: u32,
    delay_ns: u64,
    jitter_ns: u64,
    bytes_per_second: u64,
    overhead: i32,
}

impl Netem {
    /// The netem that applies loss and delay.
    pub(super) fn path(link: &Link) -> Self {
        Self {
            limit: CAPACITY,
            loss: link.loss.scaled(),
            gilbert_elliott: link.gilbert_elliott(),
            duplicate: link.duplicate.scaled(),
            delay_ns: link.delay.as_nanos() as u64,
            jitter_ns: link.jitter_table().0.as_nanos() as u64,
            // Any rate at all makes netem keep the order.
            bytes_per_second: if link.reorder { 0 } else { UNLIMITED.into() },
            overhead: 0,
        }
    }

    /// The netem that limits bandwidth. As a separate qdisc, it has its own queue limit and drop
    /// counter.
    pub(super) fn bottleneck(bottleneck: Option<Bottleneck>, overhead: i32) -> Self {
        Self {
            limit: bottleneck.map_or(CAPACITY, |bottleneck| bottleneck.queue),
            bytes_per_second: bottleneck
                .map_or(UNLIMITED.into(), |bottleneck| bottleneck.bandwidth.bits_per_second() / 8),
            overhead,
            ..Self::default()
        }
    }

    pub(super) fn without_rate(self) -> Self {
        Self { bytes_per_second: UNLIMITED.into(), ..self }
    }

    pub(super) fn loses(&self) -> bool {
        self.loss > 0
    }

    pub(super) fn encode(&self, table: &[i16], seed: u64) -> Vec<u8> {
        let mut bytes = words(&[0, self.limit, self.loss, 0, self.duplicate, 0]);
        if let Some([enter, leave]) = self.gilbert_elliott {
            let mut model = Vec::new();
            // The bad state passes nothing, and the good one loses nothing.
            push_attribute(&mut model, NETEM_LOSS_GE, &words(&[enter, leave, 0, 0]));
            push_attribute(&mut bytes, NETEM_LOSS, &model);
        }
        push_attribute(&mut bytes, NETEM_LATENCY64, &self.delay_ns.to_ne_bytes());
        push_attribute(&mut bytes, NETEM_JITTER64, &self.jitter_ns.to_ne_bytes());
        // A change keeps an omitted rate, so zero is sent too.
        let rate = u32::try_from(self.bytes_per_second).unwrap_or(u32::MAX);
        push_attribute(&mut bytes, NETEM_RATE, &words(&[rate, self.overhead as u32, 0, 0]));
        if rate == u32::MAX {
            push_attribute(&mut bytes, NETEM_RATE64, &self.bytes_per_second.to_ne_bytes());
        }
        if self.jitter_ns > 0 {
            let table: Vec<u8> = table.iter().flat_map(|entry| entry.to_ne_bytes()).collect();
            push_attribute(&mut bytes, NETEM_DELAY_DIST, &table);
        }
        push_attribute(&mut bytes, NETEM_PRNG_SEED, &seed.to_ne_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let word = |bytes: &[u8], index: usize| {
            Some(u32::from_ne_bytes(*bytes.get(4 * index..)?.first_chunk()?))
        };
        let attributes = bytes.get(NETEM_FIXED_PART..)?;
        let long =
            |kind| Some(u64::from_ne_bytes(*find_attribute(attributes, kind)?.first_chunk()?));
        let rate = find_attribute(attributes, NETEM_RATE)?;
        Some(Self {
            limit: word(bytes, 1)?,
            loss: word(bytes, 2)?,
            gilbert_elliott: find_attribute(attributes, NETEM_LOSS)
                .and_then(|model| find_attribute(model, NETEM_LOSS_GE))
                .and_then(|model| Some([word(model, 0)?, word(model, 1)?])),
            duplicate: word(bytes, 4)?,
            delay_ns: long(NETEM_LATENCY64)?,
            jitter_ns: long(NETEM_JITTER64)?,
            bytes_per_second: long(NETEM_RATE64).unwrap_or(word(rate, 0)?.into()),
            overhead: word(rate, 1)? as i32,
        })
    }
}

/// With no default class, traffic that no filter claims goes straight out.
pub(super) fn htb_root() -> Vec<u8> {
    const VERSION: u32 = 3;
    let mut bytes = Vec::new();
    push_attribute(&mut bytes, HTB_INIT, &words(&[VERSION, 10, 0, 0, 0]));
    push_attribute(&mut bytes, HTB_DIRECT_QLEN, &words(&[10_000]));
    bytes
}

/// A class only gives netem a place in the tree; it limits nothing.
pub(super) fn htb_class() -> Vec<u8> {
    const TEN_MS_IN_TICKS: u32 = 156_250;
    const QUANTUM: u32 = 60_000;
    let rate = rate_spec(UNLIMITED);
    let rest = words(&[TEN_MS_IN_TICKS, TEN_MS_IN_TICKS, QUANTUM, 0, 0]);
    let mut bytes = Vec::new();
    push_attribute(&mut bytes, HTB_PARMS, &[&rate[..], &rate, &rest].concat());
    bytes
}

/// A tbf splits each GSO batch that is larger than its bucket.
pub(super) fn tbf_splitter(largest_packet: u32) -> Vec<u8> {
    tbf(UNLIMITED, largest_packet)
}

/// Its bucket holds a frame, and a millisecond more to make up for late timers.
pub(super) fn tbf_pacer(bytes_per_second: Option<u64>, largest_frame: u32) -> Vec<u8> {
    let rate = bytes_per_second.unwrap_or(u64::MAX).min(UNLIMITED.into()) as u32;
    tbf(rate, largest_frame + rate / 1000)
}

fn tbf(bytes_per_second: u32, bucket: u32) -> Vec<u8> {
    let (no_peak_rate, sizes) = (vec![0; 12], words(&[0, 0, 0]));
    let mut bytes = Vec::new();
    push_attribute(
        &mut bytes,
        TBF_PARMS,
        &[rate_spec(bytes_per_second), no_peak_rate, sizes].concat(),
    );
    push_attribute(&mut bytes, TBF_BURST, &words(&[bucket]));
    bytes
}

/// A `tc_ratespec`.
fn rate_spec(bytes_per_second: u32) -> Vec<u8> {
    const ETHERNET: u8 = 1;
    [&[0, ETHERNET, 0, 0, 0, 0, 0, 0][..], &bytes_per_second.to_ne_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn settings_read_back_and_a_damaged_reply_does_not(
            (limit, loss, delay_ns, jitter_ns, overhead) in any::<(u32, u32, u64, u64, i32)>(),
            bytes_per_second in 0..10_000_000_000u64,
            (gilbert_elliott, duplicate) in any::<(Option<[u32; 2]>, u32)>(),
            cut in 0..60usize,
        ) {
            let netem = Netem { limit, loss, gilbert_elliott, duplicate, delay_ns, jitter_ns, bytes_per_second, overhead };
            prop_assert_eq!(Netem::decode(&netem.encode(&[1], 1)), Some(netem));
            prop_assert_eq!(Netem::decode(&netem.encode(&[1], 1)[..cut]), None);
        }
    }
}
