//! The link model in motion, with no I/O. It follows netem's rules, so the two shapers agree.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::{Link, jitter};

/// The most packets that a link holds in flight: over a second of 1 Gbit/s.
pub(crate) const CAPACITY: u32 = 100_000;

/// What became of the packets given to one link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub offered: u64,
    /// Dropped as the link's `loss`.
    pub lost: u64,
    /// Dropped at the full bottleneck, which is part of the model.
    pub queue_drops: u64,
    /// Dropped because the shaper could not hold or send them, which is not.
    pub overflow: u64,
}

impl Counters {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            offered: self.offered.saturating_sub(earlier.offered),
            lost: self.lost.saturating_sub(earlier.lost),
            queue_drops: self.queue_drops.saturating_sub(earlier.queue_drops),
            overflow: self.overflow.saturating_sub(earlier.overflow),
        }
    }
}

/// Times are spans since any one fixed moment.
pub struct DelayLine<T> {
    link: Link,
    random: Xoshiro256PlusPlus,
    /// By the end of their delay, then by arrival; with their sizes.
    delayed: BTreeMap<(Duration, u64), (T, usize)>,
    /// By the time that their last bit leaves the bottleneck.
    queued: VecDeque<(Duration, T)>,
    counters: Counters,
}

impl<T> DelayLine<T> {
    pub fn new(link: Link, seed: u64) -> Self {
        Self {
            link,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            delayed: BTreeMap::new(),
            queued: VecDeque::new(),
            counters: Counters::default(),
        }
    }

    /// Packets already on their way keep their times.
    pub fn change(&mut self, link: Link, seed: u64) {
        self.link = link;
        self.random = Xoshiro256PlusPlus::seed_from_u64(seed);
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    pub(crate) fn count_overflow(&mut self) {
        self.counters.overflow += 1;
    }

    pub fn handle_packet(&mut self, now: Duration, packet: T, size: usize) {
        self.counters.offered += 1;
        if !self.link.loss.is_zero() && self.random.next_u32() <= self.link.loss.scaled() {
            self.counters.lost += 1;
        } else if self.delayed.len() >= CAPACITY as usize {
            self.counters.overflow += 1;
        } else {
            let mut due = now + self.draw_delay();
            if !self.link.reorder {
                due = self.delayed.keys().next_back().map_or(due, |(last, _)| due.max(*last));
            }
            self.delayed.insert((due, self.counters.offered), (packet, size));
        }
    }

    /// When `poll_release` next has work to do.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let delayed = self.delayed.keys().next().map(|(due, _)| *due);
        delayed.into_iter().chain(self.queued.front().map(|(due, _)| *due)).min()
    }

    /// The next packet that is due, and when it was due.
    pub fn poll_release(&mut self, now: Duration) -> Option<(Duration, T)> {
        // Steps go in the model's own order of time, so that a late call drops nothing extra.
        while let Some(due) = self.poll_timeout().filter(|due| *due <= now) {
            if self.queued.front().is_some_and(|(leaves, _)| *leaves == due) {
                return self.queued.pop_front();
            }
            let (_, (packet, size)) = self.delayed.pop_first()?;
            let free = self.queued.back().map_or(due, |(leaves, _)| *leaves);
            match self.link.bottleneck {
                None => return Some((due, packet)),
                Some(neck) if self.queued.len() >= neck.queue as usize => {
                    self.counters.queue_drops += 1;
                }
                Some(neck) => self.queued.push_back((free + neck.bandwidth.time_for(size), packet)),
            }
        }
        None
    }

    fn draw_delay(&mut self) -> Duration {
        if self.link.jitter.is_zero() {
            return self.link.delay;
        }
        let entry = jitter::NORMAL[self.random.random_range(0..jitter::NORMAL.len())];
        let shift = self.link.jitter.as_nanos() as i64 * i64::from(entry) / jitter::SCALE;
        Duration::from_nanos((self.link.delay.as_nanos() as u64).saturating_add_signed(shift))
    }
}

