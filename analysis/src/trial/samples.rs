//! `samples/trial-N.csv.gz`. Rows go to a temporary file as they are made, so memory stays flat.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use paddlebench_control::{OutcomeKind, Sample};
use paddlebench_model::Series;
use paddlebench_netcode::{HostId, InputId, Time};

use crate::folder::columns;
use crate::folder::csv_file::escape_formula;

pub(super) struct SampleFile {
    writer: csv::Writer<GzEncoder<File>>,
    names: Vec<String>,
    /// By client, how many calls or requests it has had.
    counts: BTreeMap<(HostId, Series), u64>,
}

/// A row, in the order of the file's columns.
#[derive(Default, serde::Serialize)]
struct Line<'a> {
    from: &'a str,
    to: &'a str,
    id: &'a str,
    due_ns: i64,
    delivered_ns: Option<i64>,
    order: Option<u64>,
    sequence: Option<u32>,
    is_reordered: Option<bool>,
    kind: &'a str,
    outcome: &'a str,
    value: Option<f64>,
}

fn outcome(is_done: bool) -> &'static str {
    if is_done { "done" } else { "failed" }
}

impl SampleFile {
    pub(super) fn create(scratch: &Path, names: &[&str]) -> io::Result<Self> {
        let file = GzEncoder::new(tempfile::tempfile_in(scratch)?, Compression::fast());
        let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(file);
        writer.write_record(columns::names(columns::RAW_SAMPLES))?;
        let names = names.iter().map(|name| escape_formula(name).into_owned());
        Ok(Self { writer, names: names.collect(), counts: BTreeMap::new() })
    }

    /// Writes the messages that were due in one second, given all that each host logged of them.
    /// With no `players`, nothing was to be delivered.
    /// `returns` says how many samples of a series each message of a host is due.
    pub(super) fn add_second(
        &mut self,
        samples: &[(HostId, Sample)],
        players: Option<&[HostId]>,
        returns: &BTreeMap<(HostId, Series), u64>,
    ) -> io::Result<()> {
        let (mut sent, mut delivered, mut reordered) =
            (Vec::new(), BTreeMap::new(), BTreeSet::new());
        let mut returned: BTreeMap<_, Vec<i64>> = BTreeMap::new();
        for (host, sample) in samples {
            match sample {
                Sample::Sent { tick, due_ns, addressed } => {
                    sent.push((*due_ns, *host, *tick, addressed))
                }
                Sample::Delivered { id, latency_ns, place } => {
                    _ = delivered.insert((*host, *id), (*latency_ns, *place))
                }
                Sample::Returned { series, tick, latency_ns } => {
                    returned.entry((*host, *series, *tick)).or_default().push(*latency_ns)
                }
                Sample::Reordered(id) => _ = reordered.insert((*host, *id)),
            }
        }
        sent.sort();
        for (due_ns, from, tick, addressed) in sent {
            let id = addressed
                .as_ref()
                .map_or(tick.0.to_string(), |(id, _)| escape_formula(id).into_owned());
            let line = || Line {
                from: &self.names[from.index()],
                id: &id,
                due_ns,
                sequence: Some(tick.0),
                ..Line::default()
            };
            for series in [Series::Own, Series::RoundTrip] {
                let seen = returned.remove(&(from, series, tick)).unwrap_or_default();
                for at in
                    0..seen.len().max(returns.get(&(from, series)).copied().unwrap_or(0) as usize)
                {
                    let delivered_ns = seen.get(at).map(|latency| due_ns + latency);
                    self.writer.serialize(Line {
                        delivered_ns,
                        kind: series.into(),
                        outcome: outcome(delivered_ns.is_some()),
                        ..line()
                    })?;
                }
            }
            let receivers =
                players.map_or(&[][..], |players| addressed.as_ref().map_or(players, |(_, to)| to));
            for &to in receivers.iter().filter(|to| **to != from) {
                let key = (to, InputId { origin: from, tick });
                let (latency_ns, place) = delivered.get(&key).copied().unzip();
                self.writer.serialize(Line {
                    to: &self.names[to.index()],
                    delivered_ns: latency_ns.map(|latency| due_ns + latency),
                    order: place,
                    is_reordered: place.map(|_| reordered.contains(&key)),
                    kind: "message",
                    outcome: outcome(place.is_some()),
                    ..line()
                })?;
            }
        }
        Ok(())
    }

    /// Writes a call or a request. Its times count from the start of the window.
    pub(super) fn add_request(
        &mut self,
        series: Series,
        client: HostId,
        server: Option<HostId>,
        span: std::ops::Range<Time>,
        kind: OutcomeKind,
    ) -> io::Result<()> {
        let (count, is_done) =
            (self.counts.entry((client, series)).or_default(), kind == OutcomeKind::Answered);
        Ok(self.writer.serialize(Line {
            from: &self.names[client.index()],
            to: server.map_or("", |it| &self.names[it.index()]),
            id: &std::mem::replace(count, *count + 1).to_string(),
            due_ns: span.start.0,
            delivered_ns: is_done.then_some(span.end.0),
            kind: series.into(),
            outcome: if let OutcomeKind::Unknown(_) = kind { "unknown" } else { outcome(is_done) },
            ..Line::default()
        })?)
    }

    /// Writes a host's samples of a custom metric.
    pub(super) fn add_values(
        &mut self,
        name: &str,
        host: HostId,
        window: Time,
        values: &[(Time, f64)],
    ) -> io::Result<()> {
        let (from, kind) = (&self.names[host.index()][..], &format!("custom_{name}")[..]);
        for (number, (at, value)) in values.iter().enumerate() {
            self.writer.serialize(Line {
                from,
                id: &number.to_string(),
                due_ns: at.0 - window.0,
                kind,
                outcome: outcome(true),
                value: Some(*value),
                ..Line::default()
            })?;
        }
        Ok(())
    }

    /// The finished file, rewound.
    pub(super) fn finish(self) -> io::Result<File> {
        let mut file =
            self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?.finish()?;
        file.rewind().map(|()| file)
    }
}
