use super::*;

const MS: i64 = 1_000_000;
const ALL: QueuePolicy = QueuePolicy {
    timeout: Duration::from_millis(50),
    flush: Flush::All,
    max_entropy: 1,
    keeps_tails: false,
    discards_on_flush: false,
    limit: 9,
};
const STALE: QueuePolicy = QueuePolicy { flush: Flush::Stale, ..ALL };
const PARTIAL: QueuePolicy = QueuePolicy { flush: Flush::Partial, ..ALL };
const TAILS: QueuePolicy = QueuePolicy { keeps_tails: true, ..ALL };

const LATE_PREDECESSOR: &str = "0:A 10:CB 70:BA 80:DC 130:ED 140:FE 200:GF";

/// An arrival is `ms:` then its id and its predecessors. In the result `*` is forced and `!`
/// discarded.
fn deliveries(policy: QueuePolicy, arrivals: &str) -> String {
    let mut queue = ReceiveQueue::new(policy);
    let mut seen = Vec::new();
    for ms in 0..400 {
        for ids in arrivals.split(' ').filter_map(|arrival| arrival.strip_prefix(&format!("{ms}:")))
        {
            let ids: Vec<char> = ids.chars().collect();
            queue.handle_arrival(Time(ms * MS), ids[0], &ids[1..], ());
        }
        if queue.poll_timeout() == Some(Time(ms * MS)) {
            queue.handle_timeout(Time(ms * MS));
        }
        while let Some((id, (), left)) = queue.poll_departure() {
            seen.push(format!("{id}@{ms}{}", ["", "*", "!"][left as usize]));
        }
    }
    seen.join(" ")
}

#[test]
fn a_gap_that_closes_in_time_forces_nothing() {
    for policy in [ALL, STALE, PARTIAL, TAILS] {
        assert_eq!(deliveries(policy, "0:A 10:CB 20:DC 30:BA"), "A@0 B@30 C@30 D@30");
    }
}

#[test]
fn a_late_predecessor_winds_last_back_and_cascades() {
    for policy in [ALL, STALE] {
        assert_eq!(
            deliveries(policy, LATE_PREDECESSOR),
            "A@0 C@60* D@80 B@120* E@180* F@180* G@200"
        );
    }
}

#[test]
fn tails_stop_the_cascade() {
    assert_eq!(deliveries(TAILS, LATE_PREDECESSOR), "A@0 C@60* B@70 D@80 E@130 F@140 G@200");
    assert_eq!(deliveries(TAILS, "0:DC 60:CB 70:BA 80:A 90:ED"), "D@50* C@60 B@70 A@80 E@90");
}

#[test]
fn all_flushes_every_sequence_and_stale_only_the_overdue_one() {
    let arrivals = "0:A 10:CB 40:ED 70:DC 200:BA";
    assert_eq!(deliveries(ALL, arrivals), "A@0 C@60* E@60* D@120* B@250*");
    assert_eq!(deliveries(STALE, arrivals), "A@0 C@60* D@70 E@70 B@250*");
}

#[test]
fn partial_stops_once_entropy_is_low_and_nothing_is_overdue() {
    assert_eq!(deliveries(PARTIAL, "0:CB 10:ED 20:GF"), "C@50* E@50* G@70*");
    assert_eq!(
        deliveries(QueuePolicy { max_entropy: 2, ..PARTIAL }, "0:CB 10:ED 20:GF"),
        "C@50* E@60* G@70*"
    );
}

#[test]
fn a_flush_that_discards_still_moves_on() {
    let policy = QueuePolicy { discards_on_flush: true, ..ALL };
    assert_eq!(deliveries(policy, "0:A 10:CB 80:DC"), "A@0 C@60! D@80");
}

#[test]
fn a_sequence_is_flushed_from_its_head_and_the_oldest_head_goes_first() {
    assert_eq!(deliveries(ALL, "0:DC 10:GF 20:CB"), "G@50* C@50* D@50*");
    assert_eq!(deliveries(STALE, "0:DC 10:GF 20:CB"), "C@50* D@50* G@60*");
}

#[test]
fn a_wider_predecessor_window_orders_a_flush_across_a_gap() {
    assert_eq!(deliveries(ALL, "0:ED 10:CB"), "E@50* C@50*");
    assert_eq!(deliveries(ALL, "0:EDC 10:CBA"), "C@50* E@50*");
}

#[test]
fn at_equal_times_an_arrival_comes_before_the_timer() {
    assert_eq!(deliveries(ALL, "0:BA 50:A"), "A@50 B@50");
}

#[test]
fn a_full_queue_discards() {
    assert_eq!(deliveries(QueuePolicy { limit: 1, ..ALL }, "0:BA 1:CB 2:A"), "C@1! A@2 B@2");
}

#[test]
fn predecessors_in_a_circle_still_leave() {
    for policy in [ALL, STALE, PARTIAL, TAILS] {
        assert_eq!(deliveries(policy, "0:ABB 1:BAA").matches('*').count(), 2);
    }
}

#[test]
fn entropy_is_the_number_of_sequences_whatever_the_order_of_arrival() {
    for seed in 0..50 {
        let mut order: Vec<u64> = (0..60).collect();
        order.sort_by_key(|id| id + crate::Seed(seed).derive("delay", *id).0 % 15);
        let mut queue =
            ReceiveQueue::new(QueuePolicy { timeout: Duration::from_nanos(8), ..PARTIAL });
        for (now, id) in (0..).zip(order) {
            queue.handle_arrival(Time(now), id, id.checked_sub(1).as_slice(), ());
            assert_eq!(queue.entropy(), queue.heads().count(), "seed {seed}");
        }
    }
}
