//! Turns one host's sends, deliveries and confirmations into its records, and counts what it still
//! waits for. The agent uses it for built-in protocols, and the controller for users' programs.

use std::ops::Range;

use paddlebench_model::Series;
use paddlebench_netcode::{HostId, InputId, Tick, Time};
use strum::EnumCount;

use super::failover::DeliveryOutcomes;
use super::samples::Sample;
use crate::{HostRecord, PairRecord, Reordering, ScheduledEvents, Slice};

use crate::Step;

/// The part of a trial in which a message was due at its sender. Only the window is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Before the window.
    Warmup,
    /// In this step of the window.
    Window(Step),
    /// After the window.
    Drain,
}

/// One or more consecutive messages of a sender that took effect at this host together.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The first of them.
    pub id: InputId,
    /// When they were delivered.
    pub at: Time,
    /// A flush pushed them out of the receive queue.
    pub forced: bool,
    /// They took effect together with the delivery before, so they have no order with it.
    pub tied: bool,
}

/// One host's measurements in progress. Every time is on that host's clock. Latency counts from
/// when a message was due, not from when it was sent, so that a stalled sender shows.
pub struct Accounts {
    me: HostId,
    window: Range<Time>,
    disturbances: ScheduledEvents,
    /// When each of those starts.
    event_starts: Vec<Time>,
    /// Whether reordering is judged against each sender's order. If not, the caller knows the total
    /// order, and calls [`Self::count_reordered`].
    order_is_per_sender: bool,
    /// The few open slices in order, each with the `moment` of its latest delivery.
    slices: Vec<(Slice, u64)>,
    /// What came from each sender, indexed by host.
    senders: Vec<Option<Sender>>,
    /// The host's totals so far.
    pub record: HostRecord,
    /// By series, the samples that are still to come.
    awaited: [u64; Series::COUNT],
    last_arrival: Option<Time>,
    /// Counts the instants at which messages took effect.
    moment: u64,
    /// How many deliveries have been logged as samples. `None` unless that was asked for.
    sampled: Option<u64>,
}

/// What came from one sender.
struct Sender {
    pair: PairRecord,
    reordering: Reordering,
    outcomes: DeliveryOutcomes,
}

impl Accounts {
    /// Empty accounts for the host `me`.
    pub fn new(me: HostId, order_is_per_sender: bool) -> Self {
        Self {
            me,
            window: Time(i64::MAX)..Time(i64::MAX),
            disturbances: ScheduledEvents::default(),
            event_starts: Vec::new(),
            order_is_per_sender,
            slices: Vec::new(),
            senders: Vec::new(),
            record: HostRecord::default(),
            awaited: [0; _],
            last_arrival: None,
            moment: 0,
            sampled: None,
        }
    }

    /// Until this is called, everything is warm-up.
    pub fn set_window(&mut self, window: Range<Time>, disturbances: ScheduledEvents) {
        self.event_starts = disturbances.spans.iter().map(|span| span.start).collect();
        (self.window, self.disturbances) = (window, disturbances);
    }

    /// Ends the window earlier than it was set to.
    pub fn end_window(&mut self, end: Time) {
        self.window.end = end;
    }

    /// Makes the slices carry single messages too.
    pub fn record_samples(&mut self) {
        self.sampled = Some(0);
    }

    /// Logs a sample, if that was asked for and `phase` is in the window.
    pub fn log_sample(&mut self, phase: Phase, sample: impl FnOnce() -> Sample) {
        if self.sampled.is_some()
            && let Some(slice) = self.slice(phase)
        {
            slice.order.samples.push(sample());
        }
    }

    /// The measurement window.
    pub fn window(&self) -> &Range<Time> {
        &self.window
    }

    /// The part of the trial that `time` falls in.
    pub fn phase(&self, time: Time) -> Phase {
        if time < self.window.start {
            Phase::Warmup
        } else if time < self.window.end {
            Phase::Window(Step::at(time.since(self.window.start)))
        } else {
            Phase::Drain
        }
    }

