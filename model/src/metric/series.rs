//! The kinds of operation that are timed, and why one's outcome can be unknown.

use serde::{Deserialize, Serialize};
use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use super::Column;
use super::metric_columns::*;

/// A kind of time. Its name is the one in `edges.csv`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumCount,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Series {
    /// Until another player delivers an input.
    Latency,
    /// Until an input's own player delivers it.
    #[strum(serialize = "self_latency")]
    Own,
    /// Until an input's echo or confirmation is back at its sender.
    RoundTrip,
    /// From a TCP request's first byte to its reply's last.
    Response,
    /// From when a call was due until it exited.
    Call,
    /// From when a packet was sent until it arrived.
    PacketDelay,
    /// Between two arrivals on a flow.
    PacketGap,
}

/// The columns that count a series' operations.
#[derive(Clone, Copy)]
pub struct Counts {
    /// Those that were due.
    pub expected: Column<u64>,
    /// Those that never ended well. Error statuses have a column of their own.
    pub missing: Column<u64>,
    /// The share that failed in any way.
    pub failed_share: Column<f64>,
}

impl Series {
    /// The columns of its median and its p99.
    pub fn percentiles(self) -> [Column<f64>; 2] {
        match self {
            Self::Latency => [LATENCY_P50_MS, LATENCY_P99_MS],
            Self::Own => [SELF_LATENCY_P50_MS, SELF_LATENCY_P99_MS],
            Self::RoundTrip => [ROUND_TRIP_P50_MS, ROUND_TRIP_P99_MS],
            Self::Response => [RESPONSE_P50_MS, RESPONSE_P99_MS],
            Self::Call => [CALL_P50_MS, CALL_P99_MS],
            Self::PacketDelay => [PACKET_DELAY_P50_MS, PACKET_DELAY_P99_MS],
            Self::PacketGap => [PACKET_GAP_P50_MS, PACKET_GAP_P99_MS],
        }
    }

    /// Whether it is one of the two series that time single packets.
    pub fn is_of_packets(self) -> bool {
        matches!(self, Self::PacketDelay | Self::PacketGap)
    }

    /// The columns that count its operations. Gaps are counted by their packets.
    pub fn counts(self) -> Counts {
        let (expected, missing, failed_share) = match self {
            Self::Latency => (EXPECTED, UNDELIVERED, UNDELIVERED_SHARE),
            Self::Own => (SELF_EXPECTED, SELF_UNDELIVERED, SELF_UNDELIVERED_SHARE),
            Self::RoundTrip => (ROUND_TRIP_EXPECTED, UNCONFIRMED, UNCONFIRMED_SHARE),
            Self::Response => (RESPONSE_EXPECTED, RESPONSE_UNANSWERED, RESPONSE_FAILED_SHARE),
            Self::Call => (CALL_COUNT, CALL_ERRORS, CALL_ERROR_SHARE),
            Self::PacketDelay | Self::PacketGap => (PACKET_COUNT, PACKET_DROPS, PACKET_DROP_SHARE),
        };
        Counts { expected, missing, failed_share }
    }
}

/// Why the harness cannot tell how some operations ended. Its name is the one in `edges.csv`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Doubt {
    /// A source gave nothing, although its like do.
    Silent,
    /// A source stopped early, or was silent for a part of the window.
    StoppedEarly,
    /// A call failed or its output was cut, so what it would have printed is not known.
    CallFailed,
    /// A connection had several requests open.
    Overlap,
    /// A server sent data that nothing asked for.
    Push,
    /// A client used or offered HTTP/2.
    Http2,
    /// What a TLS server sent may be only session tickets.
    TlsTickets,
    /// Where an HTTP message starts or ends could not be seen.
    Framing,
    /// Packets could not be told apart, or were changed on their way.
    Unmatched,
    /// Packets were still on their way when the trial ended.
    InFlight,
    /// A host had too many packets to time each.
    TooManyPackets,
    /// A host's kernel dropped some of the datagrams that arrived.
    SocketDrops,
}
