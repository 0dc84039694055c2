//! Delays that last for a while, as those of a real link do. They are a function of time, so they
//! are the same at any packet rate.

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use super::jitter::{self, ENTRIES};
use crate::Link;

/// One stretch of time with one delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draw {
    /// It counts from the start of the schedule, and is negative before it.
    pub number: i64,
    /// When the next one begins.
    pub end: Duration,
    /// The delay until then.
    pub delay: Duration,
}

impl Draw {
    /// `None` unless the link [dwells](Link::dwells).
    pub(super) fn at(link: &Link, now: Duration, start: Duration, seed: u64) -> Option<Self> {
        let dwell = link.dwells().then_some(link.dwell.as_nanos() as i64)?;
        // Each link changes at moments of its own.
        let phase = (hash(seed) % dwell as u64) as i64;
        let elapsed = now.as_nanos() as i64 - start.as_nanos() as i64 + phase;
        let (number, (parameter, table)) = (elapsed.div_euclid(dwell), link.jitter_table());
        Some(Self {
            number,
            end: now + Duration::from_nanos((dwell - elapsed.rem_euclid(dwell)) as u64),
            delay: jitter::shifted(link.delay, parameter, table[entry(number, seed)]),
        })
    }
}

/// The table entry of a draw. A trial has few draws, so they are stratified: each aligned run of 2ⁿ
/// has one from every 2⁻ⁿ of the table. This is a van der Corput sequence with Owen's scrambling,
/// whose index is scrambled too, so that two links are independent.
fn entry(number: i64, seed: u64) -> usize {
    let seed = hash(seed ^ hash(number.div_euclid(ENTRIES.into()) as u64));
    let index = scramble(number.rem_euclid(ENTRIES.into()) as u32, seed);
    scramble(index.reverse_bits() >> (u32::BITS - ENTRIES.ilog2()), hash(seed)) as usize
}

/// Flips each bit at random, by a choice that depends only on the bits above it.
fn scramble(value: u32, seed: u64) -> u32 {
    let flip =
        |bit: u32| (hash(seed ^ u64::from((value | ENTRIES) >> (bit + 1))) as u32 & 1) << bit;
    (0..ENTRIES.ilog2()).fold(value, |scrambled, bit| scrambled ^ flip(bit))
}

fn hash(value: u64) -> u64 {
    SplitMix64::seed_from_u64(value).next_u64()
}

/// The shortest dwell at which these equally likely delays, in seconds and ascending, keep their
/// percentiles at any packet rate. When the delay falls, packets wait behind the last slow one for as
/// long as it fell by, which adds to the share of slow ones.
pub(super) fn shortest_faithful(delays: &[f64]) -> Duration {
    // Each percentile, with the seconds that it is worth: a long dwell leaves a trial few draws. Two
    // directions' p97.5 make a round trip's p95.
    const SHARES: [(f64, f64); 7] = [
        (0.5, 30.0),
        (0.75, 5.0),
        (0.9, 5.0),
        (0.95, 5.0),
        (0.975, 30.0),
        (0.99, 5.0),
        (0.995, 5.0),
    ];
    const TOLERANCE: f64 = 1.05;
    let count = delays.len() as f64;
    let needed = |share: f64| {
        let limit = TOLERANCE * delays[(share * count) as usize];
        let above = &delays[delays.partition_point(|delay| *delay <= limit)..];
        let mean_excess = above.iter().map(|delay| delay - limit).sum::<f64>() / count;
        // How much larger the share above the limit may get. Just under a spike there is no room.
        let room = (1.0 - share - above.len() as f64 / count) / 3.0;
        mean_excess / room.max((1.0 - share) / 10.0)
    };
    let tenths =
        SHARES.iter().map(|(share, most)| 10.0 * needed(*share).min(*most)).fold(1.0, f64::max);
    Duration::from_millis(100) * tenths.ceil() as u32
}

#[test]
fn few_draws_cover_the_table_and_two_links_are_independent() {
    let mut both_high = 0;
    for seed in 0..200 {
        let mut strata = Vec::from_iter((-32..0).map(|number| entry(number, seed) / 128));
        strata.sort();
        assert_eq!(strata, Vec::from_iter(0..32));
        both_high +=
            (0..32).filter(|at| entry(*at, seed).min(entry(*at, seed + 1)) >= 2048).count();
    }
    assert!((1500..1700).contains(&both_high), "{both_high} of 6400");
}
