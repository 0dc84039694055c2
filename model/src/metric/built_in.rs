//! The measured columns of `summary.csv`, in the file's order. New ones go at the end.

use super::Column;
use crate::Merge::{Histogram, Max, Mean, Min, Sum, WeightedBy, WorstPlayer};
use crate::Metric;
use crate::Series::{Call, Latency, Own, PacketDelay, PacketGap, Response, RoundTrip};
use crate::Statistic::{self, PerMille};
use crate::Unit::{Cores, Count, Kbps, Megabytes, Millis, Pixels, Share};

/// Declares each column as a constant, and as an entry of `METRICS` and `METRIC_COLUMNS`.
macro_rules! metrics {
    ($($constant:ident: $type:ty = $name:literal, $unit:expr, $merge:expr, $meaning:literal;)*) => {
        /// One constant for each metric.
        pub mod constants {
            use super::*;
            $(
                #[doc = $meaning]
                pub const $constant: Column<$type> =
                    Column::new($name, Some($unit), Some($merge), $meaning);
            )*
        }

        /// Every built-in metric that a budget can name.
        pub static METRICS: &[Metric] = &[$(Metric { column: $name, unit: $unit, merge: $merge }),*];

        /// The same metrics with their meanings.
        pub static METRIC_COLUMNS: &[Column] = &[$($constant.untyped()),*];
    };
}

use constants::*;

