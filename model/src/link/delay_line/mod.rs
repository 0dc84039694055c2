//! Applies one link to a stream of packets, with no I/O. It follows netem's rules, so that the two
//! shapers agree.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::codel::Codel;
use super::jitter;
use crate::{Aqm, Link, LinkSchedule, LinkScheduleCursor, Observation, Probability, StageCounters};

/// The most packets that a link holds in flight: over a second of 1 Gbit/s.
pub const CAPACITY: u32 = 100_000;

/// A packet's field for explicit congestion notification (RFC 3168), with its value on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ecn {
    /// Its sender ignores marks, so congestion drops it.
    #[default]
    Incapable = 0,
    /// Its sender reacts to a mark.
    Capable = 2,
    /// It has been marked.
    Congested = 3,
}

impl Ecn {
    /// From the lowest two bits of a traffic class.
    pub fn of_bits(bits: u8) -> Self {
        [Self::Incapable, Self::Capable, Self::Capable, Self::Congested][usize::from(bits & 3)]
    }
}

/// What links have decided about a packet, for its owner to carry out.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// What its ECN field is to be.
    pub ecn: Ecn,
    /// The bit to flip, counted from the IP header on and modulo the packet's length.
    pub flipped_bit: Option<u32>,
}

/// What a delay line carries.
pub trait Packet: Clone {
    /// Where to note what the link decides.
    fn marks(&mut self) -> &mut Marks;
}

/// A packet that is only a number.
impl Packet for (u32, Marks) {
    fn marks(&mut self) -> &mut Marks {
        &mut self.1
    }
}

/// One link with the packets that are crossing it. Times are durations since any fixed moment.
pub struct DelayLine<T> {
    link: Link,
    cursor: LinkScheduleCursor,
    random: Xoshiro256PlusPlus,
    in_burst: bool,
    /// Packets with their sizes, sorted by the end of their delay and then by arrival.
    delayed: VecDeque<(Duration, T, usize)>,
    /// Packets at the bottleneck, with their sizes and the times when they got there.
    queued: VecDeque<(T, usize, Duration)>,
    queued_bytes: usize,
    codel: Codel,
    /// When the last bit of the first of them leaves.
    departure: Duration,
    /// How far into the slots' stream of bytes that bit is.
    slot_bytes_used: u64,
    /// Its owner adds what it does to this stage's packets itself.
    pub counters: StageCounters,
}

impl<T: Packet> DelayLine<T> {
    /// An empty line.
    pub fn new(link: Link, cursor: LinkScheduleCursor) -> Self {
        Self {
            link,
            random: Xoshiro256PlusPlus::seed_from_u64(cursor.seed()),
            cursor,
            in_burst: false,
            delayed: VecDeque::new(),
            queued: VecDeque::new(),
            queued_bytes: 0,
            codel: Codel::default(),
            departure: Duration::ZERO,
            slot_bytes_used: 0,
            counters: StageCounters::default(),
        }
    }

    fn steady(link: Link, seed: u64) -> Self {
        let mut line = Self::new(link, LinkScheduleCursor::new(LinkSchedule::default(), seed));
        line.start_schedule(Duration::ZERO);
        line
    }

    /// Changes the link on request, as opposed to by its schedule.
    pub fn replace(&mut self, link: Link) {
        self.cursor.note_replacement();
        self.change(link);
    }

    /// Packets keep their delays, and those at the bottleneck go on at the new bandwidth. An outage
    /// drops the latter.
    fn change(&mut self, link: Link) {
        if link.is_cut() && !self.link.is_cut() {
            self.counters.queue_drops += self.queued.len() as u64;
            self.queued.clear();
            self.queued_bytes = 0;
        }
        // Unlike in netem, a burst continues across a change. Otherwise a fine-grained trace would
        // cut every burst short.
        self.in_burst &= link.gilbert_elliott().is_some();
        self.link = link;
        self.random = Xoshiro256PlusPlus::seed_from_u64(self.cursor.seed());
    }

    /// Sets the time that its schedule counts from.
    pub fn start_schedule(&mut self, start: Duration) {
        self.cursor.begin(start);
    }

    /// Follows another schedule, which counts from `start`. What is past by `now` is not gone through
    /// again, and the packet that is being sent keeps its time.
    pub fn reschedule(&mut self, schedule: LinkSchedule, start: Duration, now: Duration) {
        self.cursor.replace(schedule);
        self.cursor.begin(start);
        if let Some(link) = self.cursor.poll_change(now) {
            self.change(link);
        }
    }

    /// Its counters, with how long the first packet at the bottleneck will have been there.
    pub fn reading(&self) -> StageCounters {
        let wait = self.queued.front().map(|(.., since)| self.departure.saturating_sub(*since));
        StageCounters { queue_wait: wait.unwrap_or_default(), ..self.counters }
    }

    /// The link as it is now.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Whether it treats all packets alike, now and from now on.
    pub fn only_delays(&self) -> bool {
        self.link == Link { delay: self.link.delay, ..Link::default() }
            && self.cursor.schedule().is_steady()
    }

    /// Adds a packet of `size` bytes.
    pub fn handle_packet(&mut self, now: Duration, packet: T, size: usize) {
        self.apply_due_changes(now);
        let (twice, lost) = (self.draw(self.link.duplicate), self.draw_loss());
        if twice && !lost {
            let copy_is_lost = self.draw_loss();
            self.admit(now, packet.clone(), size, copy_is_lost);
        }
        self.admit(now, packet, size, lost && !twice);
    }

