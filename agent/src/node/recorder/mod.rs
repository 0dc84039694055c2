use std::time::Duration;

use paddlebench_control::{Accounts, ArrivalLog, Delivery, Phase, Sample, Slice};
use paddlebench_model::Series;
use paddlebench_netcode::{Event, Gauge, HostId, InputId, Layout, PROTOCOLS, Protocol, Tick, Time};

use super::Records;
use super::delivered_set::DeliveredSet;
use super::tick_schedule::TickSchedule;
use super::total_order::TotalOrder;

/// How long after a second's end its slice is sent, so that most of its deliveries are in it.
const SLICE_GRACE: Duration = Duration::from_secs(1);

/// Turns a peer's events into records, taking each input's due time from the tick schedule.
pub(super) struct Recorder {
    tick_schedule: TickSchedule,
    accounts: Accounts,
    /// Only for a protocol with a total order.
    total_order: Option<TotalOrder>,
    /// For a registered protocol, whose second delivery of one input would hide the loss of
    /// another.
    delivered: Option<DeliveredSet>,
    others: u64,
    /// The senders that have no record yet.
    senders: Vec<HostId>,

    arrivals: ArrivalLog,
    next_poll: Time,
}

impl Recorder {
    pub(super) fn new(protocol: &Protocol, layout: &Layout, tick_schedule: TickSchedule) -> Self {
        let (me, [start, end]) = (tick_schedule.me, tick_schedule.own_window);
        let others = layout.players.len().saturating_sub(1) as u64;
        let mut accounts = Accounts::new(me, !protocol.has_receive_queue);
        accounts.set_window(start..end, tick_schedule.disturbances.clone());
        let mut senders = Vec::new();
        if layout.seat(me).is_some() {
            senders.extend(layout.players.iter().filter(|from| **from != me));
            let ticks = tick_schedule.window_ticks();
            accounts.expect(Series::Latency, others * ticks);
            if protocol.echoes {
                accounts.expect(Series::RoundTrip, others * ticks)
            } else {
                accounts.expect(Series::Own, ticks)
            }
        }
        Self {
            accounts,
            total_order: protocol.has_receive_queue.then(TotalOrder::default),
            delivered: PROTOCOLS
                .iter()
                .all(|built_in| built_in.name != protocol.name)
                .then(DeliveredSet::default),
            others,
            senders,
            arrivals: ArrivalLog::default(),
            next_poll: Time(0),
            tick_schedule,
        }
    }

    /// Makes a record for each sender. In a large game that is too slow for a timed thread, and
    /// would disturb the window if it were left until then.
    pub(super) fn reserve(&mut self) {
        for from in self.senders.drain(..) {
            self.accounts.reserve_pair(from);
        }
    }

    pub(super) fn record_samples(&mut self) {
        self.accounts.record_samples();
    }

    pub(super) fn handle_event(&mut self, now: Time, event: Event) {
        let Self { tick_schedule, accounts, .. } = self;
        let is_known = |host: HostId| host.index() < tick_schedule.hosts();
        match event {
            Event::Sent(id @ InputId { tick, .. }) => {
                accounts.send(tick_schedule.phase(tick), self.others);
                accounts.log_sample(tick_schedule.phase(tick), || Sample::Sent {
                    tick,
                    due_ns: tick_schedule.due(id).0 - tick_schedule.epoch.0,
                    addressed: None,
                });
            }
            Event::Ordered(id) => self.update_order(|order| order.handle_ordered(id)),
            Event::Delivered { id, forced, tied } => {
                self.deliver(Delivery { id, at: now, forced, tied }, 1)
            }
            Event::DeliveredTogether { first, count, tied } => {
                self.deliver(Delivery { id: first, at: now, forced: false, tied }, count)
            }
            Event::Discarded(id) => {
                accounts.discard(id.origin, tick_schedule.phase(id.tick));
                self.update_order(|order| order.handle_departure(id, false));
            }
            Event::Confirmed(tick) => {
                accounts.confirm(tick, tick_schedule.phase(tick), tick_schedule.own_due(tick), now)
            }
            Event::Skipped(id) if tick_schedule.window.contains(&id.tick) => {
                accounts.stop_awaiting(id.origin)
            }
            Event::Shown { tick, after } => {
                let delay = now.since(tick_schedule.own_due(tick)) + after;
                self.measure(Gauge::OwnPaddle, tick, delay.as_secs_f64() * 1e3);
            }
            Event::Reached { gauge, id, less } if is_known(id.origin) => {
                let time = now.since(tick_schedule.due(id)).saturating_sub(less);
                self.measure(gauge, id.tick, time.as_secs_f64() * 1e3);
            }
            Event::Measured { gauge, tick, value } => self.measure(gauge, tick, value),
            Event::Arrived(id) if is_known(id.origin) => {
                let start = tick_schedule.own_due(Tick(0));
                self.arrivals.push(id, now.since(start), now.since(tick_schedule.due(id)));
            }
            Event::Follows(id) => self.arrivals.push_predecessor(id),
            Event::Skipped(_) | Event::Reached { .. } | Event::Arrived(_) => {}
            Event::Stepped(step, checksum) => {
                let filed_under = tick_schedule.phase(step.max(tick_schedule.window.start));
                if let Some(slice) = accounts.slice(filed_under) {
                    slice.checksums.push((step, checksum));
                }
            }
            Event::Frame(tick, frame) => {
                if let Some(slice) = accounts.slice(tick_schedule.phase(tick)) {
                    slice.frames.push((tick, frame));
                }
            }
        }
    }

