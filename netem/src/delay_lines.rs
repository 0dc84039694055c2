//! Applies all stages of a host's plan to packets, with no I/O. The user-space shaper and the
//! simulator both use it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use paddlebench_model::{DelayLine, Ecn, Link, Marks, Mtu, Packet, Plan, StageCounters};

/// The delay lines of one host. A stage is identified by its position in the plan, and times are
/// durations since any fixed moment.
pub struct DelayLines<T> {
    lines: Vec<DelayLine<InFlight<T>>>,
    uplink: Option<usize>,
    downlink: Option<usize>,
    timers: BinaryHeap<Reverse<(Duration, usize)>>,
    /// The time of each line's current entry in `timers`. Any other entry for it is stale.
    scheduled: Vec<Option<Duration>>,
}

#[derive(Clone)]
struct InFlight<T> {
    exit: usize,
    size: usize,
    packet: T,
    marks: Marks,
}

impl<T: Clone> Packet for InFlight<T> {
    fn marks(&mut self) -> &mut Marks {
        &mut self.marks
    }
}

impl<T: Clone> DelayLines<T> {
    /// Every link starts out lossless.
    pub fn new(plan: &Plan) -> Self {
        let lines = plan
            .stages
            .iter()
            .map(|stage| DelayLine::new(stage.link.lossless(), plan.cursor(stage)));
        Self {
            lines: lines.collect(),
            uplink: plan.uplink(),
            downlink: plan.downlink(),
            timers: BinaryHeap::new(),
            scheduled: vec![None; plan.stages.len()],
        }
    }

    /// Replaces the stages' links, given in the plan's order.
    pub fn change(&mut self, links: &[Link]) {
        for (line, link) in self.lines.iter_mut().zip(links) {
            line.replace(*link);
        }
    }

    /// Sets the time that the schedules' changes count from.
    pub fn start_schedules(&mut self, start: Duration) {
        for line in self.lines.iter_mut() {
            line.start_schedule(start);
        }
    }

    pub(crate) fn reschedule(&mut self, plan: &Plan, start: Duration, now: Duration) {
        for (line, stage) in self.lines.iter_mut().zip(&plan.stages) {
            line.reschedule(plan.schedules[stage.schedule].clone(), start, now);
        }
    }

    /// Each stage's counters.
    pub fn counters(&self) -> Vec<StageCounters> {
        self.lines.iter().map(DelayLine::reading).collect()
    }

    /// Counts a packet that the host's gateway has looked at.
    pub(crate) fn count_inspected(&mut self, is_incoming: bool, is_dropped: bool) {
        if let Some(stage) = if is_incoming { self.downlink } else { self.uplink } {
            self.lines[stage].counters.inspected += 1;
            self.lines[stage].counters.filtered += u64::from(is_dropped);
        }
    }

    /// Whether outgoing packets are only ever delayed, each by the same time as the one before.
    pub(crate) fn only_delay_outgoing(&self) -> bool {
        self.lines
            .iter()
            .enumerate()
            .all(|(at, line)| Some(at) == self.downlink || line.only_delays())
    }

    /// Counts the further packets of a batch that crosses this path as one.
    pub(crate) fn count_batched(&mut self, path: usize, packets: u64) {
        for stage in self.uplink.into_iter().chain([path]) {
            self.lines[stage].counters.offered += packets;
        }
    }

    /// A plan gives each path the lowest MTU of its whole route.
    pub(crate) fn mtu(&self, path: usize) -> Option<Mtu> {
        self.lines[path].link().mtu
    }

    pub(crate) fn count_too_big(&mut self, path: usize) {
        self.lines[path].counters.offered += 1;
        self.lines[path].counters.too_big += 1;
    }

    pub(crate) fn count_overflow(&mut self, stage: usize) {
        self.lines[stage].counters.overflow += 1;
    }

    /// Adds a packet of `size` bytes. `exit` is its last stage on this host: its path, or the
    /// downlink.
    pub fn handle_packet(&mut self, now: Duration, exit: usize, packet: T, size: usize, ecn: Ecn) {
        let marks = Marks { ecn, ..Marks::default() };
        let entrance = self.uplink.filter(|_| self.downlink != Some(exit)).unwrap_or(exit);
        self.feed(entrance, now, InFlight { exit, size, packet, marks });
    }

    /// For a packet that has been through the uplink, or is a copy of one.
    pub(crate) fn handle_packet_after_uplink(
        &mut self,
        now: Duration,
        path: usize,
        packet: T,
        size: usize,
    ) {
        self.feed(path, now, InFlight { exit: path, size, packet, marks: Marks::default() });
    }

    pub(crate) fn uplink(&self) -> Option<usize> {
        self.uplink
    }

    /// When the next packet is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.timers.peek().map(|Reverse((due, _))| *due)
    }

    /// The next packet that has crossed all its stages, with the time at which it was due, its
    /// last stage and its ECN field. A corrupted one is left out, as its checksum would have it.
    pub fn poll_release(&mut self, now: Duration) -> Option<(Duration, usize, T, Ecn)> {
        let intact = std::iter::from_fn(|| self.poll_marked(now))
            .find(|(.., marks)| marks.flipped_bit.is_none());
        intact.map(|(due, exit, packet, marks)| (due, exit, packet, marks.ecn))
    }

    pub(crate) fn poll_marked(&mut self, now: Duration) -> Option<(Duration, usize, T, Marks)> {
        loop {
            let Reverse((due, stage)) = *self.timers.peek().filter(|next| next.0.0 <= now)?;
            self.timers.pop();
            if self.scheduled[stage].take_if(|scheduled| *scheduled == due).is_none() {
                continue;
            }
            let released = self.lines[stage].poll_release(due);
            self.schedule(stage);
            match released {
                Some((due, in_flight)) if in_flight.exit == stage => {
                    return Some((due, stage, in_flight.packet, in_flight.marks));
                }
                Some((due, in_flight)) => self.feed(in_flight.exit, due, in_flight),
                None => {}
            }
        }
    }

    fn feed(&mut self, stage: usize, now: Duration, in_flight: InFlight<T>) {
        let size = in_flight.size;
        self.lines[stage].handle_packet(now, in_flight, size);
        self.schedule(stage);
    }

    fn schedule(&mut self, stage: usize) {
        let is_sooner =
            |due: &Duration| self.scheduled[stage].is_none_or(|scheduled| *due < scheduled);
        if let Some(due) = self.lines[stage].poll_timeout().filter(is_sooner) {
            self.scheduled[stage] = Some(due);
            self.timers.push(Reverse((due, stage)));
        }
    }
}
