use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Bitrate, Bottleneck, Probability};

const MS: Duration = Duration::from_millis(1);

fn packet(number: usize) -> (u32, Marks) {
    (number as u32, Marks::default())
}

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
    let mut line = DelayLine::steady(Link { delay: MS, ..Link::default() }, 1);
    for _ in 0..CAPACITY + 7 {
        line.handle_packet(Duration::ZERO, packet(0), 1);
    }
    assert_eq!((line.counters.overflow, line.counters.lost), (7, 0));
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
        let (mean, _) = mean_and_deviation(&link.simulate(50_000, 1000 * MS / per_second, 100, 1));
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
fn a_packet_counts_as_dropped_once_whatever_would_have_dropped_it() {
    let half = Probability::new(0.5).unwrap();
    let link =
        Link { loss: half, corrupt: half, bottleneck: bottleneck(80e3, 100), ..Link::default() };
    let mut line = DelayLine::steady(link, 1);
    (0..1000).for_each(|number| line.handle_packet(Duration::ZERO, packet(number), 100));
    let released = std::iter::from_fn(|| line.poll_release(Duration::MAX));
    let intact = released.filter(|(_, (_, marks))| marks.flipped_bit.is_none()).count() as u64;
    assert!((35..65).contains(&intact) && intact + line.counters.dropped() == 1000, "{intact}");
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
        let mut line = DelayLine::steady(link, seed);
        let mut now = Duration::ZERO;
        for (number, gap) in gaps.iter().enumerate() {
            now += *gap * MS;
            line.handle_packet(now, packet(number), 100);
        }
        let released: Vec<_> = std::iter::from_fn(|| line.poll_release(Duration::MAX)).collect();
        prop_assert!(released.is_sorted_by(|a, b| a.0 <= b.0 && a.1.0 < b.1.0));
        let StageCounters { offered, lost, queue_drops, .. } = line.counters;
        prop_assert_eq!(released.len() as u64 + lost + queue_drops, offered);
    }
}

#[test]
fn bursts_keep_their_share_through_a_change_at_every_packet() {
    let link = Link {
        loss: Probability::new(0.05).unwrap(),
        burst: crate::Burst::new(4.0),
        ..Link::default()
    };
    let schedule = (0..50_000).map(|step| (step * MS, Link { delay: step % 2 * MS, ..link }));
    let mut line = DelayLine::new(link, LinkScheduleCursor::new(schedule.collect(), 1));
    line.start_schedule(Duration::ZERO);
    for step in 0..50_000 {
        line.handle_packet(step * MS, packet(0), 1);
    }
    assert!((2100..2900).contains(&line.counters.lost), "{:?}", line.counters);
}

#[test]
fn loss_keeps_its_share_when_the_link_is_replaced_before_every_packet() {
    let link = Link { loss: Probability::new(0.5).unwrap(), ..Link::default() };
    let mut line = DelayLine::steady(link, 1);
    for step in 0..10_000 {
        line.replace(link);
        line.handle_packet(step * MS, packet(0), 1);
    }
    assert!((4800..5200).contains(&line.counters.lost), "{:?}", line.counters);
}

/// When ten packets of 100 bytes leave, if they arrive at once at a bottleneck of 80 kbit/s that
/// changes after 25 ms.
fn departures_around(change: Link) -> (Vec<u128>, StageCounters) {
    let link = Link { bottleneck: bottleneck(80e3, 10), ..Link::default() };
    let schedule = [(25 * MS, change)].into_iter().collect();
    let mut line = DelayLine::new(link, LinkScheduleCursor::new(schedule, 1));
    line.start_schedule(Duration::ZERO);
    (0..10).for_each(|_| line.handle_packet(Duration::ZERO, packet(0), 100));
    let times = std::iter::from_fn(|| Some(line.poll_release(Duration::MAX)?.0.as_micros()));
    (times.collect(), line.counters)
}

#[test]
fn queued_packets_leave_at_a_new_bandwidth_and_an_outage_drops_them() {
    let faster = Link { bottleneck: bottleneck(800e3, 10), ..Link::default() };
    assert_eq!(departures_around(faster).0[..5], [10_000, 20_000, 25_500, 26_500, 27_500]);
    let (times, counters) = departures_around(faster.cut());
    assert_eq!((times, counters.queue_drops), (vec![10_000, 20_000], 8));
}

#[test]
fn a_new_schedule_holds_with_no_packet_to_apply_it_and_empties_no_queue() {
    let from_start = |link| LinkSchedule::from_iter([(Duration::ZERO, link)]);
    let mut line = DelayLine::steady(Link { delay: 50 * MS, ..Link::default() }, 1);
    line.reschedule(from_start(Link::default()), Duration::ZERO, 1000 * MS);
    line.reschedule(LinkSchedule::default(), Duration::ZERO, 2000 * MS);
    line.handle_packet(3000 * MS, packet(0), 125);
    assert_eq!(line.poll_timeout(), Some(3000 * MS));

    // Each packet takes 100 ms.
    let narrow = Link { bottleneck: bottleneck(10_000.0, 9), ..Link::default() };
    let mut line = DelayLine::steady(narrow, 1);
    (0..3).for_each(|number| line.handle_packet(5000 * MS, packet(number), 125));
    assert!(line.poll_release(5050 * MS).is_none());
    line.reschedule(from_start(narrow), Duration::ZERO, 5050 * MS);
    let times =
        std::iter::from_fn(|| line.poll_release(Duration::MAX)).map(|(due, _)| due.as_millis());
    assert_eq!(Vec::from_iter(times), [5100, 5200, 5300]);
}
