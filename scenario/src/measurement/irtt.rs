//! The JSON of `irtt client -o`, which has each direction's delay and loss.

use std::time::Duration;

use paddlebench_model::Observation;
use serde::Deserialize;
use serde_json::Value;

use super::{Measurement, millis};

/// Times are in nanoseconds.
#[derive(Deserialize)]
pub(super) struct RoundTrip {
    /// `false`, `true_up`, `true_down`, or `true` if the direction is not known.
    lost: Value,
    #[serde(default)]
    delay: Delay,
}

#[derive(Default, Deserialize)]
struct Delay {
    rtt: Option<i64>,
    send: Option<i64>,
    receive: Option<i64>,
}

pub(super) fn read(trips: &[RoundTrip], config: &Value, stats: &Value) -> Option<Measurement> {
    let spacing =
        config["params"]["interval"].as_f64().map_or(Duration::from_secs(1), |ns| millis(ns / 1e6));
    let [mut round_trips, mut up, mut down] =
        [(); 3].map(|()| Observation { spacing, ..Observation::default() });
    let [lost_up, lost_down] = ["upstream_loss_percent", "downstream_loss_percent"]
        .map(|key| stats[key].as_f64().unwrap_or(0.0));
    let share_up = if lost_up + lost_down > 0.0 { lost_up / (lost_up + lost_down) } else { 0.5 };
    let time = |ns: Option<i64>| ns.filter(|ns| *ns > 0).map(|ns| millis(ns as f64 / 1e6));
    // Clocks that disagree can make a one-way delay negative.
    let is_plausible = |ns| time(ns).is_some_and(|time| time <= crate::limits::DELAY);
    let has_one_way_delays = trips
        .iter()
        .filter(|it| it.delay.rtt.is_some())
        .all(|it| is_plausible(it.delay.send) && is_plausible(it.delay.receive));
    let (mut owed_up, mut latest_up) = (0.0, None);
    let first_up = trips.iter().find_map(|trip| time(trip.delay.send)).unwrap_or_default();
    for RoundTrip { lost, delay } in trips {
        let rtt = time(delay.rtt).filter(|_| lost == "false" || lost == false);
        let mut is_lost_up = lost == "true_up";
        if rtt.is_none() && !is_lost_up && lost != "true_down" {
            owed_up += share_up;
            is_lost_up = owed_up >= 0.5;
            owed_up -= f64::from(is_lost_up);
        }
        // The way up of a ping that was lost on its way down is not known, so the last one stands in.
        latest_up = time(delay.send).or(latest_up);
        add(&mut round_trips, rtt);
        add(&mut up, (!is_lost_up).then(|| latest_up.unwrap_or(first_up)));
        if !is_lost_up {
            add(&mut down, rtt.map(|_| time(delay.receive).unwrap_or_default()));
        }
    }
    let note = if has_one_way_delays {
        "Each direction's delay is only as exact as the two hosts' clocks agree."
    } else {
        "Some one-way delays are missing or impossible, so each direction gets half of the round trip."
    };
    (!round_trips.arrivals.is_empty()).then(|| Measurement {
        format: "the output of `irtt`",
        send_times: Some((0..round_trips.sent).map(|position| spacing * position).collect()),
        round_trips,
        totals: None,
        statistics: None,
        directions: Some(Directions { ways: [up, down], has_delays: has_one_way_delays }),
        notes: vec![note.to_owned()],
    })
}

/// What became of the pings on their way to the server, and on their way back.
pub(super) struct Directions {
    pub(super) ways: [Observation; 2],
    pub(super) has_delays: bool,
}

fn add(pings: &mut Observation, delay: Option<Duration>) {
    pings.arrivals.extend(delay.map(|delay| (pings.sent, delay)));
    pings.sent += 1;
}
