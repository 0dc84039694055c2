use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_netcode::{Event, HostId, InputId, Layout, Protocol, Tick, Time};
use paddlebench_results::{Distribution, HostRecord, PairRecord, Slice, Traffic};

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
    senders: Vec<Option<(PairRecord, Previous)>>,
}

/// The last input that came from a sender, and its latency.
type Previous = Option<(Tick, Duration)>;

impl Recorder {
    pub(super) fn new(protocol: &Protocol, layout: &Layout, timetable: Timetable) -> Self {
        let plays = layout.seat(timetable.me).is_some();
        let sender = |from: HostId| {
            let latency = Distribution::default;
            let record = || PairRecord {
                from,
                latency: latency(),
                reordered: 0,
                variation: Default::default(),
            };
            (plays && from != timetable.me && layout.seat(from).is_some()).then(|| (record(), None))
        };
        let senders = HostId::all(timetable.hosts()).map(sender).collect();
        let others = layout.players.len() as u64 - 1;
        let per_tick = others + if protocol.echoes { others } else { 1 };
        Self {
            true_order: TrueOrder::new(protocol.has_receive_queue, timetable.hosts()),
            host: HostRecord::default(),
            awaited: u64::from(plays) * per_tick * timetable.window_ticks(),
            echoes: protocol.echoes,
            last_news: None,
            moment: 0,
            books: Books { timetable, slices: BTreeMap::new(), senders },
        }
    }