    /// The record of what comes from this sender. It is made on first use.
    pub fn pair(&mut self, from: HostId) -> &mut PairRecord {
        &mut self.sender(from).pair
    }

    /// Makes the record of what comes from this sender, with room for its samples.
    pub fn reserve_pair(&mut self, from: HostId) {
        self.pair(from).latency.reserve();
    }

    /// Adds to the samples that the drain waits for.
    pub fn expect(&mut self, series: Series, samples: u64) {
        self.awaited[series as usize] += samples;
    }

    /// How many samples are still to come.
    pub fn awaited(&self, series: Series) -> u64 {
        self.awaited[series as usize]
    }

    /// Stops waiting for the delivery of one message from `origin`.
    pub fn stop_awaiting(&mut self, origin: HostId) {
        self.decrement_awaited(if origin == self.me { Series::Own } else { Series::Latency });
    }

    /// Records that this host made a message for `receivers` other players.
    pub fn send(&mut self, phase: Phase, receivers: u64) {
        if let Phase::Window(step) = phase {
            self.slice_of(step).0.sent += 1;
        }
        self.address(phase, receivers);
    }

    /// Adds to the receivers of a message that this host made.
    pub fn address(&mut self, phase: Phase, receivers: u64) {
        if let Phase::Window(step) = phase {
            let (slice, _) = self.slice_of(step);
            slice.expected += receivers;
            slice.steps[step.position()].expected += receivers as u32;
        }
    }

    /// Records a delivery. `dues` says for each of its messages in which part of the trial it was due at
    /// its sender, and when.
    pub fn deliver(
        &mut self,
        Delivery { id: InputId { origin, tick: first }, at, forced, tied }: Delivery,
        dues: impl ExactSizeIterator<Item = (Phase, Time)>,
    ) {
        let is_own = origin == self.me;
        self.moment += u64::from(!tied);
        if !is_own {
            // Gaps and arrivals count even for messages that were due outside the window.
            self.note_gap(at);
            if let Some(slice) = self.slice(self.phase(at)) {
                slice.arrived += dues.len() as u64;
            }
        }
        for (tick, (phase, due)) in (first.0..).map(Tick).zip(dues) {
            let id = InputId { origin, tick };
            if !is_own {
                self.add_to_pair(id, phase, due, at);
            }
            if let Phase::Window(step) = phase {
                self.add_to_slice(id, step, at.0 - due.0, forced);
            }
        }
    }

    #[inline]
    fn add_to_slice(&mut self, id: InputId, step: Step, latency_ns: i64, forced: bool) {
        self.stop_awaiting(id.origin);
        self.record.negative_latencies += u64::from(latency_ns < 0);
        let (is_own, moment, latency) =
            (id.origin == self.me, self.moment, Time(latency_ns).since(Time(0)));
        let (slice, logged) = self.slice_of(step);
        slice.applied += 1;
        slice.forced += u64::from(forced);
        slice.order.push(id, std::mem::replace(logged, moment) == moment);
        let (of_step, phase) = (&mut slice.steps[step.position()], Phase::Window(step));
        if is_own {
            of_step.own_latency.add(latency);
            self.log_sample(phase, || Sample::Returned {
                series: Series::Own,
                tick: id.tick,
                latency_ns,
            });
            return self.record.own_latency.record(latency);
        }
        if of_step.latency.add(latency) {
            of_step.slowest_sender = Some(id.origin);
        }
        slice.latency.record(latency);
        if let Some(place) = self.sampled {
            self.sampled = Some(place + 1);
            self.log_sample(phase, || Sample::Delivered { id, latency_ns, place });
        }
    }

    /// The receive queue dropped a message from `origin`.
    pub fn discard(&mut self, origin: HostId, phase: Phase) {
        if let Some(slice) = self.slice(phase) {
            slice.discarded += 1;
            self.stop_awaiting(origin);
        }
    }

