//! Histograms as HdrHistogram interval logs, in nanoseconds.
//!
//! A trial's latency is tagged `trial-3`; its other distributions `trial-3.self`,
//! `trial-3.round-trip`, `trial-3.response`, `trial-3.call`, `trial-3.packet-delay`,
//! `trial-3.packet-gap` and, for the second host, `trial-3.host-2`. Where a series has several edges,
//! each has one such as `trial-3.edge-4`.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{
    IntervalLogIterator, IntervalLogWriterBuilder, LogEntry, Tag,
};
use paddlebench_control::Distribution;
use paddlebench_model::Series;

use crate::histograms::HistogramId;

pub(super) const HEADER: &str = "#[Histogram log format version 1.3]\n\
    \"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n";

/// A histogram that stays compressed until it is needed.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub(super) trial: u32,
    pub(super) of: HistogramId,
    bytes: Vec<u8>,
}

impl Stored {
    pub(super) fn unpack(&self) -> Option<Distribution> {
        super::hdr::decode(&self.bytes)
    }
}

pub(super) fn encode(
    trial: &str,
    of: HistogramId,
    distribution: &Distribution,
    started: SystemTime,
    duration: Duration,
) -> Vec<u8> {
    let tag = match of {
        HistogramId::All(Series::Latency) => format!("trial-{trial}"),
        HistogramId::All(Series::Own) => format!("trial-{trial}.self"),
        HistogramId::All(Series::RoundTrip) => format!("trial-{trial}.round-trip"),
        HistogramId::All(Series::Response) => format!("trial-{trial}.response"),
        HistogramId::All(Series::Call) => format!("trial-{trial}.call"),
        HistogramId::All(Series::PacketDelay) => format!("trial-{trial}.packet-delay"),
        HistogramId::All(Series::PacketGap) => format!("trial-{trial}.packet-gap"),
        HistogramId::Edge(number) => format!("trial-{trial}.edge-{number}"),
        HistogramId::Player(index) => format!("trial-{trial}.host-{}", index + 1),
    };
    let since_epoch = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let mut line = Vec::new();
    // Java reads only the compressed encoding.
    IntervalLogWriterBuilder::new()
        .with_max_value_divisor(1e6)
        .begin_log_with(&mut line, &mut V2DeflateSerializer::new())
        .expect("a Vec takes any log")
        .write_histogram(&super::hdr::to_hdr(distribution), since_epoch, duration, Tag::new(&tag))
        .expect("a Vec takes any log");
    line
}

/// The first `count` histograms.
pub(super) fn decode(bytes: &[u8], count: usize) -> Result<Vec<Stored>, String> {
    let intervals =
        IntervalLogIterator::new(bytes).map_while(Result::ok).filter_map(|entry| match entry {
            LogEntry::Interval(interval) => Some(interval),
            _ => None,
        });
    let stored = intervals.take(count).map_while(|interval| {
        let (trial, of) = parse_tag(interval.tag()?.as_str())?;
        let bytes = BASE64_STANDARD.decode(interval.encoded_histogram().trim_end()).ok()?;
        Some(Stored { trial, of, bytes }).filter(|stored| stored.unpack().is_some())
    });
    let stored: Vec<Stored> = stored.collect();
    match stored.len() {
        found if found < count => {
            Err(format!("only {found} of its {count} histograms can be read"))
        }
        _ => Ok(stored),
    }
}

fn parse_tag(tag: &str) -> Option<(u32, HistogramId)> {
    let tag = tag.strip_prefix("trial-")?;
    let (trial, kind) = tag.split_once('.').unwrap_or((tag, ""));
    let of = match kind {
        "" => HistogramId::All(Series::Latency),
        "self" => HistogramId::All(Series::Own),
        "round-trip" => HistogramId::All(Series::RoundTrip),
        "response" => HistogramId::All(Series::Response),
        "call" => HistogramId::All(Series::Call),
        "packet-delay" => HistogramId::All(Series::PacketDelay),
        "packet-gap" => HistogramId::All(Series::PacketGap),
        edge if edge.starts_with("edge-") => {
            HistogramId::Edge(edge.strip_prefix("edge-")?.parse().ok()?)
        }
        host => {
            HistogramId::Player(host.strip_prefix("host-")?.parse::<usize>().ok()?.checked_sub(1)?)
        }
    };
    Some((trial.parse().ok()?, of))
}
