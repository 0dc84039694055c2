//! `samples/trial-N.csv.gz`. Rows go to a temporary file as they are made, so memory stays flat.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use paddlebench_control::Sample;
use paddlebench_netcode::{HostId, InputId, Time};
use paddlebench_scenario::Hosts;

use crate::folder::columns;
use crate::folder::csv_file::escape_formula;

pub(super) struct SampleFile {
    writer: csv::Writer<GzEncoder<File>>,
    names: Vec<String>,
    /// By client, how many calls or requests it has had.
    counts: BTreeMap<HostId, u64>,
}

impl SampleFile {
    pub(super) fn create(scratch: &Path, hosts: &Hosts) -> io::Result<Self> {
        let file = GzEncoder::new(tempfile::tempfile_in(scratch)?, Compression::fast());
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(columns::names(columns::RAW_SAMPLES))?;
        let names = hosts.all().iter().map(|host| escape_formula(&host.name).into_owned());
        Ok(Self { writer, names: names.collect(), counts: BTreeMap::new() })
    }

    /// Writes the messages that were due in one second, given all that each host logged of them.
    pub(super) fn add_second(
        &mut self,
        samples: &[(HostId, Sample)],
        players: &[HostId],
    ) -> io::Result<()> {
        let (mut sent, mut delivered, mut reordered) =
            (Vec::new(), BTreeMap::new(), BTreeSet::new());
        for (host, sample) in samples {
            match sample {
                Sample::Sent { tick, due_ns, addressed } => {
                    sent.push((*due_ns, *host, *tick, addressed))
                }
                Sample::Delivered { id, latency_ns, place } => {
                    _ = delivered.insert((*host, *id), (*latency_ns, *place))
                }
                Sample::Reordered(id) => _ = reordered.insert((*host, *id)),
            }
        }
        sent.sort();
        for (due_ns, from, tick, addressed) in sent {
            let id = addressed
                .as_ref()
                .map_or(tick.0.to_string(), |(id, _)| escape_formula(id).into_owned());
            let receivers = addressed.as_ref().map_or(players, |(_, to)| to);
            for &to in receivers.iter().filter(|to| **to != from) {
                let key = (to, InputId { origin: from, tick });
                let (latency_ns, place) = delivered.get(&key).copied().unzip();
                self.writer.serialize((
                    &self.names[from.index()],
                    &self.names[to.index()],
                    &id,
                    due_ns,
                    latency_ns.map(|latency| due_ns + latency),
                    place,
                    tick.0,
                    place.map(|_| reordered.contains(&key)),
                    "message",
                ))?;
            }
        }
        Ok(())
    }

    /// Writes a call or a request. Its times count from the start of the window.
    pub(super) fn add_request(
        &mut self,
        kind: &str,
        client: HostId,
        due: Time,
        succeeded: Option<Time>,
    ) -> io::Result<()> {
        let count = self.counts.entry(client).or_default();
        let (number, ended) = (std::mem::replace(count, *count + 1), succeeded.map(|time| time.0));
        Ok(self.writer.serialize((
            &self.names[client.index()],
            "",
            number,
            due.0,
            ended,
            "",
            "",
            "",
            kind,
        ))?)
    }

    /// The finished file, rewound.
    pub(super) fn finish(self) -> io::Result<File> {
        let mut file =
            self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?.finish()?;
        file.rewind().map(|()| file)
    }
}