    /// An echo or a server confirmed one of this host's own messages.
    pub fn confirm(&mut self, tick: Tick, phase: Phase, due: Time, at: Time) {
        self.log_sample(phase, || Sample::Returned {
            series: Series::RoundTrip,
            tick,
            latency_ns: at.0 - due.0,
        });
        if let Phase::Window(step) = phase {
            self.slice_of(step).0.steps[step.position()].round_trip.add(at.since(due));
            self.record.round_trip.record(at.since(due));
            self.decrement_awaited(Series::RoundTrip);
        }
    }

    /// A message was delivered after one that belongs later.
    pub fn count_reordered(&mut self, id: InputId, phase: Phase) {
        if id.origin != self.me
            && let Some(slice) = self.slice(phase)
        {
            slice.reordered += 1;
            self.pair(id.origin).reordered += 1;
            self.log_sample(phase, || Sample::Reordered(id));
        }
    }

    /// The slice of that second, or `None` outside the window.
    pub fn slice(&mut self, phase: Phase) -> Option<&mut Slice> {
        let Phase::Window(step) = phase else { return None };
        Some(&mut self.slice_of(step).0)
    }

    /// Removes the earliest slice if its second `is_over`. A later delivery for that second starts
    /// another slice.
    pub fn take_slice(&mut self, is_over: impl Fn(u32) -> bool) -> Option<Slice> {
        is_over(self.slices.first()?.0.second).then(|| self.slices.remove(0).0)
    }

    /// The slices that were not taken yet, and the totals.
    pub fn finish(mut self) -> (Vec<Slice>, Vec<PairRecord>, HostRecord) {
        self.note_gap(Time(i64::MAX));
        let slices = self.slices.into_iter().map(|(slice, _)| slice).collect();
        let mut pairs = Vec::new();
        for Sender { mut pair, outcomes, .. } in self.senders.into_iter().flatten() {
            pair.failovers = outcomes.failovers(&self.event_starts, self.window.end);
            pairs.push(pair);
        }
        (slices, pairs, self.record)
    }

    #[inline]
    fn add_to_pair(&mut self, id: InputId, phase: Phase, due: Time, at: Time) {
        let is_reordered = self.sender(id.origin).reordering.is_reordered(id.tick.0.into());
        if is_reordered && self.order_is_per_sender {
            self.count_reordered(id, phase);
        }
        let Some(Sender { pair, outcomes, .. }) = &mut self.senders[id.origin.index()] else {
            return;
        };
        if phase != Phase::Drain && !self.event_starts.is_empty() {
            pair.recovery.note(&self.disturbances, due, at);
            outcomes.add(&self.event_starts, due, at);
        }
        if let Phase::Window(_) = phase {
            pair.record(id.tick, at.since(due));
            pair.least_ns = Some(pair.least_ns.unwrap_or(i64::MAX).min(at.0 - due.0));
        }
    }

    /// A gap between arrivals counts as far as it lies in the window.
    fn note_gap(&mut self, now: Time) {
        let Range { start, end } = self.window;
        let since = self.last_arrival.replace(now).map_or(start, |last| last.max(start));
        self.record.max_gap = self.record.max_gap.max(now.min(end).since(since));
    }

    fn decrement_awaited(&mut self, series: Series) {
        self.awaited[series as usize] = self.awaited(series).saturating_sub(1);
    }

    #[inline]
    fn sender(&mut self, from: HostId) -> &mut Sender {
        if self.senders.len() <= from.index() {
            self.senders.resize_with(from.index() + 1, || None);
        }
        self.senders[from.index()].get_or_insert_with(|| Sender {
            pair: PairRecord::new(from),
            reordering: Reordering::default(),
            outcomes: DeliveryOutcomes::default(),
        })
    }

    #[inline]
    fn slice_of(&mut self, step: Step) -> &mut (Slice, u64) {
        let second = step.second();
        let known = self.slices.iter().rposition(|(slice, _)| slice.second == second);
        let position = known.unwrap_or_else(|| self.open_slice(second));
        &mut self.slices[position]
    }

    #[cold]
    fn open_slice(&mut self, second: u32) -> usize {
        let position = self.slices.partition_point(|(slice, _)| slice.second < second);
        self.slices.insert(position, (Slice { second, ..Slice::default() }, 0));
        position
    }
}
