use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_netcode::{Event, Gauge, HostId, InputId, Layout, Protocol, Tick, Time};
use paddlebench_results::{ArrivalLog, HostRecord, Limits, PairRecord, Slice, Traffic};

use super::Records;
use super::timetable::Timetable;
use super::true_order::TrueOrder;

/// How long a second stays open for its deliveries before its slice is sent.
const LINGER: Duration = Duration::from_secs(1);

/// Turns a peer's events into records. Latency counts from when an input was due, not from when
/// it was sent, so that a stalled sender shows.
pub(super) struct Recorder {
    books: Books,
    true_order: TrueOrder,
    host: HostRecord,
    /// Deliveries, discards and echoes of the window's inputs that are still to come.
    awaited: u64,
    echoes: bool,
    others: u64,
    /// Until they have been applied.
    limits: Option<Limits>,
    arrivals: ArrivalLog,
    next_look: Time,
    last_news: Option<Time>,
    /// Counts the moments at which inputs took effect.
    moment: u64,
}

/// The accounts per second and per sender.
struct Books {
    timetable: Timetable,
    /// Each with the last moment in its order log.
    slices: BTreeMap<u32, (Slice, u64)>,
    /// By host.
    senders: Vec<Option<PairRecord>>,
}

impl Recorder {
    pub(super) fn new(protocol: &Protocol, layout: &Layout, timetable: Timetable) -> Self {
        let plays = layout.seat(timetable.me).is_some();
        let sender = |from: HostId| {
            (plays && from != timetable.me && layout.seat(from).is_some())
                .then(|| PairRecord::new(from))
        };
        let senders = HostId::all(timetable.hosts()).map(sender).collect();
        let others = layout.players.len().saturating_sub(1) as u64;
        let per_tick = others + if protocol.echoes { others } else { 1 };
        Self {
            true_order: TrueOrder::new(protocol.has_receive_queue, timetable.hosts()),
            host: HostRecord::default(),
            awaited: u64::from(plays) * per_tick * timetable.window_ticks(),
            echoes: protocol.echoes,
            limits: timetable.limits,
            others,
            arrivals: ArrivalLog::default(),
            next_look: Time(0),
            last_news: None,
            moment: 0,
            books: Books { timetable, slices: BTreeMap::new(), senders },
        }
    }

    pub(super) fn handle_event(&mut self, now: Time, event: Event) {
        let books = &mut self.books;
        match event {
            Event::Sent(id) => {
                if let Some((slice, _)) = books.slice(id.tick) {
                    slice.sent += 1;
                    slice.expected += self.others;
                }
            }
            Event::Ordered(id) => {
                self.true_order.handle_place(id, |late| books.count_reordered(late))
            }
            Event::Delivered { id, forced, tied } => {
                self.true_order.handle_departure(id, true, |late| books.count_reordered(late));
                self.moment += u64::from(!tied);
                self.record_delivery(now, id, forced);
            }
            Event::Discarded(id) => {
                self.true_order.handle_departure(id, false, |late| books.count_reordered(late));
                if let Some((slice, _)) = books.slice(id.tick) {
                    slice.discarded += 1;
                    self.awaited = self.awaited.saturating_sub(1);
                }
            }
            Event::Confirmed(tick) if books.timetable.window.contains(&tick) => {
                self.host.round_trip.record(now.since(books.timetable.own_due(tick)));
                self.awaited = self.awaited.saturating_sub(self.echoes.into());
            }
            Event::Confirmed(_) => {}
            Event::Skipped(id) => {
                self.awaited =
                    self.awaited.saturating_sub(books.timetable.window.contains(&id.tick).into());
            }
            Event::Shown { tick, after } => {
                books.measure_time(
                    Gauge::OwnPaddle,
                    tick,
                    now.since(books.timetable.own_due(tick)) + after,
                );
            }
            Event::Reached { gauge, id, less } if id.origin.index() < books.timetable.hosts() => {
                books.measure_time(
                    gauge,
                    id.tick,
                    now.since(books.timetable.due(id)).saturating_sub(less),
                );
            }
            Event::Measured { gauge, tick, value } => books.measure(gauge, tick, value),
            Event::Arrived(id) if id.origin.index() < books.timetable.hosts() => {
                let start = books.timetable.own_due(Tick(0));
                self.arrivals.push(id, now.since(start), now.since(books.timetable.due(id)));
            }
            Event::Follows(id) => self.arrivals.push_predecessor(id),
            Event::Reached { .. } | Event::Arrived(_) => {}
            Event::Stepped(step, checksum) => {
                let filed_under = step.max(books.timetable.window.start);
                books
                    .slice(filed_under)
                    .into_iter()
                    .for_each(|(slice, _)| slice.checksums.push((step, checksum)));
            }
            Event::Frame(tick, frame) => books
                .slice(tick)
                .into_iter()
                .for_each(|(slice, _)| slice.frames.push((tick, frame))),
        }
    }

    /// Lateness counts from the window's start to the drain's end: a stall in the drain holds
    /// up the window's last inputs too.
    pub(super) fn note_tick(&mut self, now: Time, tick: Tick) {
        let timetable = &self.books.timetable;
        if tick >= timetable.window.start {
            self.host.tick_lateness.record(now.since(timetable.own_due(tick)));
        }
    }