metrics! {
    EXPECTED: u64 = "expected", Count, Sum,
        "Deliveries that were due: the inputs of the window, times the other players that each \
        was for.";
    DELIVERED: u64 = "delivered", Count, Sum,
        "Deliveries that happened before the drain ended.";
    UNDELIVERED: u64 = "undelivered", Count, Sum,
        "Deliveries that were due and did not happen.";
    LATENCY_MIN_MS: f64 = "latency_min_ms", Millis, Histogram(Latency, Statistic::Min),
        "The lowest latency. Latency is the time from when an input was due at its player until \
        the game of another player applies it, before any interpolation.";
    LATENCY_MEAN_MS: f64 = "latency_mean_ms", Millis, Histogram(Latency, Statistic::Mean),
        "The mean latency.";
    LATENCY_P50_MS: f64 = "latency_p50_ms", Millis, Histogram(Latency, PerMille(500)),
        "The median latency.";
    LATENCY_P90_MS: f64 = "latency_p90_ms", Millis, Histogram(Latency, PerMille(900)),
        "The 90th percentile of latency.";
    LATENCY_P99_MS: f64 = "latency_p99_ms", Millis, Histogram(Latency, PerMille(990)),
        "The 99th percentile of latency.";
    LATENCY_P999_MS: f64 = "latency_p999_ms", Millis, Histogram(Latency, PerMille(999)),
        "The 99.9th percentile of latency.";
    LATENCY_MAX_MS: f64 = "latency_max_ms", Millis, Histogram(Latency, PerMille(1000)),
        "The highest latency.";
    WORST_PLAYER_P99_MS: f64 = "worst_player_p99_ms", Millis, WorstPlayer(PerMille(990)),
        "The highest p99 latency that any one receiver saw.";
    SELF_LATENCY_P50_MS: f64 = "self_latency_p50_ms", Millis, Histogram(Own, PerMille(500)),
        "The median latency of a player's own inputs, until the protocol has ordered or confirmed \
        them.";
    SELF_LATENCY_P99_MS: f64 = "self_latency_p99_ms", Millis, Histogram(Own, PerMille(990)),
        "The p99 latency of a player's own inputs.";
    ROUND_TRIP_P50_MS: f64 = "round_trip_p50_ms", Millis, Histogram(RoundTrip, PerMille(500)),
        "The median time until an input's echo (under `probe`) or confirmation is back at its \
        sender. It needs no shared clock.";
    ROUND_TRIP_P99_MS: f64 = "round_trip_p99_ms", Millis, Histogram(RoundTrip, PerMille(990)),
        "The p99 of that round trip.";
    MAX_GAP_MS: f64 = "max_gap_ms", Millis, Max,
        "The longest time within the window in which a player received no input from any other.";
    RECOVERY_MS: f64 = "recovery_ms", Millis, Max,
        "The time from the end of a scheduled event until latency is back to normal, for the \
        slowest pair and event. Normal means that an input arrives within one tick of the pair's \
        mean latency before the event; the time ends when that input was due.";
    UNRECOVERED: u64 = "unrecovered", Count, Sum,
        "Pairs whose latency was not back to normal when the window ended. `recovery_ms` is then \
        empty, and a budget treats it as infinite. If an event outlasts the window, a pair is \
        judged on the window's last 250 ms, or on its last three inputs.";
    ORDER_ERROR: f64 = "order_error", Share, WeightedBy(EXPECTED.name),
        "The share of messages that left the receive queue by a flush or were discarded. A forced \
        delivery counts even if it lands in the right place. Empty for protocols with no receive \
        queue.";
    DISCARDED: u64 = "discarded", Count, Sum,
        "Messages that the receive queue dropped, because it was full or under `on_flush: \
        discard`.";
    REORDERED: f64 = "reordered", Share, WeightedBy(DELIVERED.name),
        "The share of deliveries that came after a later message (RFC 4737). The reference is the \
        protocol's total order, or each sender's order if it has none.";
    DISAGREEMENT: f64 = "disagreement", Share, WeightedBy(DELIVERED.name),
        "The share of one player's deliveries that count as reordered if another player's order \
        is taken as true, over all pairs of players. It is 0 when all saw the same order.";
    TMAX_MS: f64 = "tmax_ms", Millis, Max,
        "Tmax: the longest delay between two peers along Arrow's tree.";
    MEASURED_TMAX_MS: f64 = "measured_tmax_ms", Millis, Max,
        "Tmax, from the delays that the probes measured.";
    LATENCY_BOUND_MS: f64 = "latency_bound_ms", Millis, Max,
        "Arrow's bound on latency: twice the measured Tmax, plus the flush timeout.";
    AGGREGATION_MEAN_MS: f64 = "aggregation_mean_ms", Millis, WeightedBy(DELIVERED.name),
        "The part of Arrow's mean latency for which peers held a message to send it with others.";
    FIND_MEAN_MS: f64 = "find_mean_ms", Millis, WeightedBy(DELIVERED.name),
        "The part of Arrow's mean latency spent finding a message's predecessor.";
    FLOOD_MEAN_MS: f64 = "flood_mean_ms", Millis, WeightedBy(DELIVERED.name),
        "The part of Arrow's mean latency spent flooding a message to the players.";
    QUEUE_MEAN_MS: f64 = "queue_mean_ms", Millis, WeightedBy(DELIVERED.name),
        "The part of Arrow's mean latency spent in the receive queue.";
    ENTROPY_MEAN: f64 = "entropy_mean", Count, Mean,
        "The mean number of separate message sequences in Arrow's receive queue, sampled every \
        tick.";
    ENTROPY_MAX: f64 = "entropy_max", Count, Max,
        "The highest number of such sequences.";
    DIVERGENCE_TRIVIAL: u64 = "divergence_trivial", Count, Sum,
        "Game steps, including those of the warm-up, after which peers' games differed in \
        positions but not in the score.";
    DIVERGENCE_SCORE: u64 = "divergence_score", Count, Sum,
        "Game steps after which peers' games differed in the score.";
    DIVERGENCE_BEGAN_MS: f64 = "divergence_began_ms", Millis, Min,
        "The first step at which peers' games differed, in game time from the start of the \
        warm-up. Games that diverge in the warm-up stay apart, even with no order error in the \
        window.";
    STALL_MEAN_MS: f64 = "stall_mean_ms", Millis, Mean,
        "Under `lockstep`, the mean time that a step waited past its due time.";
    STALL_MAX_MS: f64 = "stall_max_ms", Millis, Max,
        "Under `lockstep`, the longest such wait.";
    OWN_PADDLE_DELAY_MS: f64 = "own_paddle_delay_ms", Millis, Mean,
        "The mean time from an input until the player's own paddle shows its full effect.";
    CORRECTION_MEAN_PX: f64 = "correction_mean_px", Pixels, Mean,
        "The mean distance by which the predicted paddle is moved in one frame to match the \
        server.";
    CORRECTION_MAX_PX: f64 = "correction_max_px", Pixels, Max,
        "The largest such correction.";
    BALL_ERROR_MEAN_PX: f64 = "ball_error_mean_px", Pixels, Mean,
        "The mean distance between the ball on a player's screen and the server's ball at the \
        same instant.";
    BALL_ERROR_MAX_PX: f64 = "ball_error_max_px", Pixels, Max,
        "The largest such distance, which is mostly the jump after a score.";
    STARVED_FRAMES: f64 = "starved_frames", Share, Mean,
        "The share of frames with no snapshot left to interpolate toward.";
    FROZEN_FRAMES: f64 = "frozen_frames", Share, Mean,
        "The share of frames in which a ball in play did not move.";
    STROKES: u64 = "strokes", Count, Sum,
        "How often the ball reached an end of the field. Under a peer-to-peer protocol, each \
        peer's game counts.";
    MISS_RATE: f64 = "miss_rate", Share, WeightedBy(STROKES.name),
        "The share of those balls that the bots missed.";
    PACKETS_LOST: u64 = "packets_lost", Count, Sum,
        "Packets that the links took in the window: lost, corrupted, too big, filtered or dropped \
         at a bottleneck.";
    TICK_LATE_MEAN_MS: f64 = "tick_late_mean_ms", Millis, Mean,
        "How late ticks ran on average, over all hosts.";
    TICK_LATE_P99_MS: f64 = "tick_late_p99_ms", Millis, Max,
        "The p99 of how late ticks ran, on the worst host.";
    SHAPER_LATE_MEAN_MS: f64 = "shaper_late_mean_ms", Millis, Mean,
        "How late the user-space shaper released packets on average, over all hosts.";
    SHAPER_LATE_P99_MS: f64 = "shaper_late_p99_ms", Millis, Max,
        "The p99 of how late the user-space shaper released packets, on the worst host.";
    LATE_MAX_MS: f64 = "late_max_ms", Millis, Max,
        "The longest stall of any host.";
    CLOCK_ERROR_MS: f64 = "clock_error_ms", Millis, Max,
        "The most that a one-way time can be wrong by. It is 0 where hosts share a clock.";
    NEGATIVE_LATENCIES: u64 = "negative_latencies", Count, Sum,
        "Inputs that seemed to arrive before they were due, because of clock error. They count as \
        0 ms.";
    REJECTED: u64 = "rejected", Count, Sum,
        "Datagrams and connections that were dropped because they lacked the run's credentials \
        and did not come from one of its data ports.";
    UP_KBPS: f64 = "up_kbps", Kbps, Mean,
        "The IP traffic that a player sent, including acknowledgements and retransmissions. For \
         your own programs it is the mean over a role's hosts, for the highest role.";
    DOWN_KBPS: f64 = "down_kbps", Kbps, Mean,
        "The IP traffic that a player received, counted in the same way.";
    UNDELIVERED_SHARE: f64 = "undelivered_share", Share, WeightedBy(EXPECTED.name),
        "`undelivered` divided by `expected`.";
    SELF_EXPECTED: u64 = "self_expected", Count, Sum,
        "Samples that were due for `self_latency`: one for each input.";
    SELF_UNDELIVERED: u64 = "self_undelivered", Count, Sum,
        "Inputs that were never delivered to their own player.";
    ROUND_TRIP_EXPECTED: u64 = "round_trip_expected", Count, Sum,
        "Samples that were due for `round_trip`: one for each input, or under `probe` one for \
        each echo.";
    UNCONFIRMED: u64 = "unconfirmed", Count, Sum,
        "Echoes and confirmations that never came.";
    EXPLAINED_BY_LOSS: u64 = "explained_by_loss", Count, Sum,
        "How many undelivered inputs can have been lost, as opposed to still being on their way. \
        For each pair, it is at most the packets that the shapers dropped on its route, times \
        the messages per packet. For a built-in protocol over `udp` with at least the default \
        drain, it is all of them. Empty if the transport or protocol delivers everything in the \
        end.";
    RETURNS_EXPLAINED_BY_LOSS: u64 = "returns_explained_by_loss", Count, Sum,
        "The same for `unconfirmed` and `self_undelivered`, from the drops on all links.";
    RESPONSE_EXPECTED: u64 = "response_expected", Count, Sum,
        "TCP requests that your programs began in the window, on the edges that budgets cover by \
         default. A connection that failed counts as one.";
    RESPONSE_UNANSWERED: u64 = "response_unanswered", Count, Sum,
        "Those of them that got no whole reply, or whose connection failed.";
    RESPONSE_MIN_MS: f64 = "response_min_ms", Millis, Histogram(Response, Statistic::Min),
        "The lowest response time. That is the time at the client from a TCP request's first byte \
         to its reply's last byte.";
    RESPONSE_MEAN_MS: f64 = "response_mean_ms", Millis, Histogram(Response, Statistic::Mean),
        "The mean response time.";
    RESPONSE_P50_MS: f64 = "response_p50_ms", Millis, Histogram(Response, PerMille(500)),
        "The median response time.";
    RESPONSE_P90_MS: f64 = "response_p90_ms", Millis, Histogram(Response, PerMille(900)),
        "The 90th percentile of response time.";
    RESPONSE_P99_MS: f64 = "response_p99_ms", Millis, Histogram(Response, PerMille(990)),
        "The 99th percentile of response time.";
    RESPONSE_P999_MS: f64 = "response_p999_ms", Millis, Histogram(Response, PerMille(999)),
        "The 99.9th percentile of response time.";
    RESPONSE_MAX_MS: f64 = "response_max_ms", Millis, Histogram(Response, PerMille(1000)),
        "The highest response time.";
    FAILED_CONNECTIONS: u64 = "failed_connections", Count, Sum,
        "TCP connections that were refused or never answered. In `summary.csv`, only those begun \
         in the window count.";
    PACKETS_MISSED: u64 = "packets_missed", Count, Sum,
        "Packets of your programs that the measurement itself missed. If there are any, every \
         figure that comes from packets is empty.";
    CALL_COUNT: u64 = "call_count", Count, Sum,
        "Calls of a role with `every` that were due in the window.";
    CALL_ERRORS: u64 = "call_errors", Count, Sum,
        "Those of them that exited with an error, timed out or could not be started.";
    CALL_MIN_MS: f64 = "call_min_ms", Millis, Histogram(Call, Statistic::Min),
        "The lowest call time. That is the time from when a call was due until it exited with \
         success.";
    CALL_MEAN_MS: f64 = "call_mean_ms", Millis, Histogram(Call, Statistic::Mean),
        "The mean call time.";
    CALL_P50_MS: f64 = "call_p50_ms", Millis, Histogram(Call, PerMille(500)),
        "The median call time.";
    CALL_P90_MS: f64 = "call_p90_ms", Millis, Histogram(Call, PerMille(900)),
        "The 90th percentile of call time.";
    CALL_P99_MS: f64 = "call_p99_ms", Millis, Histogram(Call, PerMille(990)),
        "The 99th percentile of call time.";
    CALL_P999_MS: f64 = "call_p999_ms", Millis, Histogram(Call, PerMille(999)),
        "The 99.9th percentile of call time.";
    CALL_MAX_MS: f64 = "call_max_ms", Millis, Histogram(Call, PerMille(1000)),
        "The highest call time.";
    CALL_SPAWN_MS: f64 = "call_spawn_ms", Millis, WeightedBy(CALL_COUNT.name),
        "What starting a process costs: the mean part of a call time that passed before its \
         program was loaded. The program's own start-up comes on top.";
    RUN_TIME_MS: f64 = "run_time_ms", Millis, Mean,
        "From the start of the roles with `until: exit` until the last of them exited.";
    FAILOVER_MS: f64 = "failover_ms", Millis, Max,
        "The time from the start of a scheduled event until service is back for good, for the \
         slowest client and event. In `timeline.csv` it stands in the second in which its event \
         starts.";
    FAILOVERS_UNFINISHED: u64 = "failovers_unfinished", Count, Sum,
        "Events after which service was not back when the window ended. `failover_ms` is then \
         empty, and a budget treats it as infinite.";
    SETTLED_LATENCY_MS: f64 = "settled_latency_ms", Millis, Max,
        "If latency never returned to normal but held steady at a higher level over the window's \
         last seconds, the median at that level. It is of the times that `failover_ms` rests on.";
    LATENCY_P95_MS: f64 = "latency_p95_ms", Millis, Histogram(Latency, PerMille(950)),
        "The 95th percentile of latency.";
    RESPONSE_P95_MS: f64 = "response_p95_ms", Millis, Histogram(Response, PerMille(950)),
        "The 95th percentile of response time.";
    CALL_P95_MS: f64 = "call_p95_ms", Millis, Histogram(Call, PerMille(950)),
        "The 95th percentile of call time.";
    SELF_LATENCY_MIN_MS: f64 = "self_latency_min_ms", Millis, Histogram(Own, Statistic::Min),
        "The lowest own latency.";
    SELF_LATENCY_MEAN_MS: f64 = "self_latency_mean_ms", Millis, Histogram(Own, Statistic::Mean),
        "The mean own latency.";
    SELF_LATENCY_P90_MS: f64 = "self_latency_p90_ms", Millis, Histogram(Own, PerMille(900)),
        "The 90th percentile of own latency.";
    SELF_LATENCY_P95_MS: f64 = "self_latency_p95_ms", Millis, Histogram(Own, PerMille(950)),
        "The 95th percentile of own latency.";
    SELF_LATENCY_P999_MS: f64 = "self_latency_p999_ms", Millis, Histogram(Own, PerMille(999)),
        "The 99.9th percentile of own latency.";
    SELF_LATENCY_MAX_MS: f64 = "self_latency_max_ms", Millis, Histogram(Own, PerMille(1000)),
        "The highest own latency.";
    ROUND_TRIP_MIN_MS: f64 = "round_trip_min_ms", Millis, Histogram(RoundTrip, Statistic::Min),
        "The lowest round-trip time.";
    ROUND_TRIP_MEAN_MS: f64 = "round_trip_mean_ms", Millis, Histogram(RoundTrip, Statistic::Mean),
        "The mean round-trip time.";
    ROUND_TRIP_P90_MS: f64 = "round_trip_p90_ms", Millis, Histogram(RoundTrip, PerMille(900)),
        "The 90th percentile of round-trip time.";
    ROUND_TRIP_P95_MS: f64 = "round_trip_p95_ms", Millis, Histogram(RoundTrip, PerMille(950)),
        "The 95th percentile of round-trip time.";
    ROUND_TRIP_P999_MS: f64 = "round_trip_p999_ms", Millis, Histogram(RoundTrip, PerMille(999)),
        "The 99.9th percentile of round-trip time.";
    ROUND_TRIP_MAX_MS: f64 = "round_trip_max_ms", Millis, Histogram(RoundTrip, PerMille(1000)),
        "The highest round-trip time.";
    RESPONSE_ERRORS: u64 = "response_errors", Count, Sum,
        "HTTP requests that were answered with a status of 400 or more.";
    SELF_UNDELIVERED_SHARE: f64 = "self_undelivered_share", Share, WeightedBy(SELF_EXPECTED.name),
        "`self_undelivered` divided by `self_expected`.";
    UNCONFIRMED_SHARE: f64 = "unconfirmed_share", Share, WeightedBy(ROUND_TRIP_EXPECTED.name),
        "`unconfirmed` divided by `round_trip_expected`.";
    RESPONSE_FAILED_SHARE: f64 = "response_failed_share", Share, WeightedBy(RESPONSE_EXPECTED.name),
        "`response_unanswered` and `response_errors`, divided by `response_expected`.";
    CALL_ERROR_SHARE: f64 = "call_error_share", Share, WeightedBy(CALL_COUNT.name),
        "`call_errors` divided by `call_count`.";
    PACKET_DELAY_MIN_MS: f64 = "packet_delay_min_ms", Millis, Histogram(PacketDelay, Statistic::Min),
        "The lowest packet delay. That is the one-way time of one of your programs' UDP or TCP \
         packets, from its sender's kernel to its receiver's.";
    PACKET_DELAY_MEAN_MS: f64 = "packet_delay_mean_ms", Millis, Histogram(PacketDelay, Statistic::Mean),
        "The mean packet delay.";
    PACKET_DELAY_P50_MS: f64 = "packet_delay_p50_ms", Millis, Histogram(PacketDelay, PerMille(500)),
        "The median packet delay.";
    PACKET_DELAY_P90_MS: f64 = "packet_delay_p90_ms", Millis, Histogram(PacketDelay, PerMille(900)),
        "The 90th percentile of packet delay.";
    PACKET_DELAY_P95_MS: f64 = "packet_delay_p95_ms", Millis, Histogram(PacketDelay, PerMille(950)),
        "The 95th percentile of packet delay.";
    PACKET_DELAY_P99_MS: f64 = "packet_delay_p99_ms", Millis, Histogram(PacketDelay, PerMille(990)),
        "The 99th percentile of packet delay.";
    PACKET_DELAY_P999_MS: f64 = "packet_delay_p999_ms", Millis, Histogram(PacketDelay, PerMille(999)),
        "The 99.9th percentile of packet delay.";
    PACKET_DELAY_MAX_MS: f64 = "packet_delay_max_ms", Millis, Histogram(PacketDelay, PerMille(1000)),
        "The highest packet delay.";
    PACKET_GAP_MIN_MS: f64 = "packet_gap_min_ms", Millis, Histogram(PacketGap, Statistic::Min),
        "The lowest packet gap. That is the time between two arrivals on a flow. For TCP, only \
         segments that give the receiver more to read count.";
    PACKET_GAP_MEAN_MS: f64 = "packet_gap_mean_ms", Millis, Histogram(PacketGap, Statistic::Mean),
        "The mean packet gap.";
    PACKET_GAP_P50_MS: f64 = "packet_gap_p50_ms", Millis, Histogram(PacketGap, PerMille(500)),
        "The median packet gap.";
    PACKET_GAP_P90_MS: f64 = "packet_gap_p90_ms", Millis, Histogram(PacketGap, PerMille(900)),
        "The 90th percentile of packet gap.";
    PACKET_GAP_P95_MS: f64 = "packet_gap_p95_ms", Millis, Histogram(PacketGap, PerMille(950)),
        "The 95th percentile of packet gap.";
    PACKET_GAP_P99_MS: f64 = "packet_gap_p99_ms", Millis, Histogram(PacketGap, PerMille(990)),
        "The 99th percentile of packet gap.";
    PACKET_GAP_P999_MS: f64 = "packet_gap_p999_ms", Millis, Histogram(PacketGap, PerMille(999)),
        "The 99.9th percentile of packet gap.";
    PACKET_GAP_MAX_MS: f64 = "packet_gap_max_ms", Millis, Histogram(PacketGap, PerMille(1000)),
        "The highest packet gap.";
    PACKET_COUNT: u64 = "packet_count", Count, Sum,
        "UDP and TCP packets that your programs sent in the window, and whose outcome is known.";
    PACKET_DROPS: u64 = "packet_drops", Count, Sum,
        "Those of them that never arrived.";
    PACKET_DROP_SHARE: f64 = "packet_drop_share", Share, WeightedBy(PACKET_COUNT.name),
        "`packet_drops` divided by `packet_count`.";
    CPU_CORES: f64 = "cpu_cores", Cores, Mean,
        "The CPU time of all a role's processes, on all its hosts, over the window's length.";
    CPU_WAIT_CORES: f64 = "cpu_wait_cores", Cores, Mean,
        "The same for the time in which its threads were ready to run, and waited for a core.";
    MEMORY_MAX_MB: f64 = "memory_max_mb", Megabytes, Max,
        "The most resident memory that those processes had in the window, in millions of bytes.";
}