impl Link {
    /// The delays, in order of release, that the model gives to an even stream of packets.
    pub fn simulate(
        &self,
        packets: u32,
        spacing: Duration,
        size: usize,
        seed: u64,
    ) -> Vec<Duration> {
        let mut line = DelayLine::new(*self, seed);
        let mut delays = Vec::new();
        let mut release = |line: &mut DelayLine<Duration>, now| {
            while let Some((due, sent)) = line.poll_release(now) {
                delays.push(due - sent);
            }
        };
        for sent in (0..packets).map(|packet| spacing * packet) {
            release(&mut line, sent);
            line.handle_packet(sent, sent, size);
        }
        release(&mut line, Duration::MAX);
        delays
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{Bitrate, Bottleneck, Probability};

    const MS: Duration = Duration::from_millis(1);

    fn mean_and_deviation(delays: &[Duration]) -> (f64, f64) {
        use statrs::statistics::Statistics;
        let ms = || delays.iter().map(|delay| delay.as_secs_f64() * 1e3);
        (ms().mean(), ms().std_dev())
    }

    fn bottleneck(bits: f64, queue: u32) -> Option<Bottleneck> {
        Some(Bottleneck { bandwidth: Bitrate::from_bits_per_second(bits).unwrap(), queue })
    }

    #[test]
    fn a_pure_delay_holds_far_more_than_a_thousand_packets() {
        let link = Link { delay: 500 * MS, ..Link::default() };
        assert_eq!(link.simulate(20_000, MS / 100, 100, 1), vec![500 * MS; 20_000]);
    }

    #[test]
    fn overflow_is_counted_apart_from_loss() {
        let mut line = DelayLine::new(Link { delay: MS, ..Link::default() }, 1);
        (0..CAPACITY + 7).for_each(|_| line.handle_packet(Duration::ZERO, (), 1));
        assert_eq!((line.counters().overflow, line.counters().lost), (7, 0));
    }

    #[test]
    fn jitter_is_the_standard_deviation() {
        let link = Link { delay: 50 * MS, jitter: 10 * MS, reorder: true, ..Link::default() };
        let (mean, deviation) = mean_and_deviation(&link.simulate(50_000, MS, 100, 1));
        assert!((mean - 50.0).abs() < 0.2 && (deviation - 10.0).abs() < 0.2, "{mean} {deviation}");
    }

    #[test]
    fn keeping_order_raises_the_mean_with_the_packet_rate() {
        let link = Link { delay: 50 * MS, jitter: 10 * MS, ..Link::default() };
        for (per_second, expected) in [(60, 51.0), (1000, 62.0)] {
            let (mean, _) =
                mean_and_deviation(&link.simulate(50_000, 1000 * MS / per_second, 100, 1));
            assert!((mean - expected).abs() < 0.7, "{mean} at {per_second} packets/s");
        }
    }

    #[test]
    fn loss_takes_its_share() {
        for (loss, survivors) in [(0.0, 50_000..=50_000), (0.1, 44_700..=45_300), (1.0, 0..=0)] {
            let link = Link { loss: Probability::new(loss).unwrap(), ..Link::default() };
            assert!(survivors.contains(&link.simulate(50_000, MS, 100, 1).len()));
        }
    }

    #[test]
    fn a_bottleneck_spaces_packets_and_drops_past_its_queue() {
        let link = Link { delay: 5 * MS, bottleneck: bottleneck(80e3, 3), ..Link::default() };
        assert_eq!(link.simulate(5, Duration::ZERO, 100, 1), [15 * MS, 25 * MS, 35 * MS]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn order_is_kept_and_every_packet_is_accounted_for(
            seed: u64,
            jitter in 0..20u32,
            loss in 0.0..0.5,
            bits in prop::option::of(1e4..1e6),
            gaps in prop::collection::vec(0..9u32, 1..200),
        ) {
            let link = Link {
                delay: 20 * MS,
                jitter: jitter * MS,
                loss: Probability::new(loss).unwrap(),
                bottleneck: bits.and_then(|bits| bottleneck(bits, 10)),
                ..Link::default()
            };
            let mut line = DelayLine::new(link, seed);
            let mut now = Duration::ZERO;
            for (number, gap) in gaps.iter().enumerate() {
                now += *gap * MS;
                line.handle_packet(now, number, 100);
            }
            let released: Vec<_> = std::iter::from_fn(|| line.poll_release(Duration::MAX)).collect();
            prop_assert!(released.is_sorted_by(|a, b| a.0 <= b.0 && a.1 < b.1));
            let Counters { offered, lost, queue_drops, .. } = line.counters();
            prop_assert_eq!(released.len() as u64 + lost + queue_drops, offered);
        }
    }
}
