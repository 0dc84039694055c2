//! Applies one link to a stream of packets, with no I/O. It follows netem's rules, so that the two
//! shapers agree.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::plan::LinkScheduleCursor;
use crate::{Link, LinkSchedule, Probability};

/// The most packets that a link holds in flight: over a second of 1 Gbit/s.
pub(crate) const CAPACITY: u32 = 100_000;

/// What became of the packets given to one link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Packets that entered the link.
    pub offered: u64,
    /// Dropped as the link's `loss`.
    pub lost: u64,
    /// Dropped at the full bottleneck, which is part of the model.
    pub queue_drops: u64,
    /// Dropped because the shaper could not hold or send them. This is a fault of the harness.
    pub overflow: u64,
}

impl Counters {
    /// The counts since an earlier reading.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            offered: self.offered.saturating_sub(earlier.offered),
            lost: self.lost.saturating_sub(earlier.lost),
            queue_drops: self.queue_drops.saturating_sub(earlier.queue_drops),
            overflow: self.overflow.saturating_sub(earlier.overflow),
        }
    }
}

/// One link with the packets that are crossing it. Times are durations since any fixed moment.
pub(crate) struct DelayLine<T> {
    link: Link,
    cursor: LinkScheduleCursor,
    random: Xoshiro256PlusPlus,
    in_burst: bool,
    /// Packets with their sizes, sorted by the end of their delay and then by arrival.
    delayed: VecDeque<(Duration, T, usize)>,
    /// Packets at the bottleneck, sorted by the time at which their last bit leaves it.
    queued: VecDeque<(Duration, T)>,
    counters: Counters,
}

impl<T: Clone> DelayLine<T> {
    pub(crate) fn new(link: Link, cursor: LinkScheduleCursor) -> Self {
        Self {
            link,
            random: Xoshiro256PlusPlus::seed_from_u64(cursor.seed()),
            cursor,
            in_burst: false,
            delayed: VecDeque::new(),
            queued: VecDeque::new(),
            counters: Counters::default(),
        }
    }

    fn steady(link: Link, seed: u64) -> Self {
        Self::new(link, LinkScheduleCursor::new(None, seed))
    }

    /// Changes the link on request, as opposed to by its schedule.
    pub(crate) fn replace(&mut self, link: Link) {
        self.cursor.note_replacement();
        self.change(link);
    }

    /// Packets already on their way keep their times.
    fn change(&mut self, link: Link) {
        // Unlike in netem, a burst continues across a change. Otherwise a fine-grained trace would
        // cut every burst short.
        self.in_burst &= link.gilbert_elliott().is_some();
        self.link = link;
        self.random = Xoshiro256PlusPlus::seed_from_u64(self.cursor.seed());
    }

    pub(crate) fn start_schedule(&mut self, start: Duration) {
        self.cursor.begin(start);
    }

    pub(crate) fn reschedule(&mut self, course: Option<LinkSchedule>) {
        self.cursor.replace(course);
    }

    pub(crate) fn counters(&self) -> Counters {
        self.counters
    }

    pub(crate) fn count_overflow(&mut self) {
        self.counters.overflow += 1;
    }

    pub(crate) fn handle_packet(&mut self, now: Duration, packet: T, size: usize) {
        self.apply_due_changes(now);
        let (twice, lost) = (self.draw(self.link.duplicate), self.draw_loss());
        if twice && !lost {
            let copy_is_lost = self.draw_loss();
            self.admit(now, packet.clone(), size, copy_is_lost);
        }
        self.admit(now, packet, size, lost && !twice);
    }

    /// When `poll_release` next has work to do.
    pub(crate) fn poll_timeout(&self) -> Option<Duration> {
        let delayed = self.delayed.front().map(|(due, ..)| *due);
        delayed.into_iter().chain(self.queued.front().map(|(due, _)| *due)).min()
    }

    /// The next packet that is due, and when it was due.
    pub(crate) fn poll_release(&mut self, now: Duration) -> Option<(Duration, T)> {
        // Events are processed in the order of their due times, so that a late call drops no extra
        // packet.
        while let Some(due) = self.poll_timeout().filter(|due| *due <= now) {
            if self.queued.front().is_some_and(|(leaves, _)| *leaves == due) {
                return self.queued.pop_front();
            }
            self.apply_due_changes(due);
            let (_, packet, size) = self.delayed.pop_front()?;
            let free = self.queued.back().map(|(leaves, _)| *leaves);
            match (self.link.bottleneck, free) {
                (None, None) => return Some((due, packet)),
                (Some(bottleneck), _) if self.queued.len() >= bottleneck.queue as usize => {
                    self.counters.queue_drops += 1;
                }
                _ => {
                    let leaves = free.unwrap_or(due) + self.link.sending_time(size);
                    self.queued.push_back((leaves, packet));
                }
            }
        }
        None
    }

    fn apply_due_changes(&mut self, now: Duration) {
        if let Some(link) = self.cursor.poll_change(now) {
            self.change(link);
        }
    }

    fn admit(&mut self, now: Duration, packet: T, size: usize, lost: bool) {
        self.counters.offered += 1;
        if lost {
            self.counters.lost += 1;
        } else if self.delayed.len() >= CAPACITY as usize {
            self.counters.overflow += 1;
        } else {
            let due = now + self.draw_delay();
            match self.delayed.back().map(|(last, ..)| *last).filter(|last| *last > due) {
                Some(_) if self.link.reorder => {
                    let place = self.delayed.partition_point(|(other, ..)| *other <= due);
                    self.delayed.insert(place, (due, packet, size));
                }
                last => self.delayed.push_back((last.unwrap_or(due), packet, size)),
            }
        }
    }

    fn draw(&mut self, chance: Probability) -> bool {
        !chance.is_zero() && self.random.next_u32() <= chance.scaled()
    }

    fn draw_loss(&mut self) -> bool {
        let Some(chances) = self.link.gilbert_elliott() else { return self.draw(self.link.loss) };
        let lost = self.in_burst;
        self.in_burst ^= self.random.next_u32() < chances[usize::from(lost)];
        lost
    }

    fn draw_delay(&mut self) -> Duration {
        let Link { delay, jitter, distribution, .. } = self.link;
        if jitter.is_zero() {
            return delay;
        }
        let shift =
            distribution.shift(jitter, self.random.random_range(0..distribution.table().len()));
        Duration::from_nanos((delay.as_nanos() as u64).saturating_add_signed(shift))
    }
}

impl Link {
    /// Sends evenly spaced packets of `size` bytes through the model, and returns the delay of each
    /// one that arrives, in the order of arrival.
    pub fn simulate(
        &self,
        packets: u32,
        spacing: Duration,
        size: usize,
        seed: u64,
    ) -> Vec<Duration> {
        let mut line = DelayLine::steady(*self, seed);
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
mod tests;