    pub(super) fn note_lateness(&mut self, now: Time, release: Option<Duration>, stall: Duration) {
        let [start, _] = self.books.timetable.own_window;
        if now >= start {
            release.into_iter().for_each(|late| self.host.release_lateness.record(late));
            self.host.stall = self.host.stall.max(stall);
        }
    }

    pub(super) fn note_traffic(&mut self, before: Traffic, after: Traffic) {
        self.host.traffic = Traffic {
            sent: after.sent.saturating_sub(before.sent),
            received: after.received.saturating_sub(before.received),
        };
    }

    /// Whether the window is over, and this host was too late in it for the trial to be valid.
    pub(super) fn is_hopeless(&mut self, now: Time) -> bool {
        let timetable = &self.books.timetable;
        now >= timetable.own_window[1]
            && self.limits.take().is_some_and(|limits| self.host.lateness(limits).is_some())
    }

    pub(super) fn has_everything(&self) -> bool {
        let window = &self.books.timetable.window;
        self.awaited == 0 && !self.true_order.unjudged().any(|id| window.contains(&id.tick))
    }

    /// Looks only once a second, or each straggler of a slow trial would cost a slice of its own.
    pub(super) fn poll_slice(&mut self, now: Time) -> Option<Slice> {
        if now < self.next_look {
            return None;
        }
        // Hosts take turns through the second, since all at once would hold each other up.
        let turn =
            LINGER * u32::from(self.books.timetable.me.0) / self.books.timetable.hosts() as u32;
        let is_over = |second: u32| now >= self.books.timetable.end_of_second(second) + LINGER;
        let Some(oldest) = self.books.slices.first_entry().filter(|oldest| is_over(*oldest.key()))
        else {
            let first = self.books.timetable.own_window[0] + turn;
            self.next_look = first + LINGER * (now.since(first).as_secs() as u32 + 1);
            return None;
        };
        Some(Slice { arrivals: self.arrivals.take(), ..oldest.remove().0 })
    }

    pub(super) fn finish(mut self) -> Records {
        self.true_order.judge(true, |late| self.books.count_reordered(late));
        self.note_news(Time(i64::MAX));
        if let Some((slice, _)) = self.books.slice(self.books.timetable.window.start) {
            slice.arrivals = self.arrivals.take();
        }
        Records {
            slices: self.books.slices.into_values().map(|(slice, _)| slice).collect(),
            pairs: self.books.senders.into_iter().flatten().collect(),
            host: self.host,
        }
    }

    fn record_delivery(&mut self, now: Time, id: InputId, forced: bool) {
        let is_own = id.origin == self.books.timetable.me;
        if !is_own && self.last_news != Some(now) {
            self.note_news(now);
        }
        let Books { timetable, senders, .. } = &mut self.books;
        let due = timetable.due(id);
        if let Some(pair) = &mut senders[id.origin.index()] {
            if id.tick < timetable.window.end {
                pair.recovery.note(&timetable.disturbances, due, now);
            }
            if let Some(second) = timetable.second_at(now) {
                self.books.of_second(second).0.arrived += 1;
            }
        }
        let Some((slice, logged)) = self.books.slice(id.tick) else { return };
        let latency = now.since(due);
        self.awaited = self.awaited.saturating_sub(1);
        self.host.negative_latencies += u64::from(now < due);
        slice.applied += 1;
        slice.forced += u64::from(forced);
        slice.order.push(id, std::mem::replace(logged, self.moment) == self.moment);
        if is_own {
            return self.host.own_latency.record(latency);
        }
        slice.latency.record(latency);
        self.books.senders[id.origin.index()]
            .iter_mut()
            .for_each(|pair| pair.record(id.tick, latency));
    }

    /// A silence counts as far as it lies in the window.
    fn note_news(&mut self, now: Time) {
        let [start, end] = self.books.timetable.own_window;
        let since = self.last_news.replace(now).map_or(start, |last| last.max(start));
        self.host.max_gap = self.host.max_gap.max(now.min(end).since(since));
    }
}

impl Books {
    /// `None` for an input outside the window.
    fn slice(&mut self, tick: Tick) -> Option<&mut (Slice, u64)> {
        self.timetable.second(tick).map(|second| self.of_second(second))
    }

    fn of_second(&mut self, second: u32) -> &mut (Slice, u64) {
        self.slices.entry(second).or_insert_with(|| (Slice { second, ..Slice::default() }, 0))
    }

    fn measure(&mut self, gauge: Gauge, tick: Tick, value: f64) {
        if let Some((slice, _)) = self.slice(tick) {
            slice.gauges.entry(gauge).or_default().add(value);
        }
    }

    fn measure_time(&mut self, gauge: Gauge, tick: Tick, time: Duration) {
        self.measure(gauge, tick, time.as_secs_f64() * 1e3);
    }

    fn count_reordered(&mut self, id: InputId) {
        let is_own = id.origin == self.timetable.me;
        let Some((slice, _)) = self.slice(id.tick).filter(|_| !is_own) else { return };
        slice.reordered += 1;
        if let Some(Some(pair)) = self.senders.get_mut(id.origin.index()) {
            pair.reordered += 1;
        }
    }
}

#[cfg(test)]
mod tests;