    pub(super) fn has_everything(&self) -> bool {
        let is_in_window = |id: InputId| self.tick_schedule.window.contains(&id.tick);
        let all_series = [Series::Latency, Series::Own, Series::RoundTrip];
        all_series.iter().all(|series| self.accounts.awaited(*series) == 0)
            && !self.total_order.iter().flat_map(TotalOrder::pending).any(is_in_window)
    }

    /// The next slice that is ready to send. It checks only once a second, or every late delivery
    /// of a slow trial would get a slice of its own.
    pub(super) fn poll_slice(&mut self, now: Time) -> Option<Slice> {
        if now < self.next_poll {
            return None;
        }
        let tick_schedule = &self.tick_schedule;
        let is_over = |second: u32| now >= tick_schedule.end_of_second(second) + SLICE_GRACE;
        let Some(oldest) = self.accounts.take_slice(is_over) else {
            // Hosts send at different points of the second, since all at once would delay each
            // other.
            let turn = SLICE_GRACE * u32::from(tick_schedule.me.0) / tick_schedule.hosts() as u32;
            let first = tick_schedule.own_window[0] + turn;
            self.next_poll = first + SLICE_GRACE * (now.since(first).as_secs() as u32 + 1);
            return None;
        };
        Some(Slice { arrivals: self.arrivals.take(), ..oldest })
    }

    pub(super) fn finish(mut self) -> Records {
        self.reserve();
        self.update_order(TotalOrder::close);
        if let Some(slice) = self.accounts.slice(Phase::Window(Default::default())) {
            slice.arrivals = self.arrivals.take();
        }
        let (slices, pairs, host) = self.accounts.finish();
        Records { slices, pairs, host }
    }

    fn deliver(&mut self, delivery: Delivery, count: u32) {
        let InputId { origin, tick } = delivery.id;
        let ticks = (tick.0..tick.0.saturating_add(count)).map(Tick);
        let ids = ticks.clone().map(|tick| InputId { origin, tick });
        if let Some(seen) = &mut self.delivered
            && let Some(id) = ids.clone().find(|id| !seen.insert(*id))
        {
            self.accounts.record.failure.get_or_insert(format!(
                "the protocol delivered the input of host {} at tick {} twice",
                origin.0 + 1,
                id.tick.0
            ));
            return;
        }
        self.accounts
            .deliver(delivery, ticks.map(|tick| self.tick_schedule.phase_and_due(origin, tick)));
        self.update_order(|order| ids.for_each(|id| order.handle_departure(id, true)));
    }

    /// Updates the total order, and counts the deliveries that now prove to be reordered.
    fn update_order(&mut self, update: impl FnOnce(&mut TotalOrder)) {
        let Some(order) = &mut self.total_order else { return };
        update(order);
        while let Some(id) = order.poll_reordered() {
            self.accounts.count_reordered(id, self.tick_schedule.phase(id.tick));
        }
    }

    fn measure(&mut self, gauge: Gauge, tick: Tick, value: f64) {
        if let Some(slice) = self.accounts.slice(self.tick_schedule.phase(tick)) {
            slice.gauges.entry(gauge).or_default().add(value);
        }
    }
}

#[cfg(test)]
mod tests;
