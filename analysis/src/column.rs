//! Every column of the CSV files, as a typed key for [`Row::get`](crate::Row::get).
//!
//! A workload's options and a program's custom metrics become columns too. Read those by name,
//! with [`Row::text`](crate::Row::text) or [`Row::number`](crate::Row::number).

pub use paddlebench_model::Column;
use paddlebench_model::Unit::{Count, Kbps, Millis, Pixels, Share};
#[doc(inline)]
pub use paddlebench_model::metric_columns::*;

macro_rules! columns {
    ($($constant:ident: $type:ty = $name:literal, $unit:expr, $meaning:literal;)*) => {$(
        #[doc = $meaning]
        pub const $constant: Column<$type> = Column::new($name, $unit, None, $meaning);
    )*};
}

columns! {
    TRIAL: u64 = "trial", None,
        "The trial's number, from 1, in the order of running.";
    POINT: String = "point", None,
        "The point's name: its workload, its transport, and every option that is not at its \
        default. It is the same on every network and in every run.";
    WORKLOAD: String = "workload", None,
        "The workload's name.";
    NETWORK: String = "network", None,
        "The network's name, which a whole grid shares.";
    NETWORK_POINT: String = "network_point", None,
        "The network's name, with its swept values.";
    PROTOCOL: String = "protocol", None,
        "The protocol's name. For packets it is `tcp`, `udp`, `icmp`, `igmp` or IP's number for \
         it.";
    TRANSPORT: String = "transport", None,
        "The transport. Empty for your own programs.";
    PLAYERS: u64 = "players", None,
        "The number of hosts that play, or that run one of your programs.";
    REPEAT: u64 = "repeat", None,
        "The repeat's number, from 1.";
    ATTEMPT: u64 = "attempt", None,
        "1, or 2 if the first attempt at the trial was invalid. It is 0 for a lab.";
    BACKEND: String = "backend", None,
        "The back end that made the hosts.";
    SHAPER: String = "shaper", None,
        "`netem`, `userspace`, both joined by `+`, `none` or `sim`.";
    VALID: bool = "valid", None,
        "Whether the attempt passed every validity check.";
    INVALID_REASON: String = "invalid_reason", None,
        "Why the attempt is invalid, or how a program failed.";
    TOO_LARGE: bool = "too_large", None,
        "True if the load was beyond the machine, so that the trial was not tried again.";
    PRIORITY: String = "priority", None,
        "The lowest priority that any agent's timed thread had from the start of the window on: \
        `real-time`, `raised` or `ordinary`.";
    HUB: String = "hub", None,
        "The server, or the root of Arrow's tree.";
    BOUND_HELD: bool = "bound_held", None,
        "Whether the highest latency stayed within `latency_bound_ms`.";
    PROGRAM_FAILED: bool = "program_failed", None,
        "Whether one of your programs crashed, hung or wrote a bad line. It is empty if none was started.";
    UNFINISHED_SENDERS: String = "unfinished_senders", None,
        "The hosts whose program had not sent all the window's messages when the drain ended. \
        Even `expected` is then too low.";
    UNCONFIRMED_SENDERS: String = "unconfirmed_senders", None,
        "The hosts that had none of their messages confirmed.";
    PACKET_NOTE: String = "packet_note", None,
        "Why your programs' packets were not measured, or were not all captured.";
    FLUSH_TIMEOUT_MS: f64 = "flush_timeout_ms", Some(Millis),
        "Arrow's flush timeout. If it was given as `auto` or `min-gap`, this is the resulting \
        time.";
    REPEATS: u64 = "repeats", None,
        "The number of repeats that were planned.";
    VALID_REPEATS: u64 = "valid_repeats", None,
        "The number of repeats that were valid, and so were merged.";
    FROM: String = "from", None, "The sending host. In `edges.csv` it is a role.";
    TO: String = "to", None,
        "The receiving host. In `edges.csv` it is a role, and in `flows.csv` it can be a broadcast or multicast address.";
    IPDV_MEAN_MS: f64 = "ipdv_mean_ms", Some(Millis),
        "The mean change in latency from one input to the next (IPDV, RFC 5481).";
    PDV_P99_MS: f64 = "pdv_p99_ms", Some(Millis),
        "The p99 latency minus the lowest latency (PDV, RFC 5481).";
    UNDELIVERED_BURST: f64 = "undelivered_burst", Some(Count),
        "The mean number of consecutive inputs that were missing. Empty if any input was \
        reordered.";
    DELAY_MS: f64 = "delay_ms", Some(Millis),
        "The configured one-way delay at the start of the window. In `links.csv` it includes the \
        access links.";
    PATH_DELAY_MS: f64 = "path_delay_ms", Some(Millis),
        "The real network's one-way delay before any shaping: the median of the probes.";
    MEASURED_DELAY_MS: f64 = "measured_delay_ms", Some(Millis),
        "What shaping added to the probes' median, including the access links.";
    EXPECTED_DELAY_MS: f64 = "expected_delay_ms", Some(Millis),
        "What the link model predicts for `measured_delay_ms` at the probes' rate.";
    TOLERANCE_MS: f64 = "tolerance_ms", Some(Millis),
        "How far the measured delay may be from the predicted one.";
    JITTER_MS: f64 = "jitter_ms", Some(Millis),
        "The configured jitter.";
    LOSS: f64 = "loss", Some(Share),
        "The configured loss.";
    MEASURED_LOSS: f64 = "measured_loss", Some(Share),
        "The loss in the window, from the shaper's counters.";
    LOSS_BURST: f64 = "loss_burst", Some(Count),
        "The configured mean length of a run of lost packets.";
    DUPLICATE: f64 = "duplicate", Some(Share),
        "The configured share of packets that are sent twice.";
    BANDWIDTH_KBPS: f64 = "bandwidth_kbps", Some(Kbps),
        "The configured bandwidth.";
    PACKETS: u64 = "packets", Some(Count),
        "Packets that entered the link in the window. In `flows.csv`, those that were sent from the \
         programs' start to their end.";
    QUEUE_DROPS: u64 = "queue_drops", Some(Count),
        "Packets dropped at the bottleneck, by a full queue or by CoDel.";
    CORRUPTED: u64 = "corrupted", Some(Count),
        "Packets that got a bit flipped, in the whole trial.";
    TOO_BIG: u64 = "too_big", Some(Count),
        "Packets dropped as over the route's MTU, in the whole trial.";
    ECN_MARKS: u64 = "ecn_marks", Some(Count),
        "Packets that CoDel marked, in the whole trial.";
    FILTERED: u64 = "filtered", Some(Count),
        "Packets that the host's NAT or firewall dropped, in the whole trial.";
    CHANGES: u64 = "changes", Some(Count),
        "How often a schedule or a trace changes the link after the window starts.";
    OK: bool = "ok", None,
        "Whether the link behaved as configured.";
    FROM_NODE: String = "from_node", None,
        "The Kubernetes node of the sender's pod.";
    TO_NODE: String = "to_node", None,
        "The Kubernetes node of the receiver's pod.";
    HOST: String = "host", None,
        "The host, or the one whose access link this is.";
    STEAL_SHARE: f64 = "steal_share", Some(Share),
        "The share of its CPUs' time that the hypervisor gave to others, from the warm-up on.";
    ALLOWANCE_EXCEEDED: u64 = "allowance_exceeded", Some(Count),
        "On EC2, the packets that were queued or dropped in that time as over a network allowance.";
    WAY: String = "way", None,
        "`up` for the uplink, `down` for the downlink.";
    SECOND: u64 = "second", None,
        "The second of the window, from 0, in which the inputs, calls and requests of this row were \
         due.";
    ARRIVED: u64 = "arrived", Some(Count),
        "Deliveries that happened in this second, whenever they were due.";
    EVENT: String = "event", None,
        "The scheduled events that start or end in this second.";
    SERVER_PORT: u64 = "server_port", None,
        "For TCP, the port that was connected to. For UDP, the port that received before it sent, \
         or else the lower one.";
    BYTES: u64 = "bytes", Some(Count),
        "The IP bytes of those packets.";
    DROPS: u64 = "drops", Some(Count),
        "Packets that were sent and never reached the receiver. Empty for a broadcast or multicast, \
         if a link duplicates packets, and if the network did not fall quiet after the trial.";
    RETRANSMISSIONS: u64 = "retransmissions", Some(Count),
        "TCP segments that were sent again, including SYNs and FINs.";
    CONNECTIONS: u64 = "connections", Some(Count),
        "TCP connections that the sender tried to open.";
    CONNECT_P50_MS: f64 = "connect_p50_ms", Some(Millis),
        "The median time from the sender's first SYN until the SYN-ACK reached it.";
    CONNECT_MAX_MS: f64 = "connect_max_ms", Some(Millis),
        "The longest such time.";
    LONGEST_SILENCE_MS: f64 = "longest_silence_ms", Some(Millis),
        "The longest time within the window in which none of these packets reached the receiver.";
    DURATION_MS: f64 = "duration_ms", Some(Millis),
        "The time from the first packet to the last, at the sender.";
    PACKETS_PER_S: f64 = "packets_per_s", None,
        "`packets` over that time. Empty for fewer than 10 packets.";
    KBPS: f64 = "kbps", Some(Kbps),
        "`bytes` over that time. Empty for fewer than 10 packets.";
    WINDOW_PACKETS_PER_S: f64 = "window_packets_per_s", None,
        "The packets sent in the window, over its length. This leaves the start-up out.";
    WINDOW_KBPS: f64 = "window_kbps", Some(Kbps),
        "The same for their bytes.";
    ARRIVED_PACKETS_PER_S: f64 = "arrived_packets_per_s", None,
        "The packets that reached the receiver in the window, over its length.";
    ARRIVED_KBPS: f64 = "arrived_kbps", Some(Kbps),
        "The same for their bytes.";
    MEMORY_BOUND_MB: f64 = "memory_bound_mb", Some(paddlebench_model::Unit::Megabytes),
        "If a role's processes ended too soon to be read, the most memory that they can have had.";
    PRESET: String = "preset", None,
        "If the row is only a part of its edge, the access preset of those hosts.";
    STAGE_END_MS: f64 = "stage_end_ms", Some(Millis),
        "The mean time from when a message was due until it reached this stage.";
    SLOWEST_MEAN_MS: f64 = "slowest_mean_ms", Some(Millis),
        "This stage's mean over the 1% of the messages whose latency was highest.";
    TIME_MS: f64 = "time_ms", Some(Millis),
        "The start of a step of 100 ms, or a moment, counted from the start of the window.";
    TRACK: String = "track", None,
        "A series, `SERIES_failed`, `custom_NAME`, `drops`, `queue`, `cpu`, `cpu_wait`, `memory`, \
         `silence`, `event` or `log`.";
    SUBJECT: String = "subject", None,
        "The edge, link or role that it is of.";
    TEXT: String = "text", None,
        "An event's name, a line of output, or the state of a silent role.";
    METRIC: String = "metric", None,
        "The name of a metric's column in `summary.csv`.";
    VALUE: f64 = "value", None,
        "Its value in this trial or step, or a custom metric's sample.";
    UNIT: String = "unit", None,
        "Its unit.";
    ID: String = "id", None,
        "The input's tick, a program's id for the message, or the number of a client's call or \
         request.";
    DUE_NS: f64 = "due_ns", None,
        "When it was due, in nanoseconds from the start of the window.";
    DELIVERED_NS: f64 = "delivered_ns", None,
        "When it was delivered, or when a call or request succeeded. Empty if it never did.";
    ORDER: u64 = "order", None,
        "Its place among the rows that this receiver delivered, from 0.";
    SEQUENCE: u64 = "sequence", None,
        "Its place among its sender's messages, including those of the warm-up.";
    IS_REORDERED: bool = "is_reordered", None,
        "Whether it counts in `reordered`.";
    KIND: String = "kind", None, "`message`, or the `series` of any other operation.";
    OUTCOME: String = "outcome", None, "`done`, `failed` or `unknown`.";
    ROLE: String = "role", None, "The role that printed it.";
    NOTHING_ARRIVED: bool = "nothing_arrived", None,
        "Whether nothing at all got through, which fails the run.";
    WORST_EDGE: String = "worst_edge", None,
        "Where there are several roles or edges: for each series, the edge with the most failures \
         or the worst tail.";
    EDGE: u64 = "edge", None, "The edge's number in its trial, from 1.";
    SERIES: String = "series", None,
        "`latency`, `self_latency`, `round_trip`, `response`, `call`, `packet_delay`, `packet_gap`, \
         `custom_NAME`, `stage_NAME`, `traffic` or `resources`.";
    PORT: u64 = "port", None, "The server's port, for responses and packets.";
    DONE: u64 = "done", Some(Count), "Operations that ended with a time or a value.";
    FAILED: u64 = "failed", Some(Count),
        "Those that never arrived, were refused, timed out or got an error status.";
    ERRORS: u64 = "errors", Some(Count), "Those of the failed that got an error status.";
    UNKNOWN: u64 = "unknown", Some(Count),
        "Those whose outcome cannot be told. For a source that fell silent it is an estimate.";
    UNKNOWN_REASON: String = "unknown_reason", None,
        "`silent`, `stopped_early`, `call_failed`, `overlap`, `push`, `http2`, `tls_tickets`, \
         `framing`, `unmatched`, `in_flight`, `too_many_packets` or `socket_drops`.";
    UNKNOWN_HOST: String = "unknown_host", None, "A host that the reason applies to.";
    UNANSWERED_BY: String = "unanswered_by", None, "For `packet_delay`, a host that got this edge's packets at its server port, and \
         never answered them, or stopped.";
    RATE_PER_S: f64 = "rate_per_s", None, "The achieved rate: `done` over the window's length. For `packet_delay`, only what arrived \
         within the window counts.";
    MIN: f64 = "min", None, "The lowest time or value of those that are done, in `unit`.";
    MEAN: f64 = "mean", None, "Their mean.";
    P50: f64 = "p50", None, "Their median.";
    P90: f64 = "p90", None, "Their 90th percentile.";
    P95: f64 = "p95", None, "Their 95th percentile.";
    P99: f64 = "p99", None, "Their 99th percentile.";
    P999: f64 = "p999", None, "Their 99.9th percentile.";
    MAX: f64 = "max", None, "The highest of them.";
    NAME: String = "name", None,
        "The custom metric's name.";
    SAMPLES: String = "samples", None,
        "Its samples, rounded to four digits, as `value:count` pairs with spaces between them.";
    FRAME: u64 = "frame", None,
        "The frame's number, from 0.";
    BALL_X: f64 = "ball_x", Some(Pixels),
        "The ball's horizontal position.";
    BALL_Y: f64 = "ball_y", Some(Pixels),
        "The ball's vertical position.";
    PADDLE_1: f64 = "paddle_1", Some(Pixels),
        "The centre of the first player's paddle.";
    PADDLE_2: f64 = "paddle_2", Some(Pixels),
        "The centre of the second player's paddle.";
    PADDLE_3: f64 = "paddle_3", Some(Pixels),
        "The centre of the third player's paddle.";
    PADDLE_4: f64 = "paddle_4", Some(Pixels),
        "The centre of the fourth player's paddle.";
    QUEUE: String = "queue", None,
        "Arrow's `queue` option.";
    FLUSH: String = "flush", None,
        "Arrow's `flush` option.";
}