    /// When `poll_release` next has work to do.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let delayed = self.delayed.front().map(|(due, ..)| *due);
        if self.queued.is_empty() {
            return delayed;
        }
        [delayed, Some(self.departure), self.cursor.poll_timeout()].into_iter().flatten().min()
    }

    /// The next packet that is due, and when it was due.
    pub fn poll_release(&mut self, now: Duration) -> Option<(Duration, T)> {
        let (due, mut packet, size) = self.poll_departure(now)?;
        self.counters.bytes += size as u64;
        // Corruption comes last, so that no packet counts as both corrupted and dropped.
        if self.draw(self.link.corrupt) {
            packet.marks().flipped_bit = Some(self.random.next_u32());
            self.counters.corrupted += 1;
        }
        Some((due, packet))
    }

    fn poll_departure(&mut self, now: Duration) -> Option<(Duration, T, usize)> {
        // Events are processed in the order of their due times, so that a late call drops no extra
        // packet.
        while let Some(due) = self.poll_timeout().filter(|due| *due <= now) {
            if self.departure == due
                && let Some((packet, size, _)) = self.queued.pop_front()
            {
                self.queued_bytes -= size;
                self.manage_queue(due);
                if let Some(&(_, next, _)) = self.queued.front() {
                    self.start_sending(due, next, true);
                }
                return Some((due, packet, size));
            }
            self.apply_due_changes(due);
            if self.delayed.front().is_none_or(|(ends, ..)| *ends > due) {
                continue;
            }
            let (_, packet, size) = self.delayed.pop_front()?;
            match self.link.bottleneck {
                None if self.queued.is_empty() => return Some((due, packet, size)),
                Some(bottleneck) if self.queued.len() >= bottleneck.queue as usize => {
                    self.counters.queue_drops += 1;
                }
                _ => {
                    if self.queued.is_empty() {
                        self.start_sending(due, size, false);
                    }
                    self.queued.push_back((packet, size, due));
                    self.queued_bytes += size;
                }
            }
        }
        None
    }

    /// Works out when the first packet at the bottleneck leaves. Only if it `has_waited` can it have the
    /// rest of a slot at `now`.
    fn start_sending(&mut self, now: Duration, size: usize, has_waited: bool) {
        let Some((slots, start)) = self.cursor.slots(now).filter(|_| self.link.follows_slots)
        else {
            (self.departure, self.slot_bytes_used) = (now + self.link.sending_time(size), 0);
            return;
        };
        if !has_waited || self.slot_bytes_used == 0 {
            self.slot_bytes_used = slots.bytes_until(now - start);
        }
        self.slot_bytes_used += size.max(1) as u64;
        self.departure = start + slots.time_of(self.slot_bytes_used);
    }

    /// Lets CoDel judge the packets whose turn has come, until one stays.
    fn manage_queue(&mut self, now: Duration) {
        while self.link.aqm != Aqm::None {
            let Some((packet, size, since)) = self.queued.front_mut() else {
                self.codel.should_drop(now, Duration::ZERO, 0);
                return;
            };
            if !self.codel.should_drop(now, now.saturating_sub(*since), self.queued_bytes - *size) {
                return;
            }
            if packet.marks().ecn != Ecn::Incapable && self.link.aqm == Aqm::CodelWithEcn {
                packet.marks().ecn = Ecn::Congested;
                self.counters.marked += 1;
                return;
            }
            self.queued_bytes -= *size;
            self.queued.pop_front();
            self.counters.queue_drops += 1;
        }
    }

    fn apply_due_changes(&mut self, now: Duration) {
        let Some(link) = self.cursor.poll_change(now) else { return };
        let before = self.link;
        self.change(link);
        let Some(&(_, size, _)) = self.queued.front().filter(|_| self.departure > now) else {
            return;
        };
        if before.follows_slots != link.follows_slots {
            self.start_sending(now, size, false);
        } else if !link.follows_slots {
            let unsent = (self.departure - now).div_duration_f64(before.sending_time(size));
            self.departure = now + link.sending_time(size).mul_f64(unsent.min(1.0));
        }
    }

    fn admit(&mut self, now: Duration, packet: T, size: usize, lost: bool) {
        self.counters.largest = self.counters.largest.max(size);
        self.counters.offered += 1;
        if lost {
            self.counters.lost += 1;
        } else if self.delayed.len() >= CAPACITY as usize {
            self.counters.overflow += 1;
        } else {
            let due = now + self.draw_delay(now);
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

    fn draw_delay(&mut self, now: Duration) -> Duration {
        if self.link.jitter.is_zero() || self.link.dwells() {
            return self.cursor.draw(&self.link, now).map_or(self.link.delay, |draw| draw.delay);
        }
        let (parameter, table) = self.link.jitter_table();
        jitter::shifted(self.link.delay, parameter, table[self.random.random_range(0..table.len())])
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
        self.probe(packets, spacing, size, seed).delays()
    }

    /// What `sent` such packets would show of this link.
    pub fn probe(&self, sent: u32, spacing: Duration, size: usize, seed: u64) -> Observation {
        let (mut line, mut arrivals) = (DelayLine::steady(*self, seed), Vec::new());
        let mut release = |line: &mut DelayLine<(u32, Marks)>, now| {
            while let Some((due, (number, marks))) = line.poll_release(now) {
                arrivals
                    .extend(marks.flipped_bit.is_none().then(|| (number, due - spacing * number)));
            }
        };
        for number in 0..sent {
            release(&mut line, spacing * number);
            line.handle_packet(spacing * number, (number, Marks::default()), size);
        }
        release(&mut line, Duration::MAX);
        Observation { sent, spacing, arrivals }
    }
}

#[cfg(test)]
mod tests;
