use paddlebench_control::{Schedule, TickTimebase};
use paddlebench_model::Statistic;
use paddlebench_netcode::Rate;

use super::*;

const MS: i64 = 1_000_000;

/// Host 0 of two, at 10 Hz, with ticks 10 to 14 in the window.
fn recorder(protocol: &str) -> Recorder {
    let players = vec![HostId(0), HostId(1)];
    let layout = Layout { players, edges: Vec::new(), hub: None, tmax: None };
    let origins = vec![TickTimebase::default(); 2];
    let schedule = Schedule { origins, window: Tick(10)..Tick(15), ..Schedule::default() };
    let tick_schedule = TickSchedule::new(HostId(0), Rate::whole(10), schedule);
    Recorder::new(Protocol::named(protocol).unwrap(), &layout, tick_schedule)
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
    for (tick, ms) in (10..).zip([20, 10, 20, 25, 20]) {
        deliver(&mut recorder, tick, ms);
    }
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
    for (tick, ms) in [(9, 150), (15, 1), (14, 900)] {
        deliver(&mut recorder, tick, ms);
    }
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
    for tick in [11, 13, 10, 12] {
        deliver(&mut recorder, tick, 500);
    }
    for tick in [11, 10, 12, 13] {
        recorder.handle_event(Time(0), Event::Ordered(input(tick)));
    }
    assert_eq!(recorder.finish().slices[0].reordered, 2);
}

#[test]
fn stragglers_share_a_slice() {
    let mut recorder = recorder("probe");
    let mut slices = Vec::new();
    for tick in 10..15 {
        deliver(&mut recorder, tick, 5000);
        slices.extend(std::iter::from_fn(|| {
            recorder.poll_slice(Time((i64::from(tick) * 100 + 5000) * MS))
        }));
    }
    slices.extend(recorder.finish().slices);
    assert_eq!(slices.iter().map(|slice| slice.applied).collect::<Vec<_>>(), [1, 4]);
}