    pub(super) fn handle_event(&mut self, now: Time, event: Event) {
        let books = &mut self.books;
        match event {
            Event::Sent(id) => {
                if let Some((slice, _)) = books.slice(id) {
                    slice.sent += 1;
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
                if let Some((slice, _)) = books.slice(id) {
                    slice.discarded += 1;
                    self.awaited = self.awaited.saturating_sub(1);
                }
            }
            Event::Confirmed(tick) if books.timetable.window.contains(&tick) => {
                self.host.round_trip.record(now.since(books.timetable.own_due(tick)));
                self.awaited = self.awaited.saturating_sub(self.echoes.into());
            }
            Event::Confirmed(_) => {}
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
        let [start, _] = self.books.timetable.own_window();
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

    pub(super) fn has_everything(&self) -> bool {
        let window = &self.books.timetable.window;
        self.awaited == 0 && !self.true_order.unjudged().any(|id| window.contains(&id.tick))
    }

    pub(super) fn poll_slice(&mut self, now: Time) -> Option<Slice> {
        let oldest = self.books.slices.first_entry()?;
        let is_over = now >= self.books.timetable.end_of_second(*oldest.key()) + LINGER;
        is_over.then(|| oldest.remove().0)
    }

    pub(super) fn finish(mut self) -> Records {
        self.true_order.judge(true, |late| self.books.count_reordered(late));
        self.note_news(Time(i64::MAX));
        Records {
            slices: self.books.slices.into_values().map(|(slice, _)| slice).collect(),
            pairs: self.books.senders.into_iter().flatten().map(|(pair, _)| pair).collect(),
            host: self.host,
        }
    }

    fn record_delivery(&mut self, now: Time, id: InputId, forced: bool) {
        let is_own = id.origin == self.books.timetable.me;
        if !is_own && self.last_news != Some(now) {
            self.note_news(now);
        }
        let due = self.books.timetable.due(id);
        let Some((slice, logged)) = self.books.slice(id) else { return };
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
        if let Some((pair, previous)) = &mut self.books.senders[id.origin.index()] {
            pair.latency.record(latency);
            if let Some((tick, before)) = previous.replace((id.tick, latency))
                && tick.next() == id.tick
            {
                pair.variation =
                    (pair.variation.0 + latency.abs_diff(before), pair.variation.1 + 1);
            }
        }
    }

    /// A silence counts as far as it lies in the window.
    fn note_news(&mut self, now: Time) {
        let [start, end] = self.books.timetable.own_window();
        let since = self.last_news.replace(now).map_or(start, |last| last.max(start));
        self.host.max_gap = self.host.max_gap.max(now.min(end).since(since));
    }
}

impl Books {
    /// `None` for an input outside the window.
    fn slice(&mut self, id: InputId) -> Option<&mut (Slice, u64)> {
        let second = self.timetable.second(id.tick)?;
        Some(self.slices.entry(second).or_insert_with(|| (Slice { second, ..Slice::default() }, 0)))
    }

    fn count_reordered(&mut self, id: InputId) {
        let Some((slice, _)) = self.slice(id) else { return };
        slice.reordered += 1;
        if let Some(Some((pair, _))) = self.senders.get_mut(id.origin.index()) {
            pair.reordered += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use paddlebench_netcode::Rate;
    use paddlebench_scenario::Statistic;

    use super::*;
    use crate::control::{Origin, Schedule};

    const MS: i64 = 1_000_000;

    /// Host 0 of two, at 10 Hz, with ticks 10 to 14 in the window.
    fn recorder(protocol: &str) -> Recorder {
        let players = vec![HostId(0), HostId(1)];
        let layout = Layout { players, edges: Vec::new(), hub: None, tmax: None };
        let origins = vec![Origin::default(); 2];
        let schedule = Schedule { origins, window: Tick(10)..Tick(15), spin: Duration::ZERO };
        let timetable = Timetable::new(HostId(0), Rate::whole(10), schedule);
        Recorder::new(Protocol::named(protocol).unwrap(), &layout, timetable)
    }

    fn input(tick: u32) -> InputId {
        InputId { origin: HostId(1), tick: Tick(tick) }
    }

    fn deliver(recorder: &mut Recorder, tick: u32, latency_ms: i64) {
        let event = Event::Delivered { id: input(tick), forced: false, tied: false };
        recorder.handle_event(Time((i64::from(tick) * 100 + latency_ms) * MS), event);
    }

    #[test]
    fn the_delay_variation_example_of_rfc_5481() {
        let mut recorder = recorder("probe");
        (10..).zip([20, 10, 20, 25, 20]).for_each(|(tick, ms)| deliver(&mut recorder, tick, ms));
        let pair = recorder.finish().pairs.remove(0);
        assert_eq!(pair.variation, (Duration::from_millis(10 + 10 + 5 + 5), 4));
        let least = pair.latency.get(Statistic::Min).unwrap();
        let pdv = [200, 400, 600, 800, 1000]
            .map(|at| pair.latency.get(Statistic::PerMille(at)).unwrap() - least);
        assert_eq!(pdv.map(f64::round), [0.0, 10.0, 10.0, 10.0, 15.0]);
    }

    #[test]
    fn inputs_count_by_when_they_were_due_not_when_they_came() {
        let mut recorder = recorder("probe");
        [(9, 150), (15, 1), (14, 900)]
            .into_iter()
            .for_each(|(tick, ms)| deliver(&mut recorder, tick, ms));
        let pair = recorder.finish().pairs.remove(0);
        assert_eq!((pair.latency.count(), pair.reordered), (1, 1));
        assert_eq!(pair.latency.get(Statistic::Mean).map(f64::round), Some(900.0));
    }

    #[test]
    fn an_impossible_latency_is_counted_and_not_dropped() {
        let mut recorder = recorder("probe");
        deliver(&mut recorder, 10, -5);
        let records = recorder.finish();
        assert_eq!((records.host.negative_latencies, records.pairs[0].latency.count()), (1, 1));
    }

    #[test]
    fn silence_to_the_end_of_the_window_is_a_gap() {
        let mut recorder = recorder("probe");
        deliver(&mut recorder, 11, 20);
        assert_eq!(recorder.finish().host.max_gap, Duration::from_millis(380));
    }

    #[test]
    fn a_forced_delivery_is_judged_once_its_place_is_known() {
        let mut recorder = recorder("arrow");
        [11, 13, 10, 12].into_iter().for_each(|tick| deliver(&mut recorder, tick, 500));
        for tick in [11, 10, 12, 13] {
            recorder.handle_event(Time(0), Event::Ordered(input(tick)));
        }
        assert_eq!(recorder.finish().slices[0].reordered, 2);
    }
}
