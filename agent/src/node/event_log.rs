//! A peer's events, each with the time at which it happened, kept to be recorded later.
//!
//! Recording grows with the square of the players, so it must not delay a tick or a packet.

use paddlebench_netcode::{Event, HostId, InputId, Tick, Time};

#[derive(Default)]
pub(super) struct EventLog {
    entries: Vec<Entry>,
    /// The events that are not entries themselves.
    others: Vec<Event>,
    /// Each moment, and the length of `entries` after it.
    moments: Vec<(Time, usize)>,
}

/// One snapshot holds hundreds of deliveries, so they are kept small.
#[derive(Clone, Copy)]
enum Entry {
    /// An [`Event::DeliveredTogether`].
    Deliveries { origin: HostId, first: Tick, count: u8, tied: bool },
    /// The next of `others`.
    Other,
}

impl EventLog {
    pub(super) fn push(&mut self, now: Time, events: &[Event]) {
        self.entries.extend(events.iter().map(|event| match *event {
            Event::DeliveredTogether {
                first: InputId { origin, tick },
                count: count @ ..256,
                tied,
            } => Entry::Deliveries { origin, first: tick, count: count as u8, tied },
            other => {
                self.others.push(other);
                Entry::Other
            }
        }));
        if !events.is_empty() {
            self.moments.push((now, self.entries.len()));
        }
    }

    /// Empties it, and keeps its memory.
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.others.clear();
        self.moments.clear();
    }

    pub(super) fn replay(&self, mut record: impl FnMut(Time, Event)) {
        let (mut start, mut others) = (0, self.others.iter());
        for &(time, end) in &self.moments {
            for entry in &self.entries[start..end] {
                let event = match *entry {
                    Entry::Deliveries { origin, first, count, tied } => Event::DeliveredTogether {
                        first: InputId { origin, tick: first },
                        count: count.into(),
                        tied,
                    },
                    Entry::Other => *others.next().expect("each has its entry"),
                };
                record(time, event);
            }
            start = end;
        }
    }
}

#[cfg(test)]
mod tests {

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn event() -> impl Strategy<Value = Event> {
        (0..2u16, 0..3u32, 0..8).prop_map(|(origin, tick, kind)| {
            let id = InputId { origin: HostId(origin), tick: Tick(tick) };
            match kind {
                0 => Event::Skipped(id),
                3..6 => Event::DeliveredTogether {
                    first: id,
                    count: [1, 255, 256][kind as usize - 3],
                    tied: tick == 0,
                },
                _ => Event::Delivered { id, forced: kind == 1, tied: kind != 2 },
            }
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn every_event_comes_back_with_its_time(
            moments in prop::collection::vec(prop::collection::vec(event(), 0..40), 0..4),
        ) {
            let (mut log, mut pushed, mut replayed) = (EventLog::default(), Vec::new(), Vec::new());
            for (time, events) in (0..).map(Time).zip(&moments) {
                log.push(time, events);
                pushed.extend(events.iter().map(|event| (time, *event)));
            }
            log.replay(|time, event| replayed.push((time, event)));
            prop_assert_eq!(replayed, pushed);
        }
    }
}
