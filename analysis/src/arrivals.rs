//! Stores when each message reached each player's receive queue. The queue does not affect the
//! traffic, so the arrivals can be replayed through any other queue policy.
//!
//! A trial's file is gzipped postcard records, each a host and a part of its log.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use paddlebench_control::{ArrivalEntry, ArrivalLog};
use paddlebench_netcode::{HostId, InputId, Time};

use crate::Error;

pub(crate) struct Arrival {
    pub(crate) id: InputId,
    pub(crate) at: Time,
    pub(crate) due: Time,
    pub(crate) predecessors: Vec<InputId>,
}

pub(crate) fn path(folder: &Path, trial: &str) -> PathBuf {
    folder.join("arrivals").join(format!("trial-{trial}.gz"))
}

pub(crate) fn pack(
    logs: impl Iterator<Item = io::Result<(HostId, ArrivalLog)>>,
    file: File,
) -> io::Result<File> {
    let mut packed = GzEncoder::new(file, Compression::fast());
    for log in logs {
        packed.write_all(&postcard::to_stdvec(&log?).map_err(io::Error::other)?)?;
    }
    let mut file = packed.finish()?;
    file.rewind().map(|()| file)
}

/// Each player's arrivals, in order.
pub(crate) fn read(path: &Path) -> Result<BTreeMap<HostId, Vec<Arrival>>, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| GzDecoder::new(file).read_to_end(&mut bytes))
        .map_err(|e| Error::damaged(path, e))?;
    unpack(&bytes).map_err(|error| Error::damaged(path, error))
}

fn unpack(mut bytes: &[u8]) -> postcard::Result<BTreeMap<HostId, Vec<Arrival>>> {
    let mut players: BTreeMap<HostId, Vec<Arrival>> = BTreeMap::new();
    let span = |micros: u64| Duration::from_micros(micros.min(u32::MAX.into()));
    while !bytes.is_empty() {
        let ((host, mut log), rest): ((HostId, &[u8]), _) = postcard::take_from_bytes(bytes)?;
        bytes = rest;
        while !log.is_empty() {
            let (entry, rest) = postcard::take_from_bytes(log)?;
            log = rest;
            let arrivals = players.entry(host).or_default();
            match entry {
                ArrivalEntry::Predecessor(id) => {
                    if let Some(last) = arrivals.last_mut() {
                        last.predecessors.push(id);
                    }
                }
                ArrivalEntry::Arrival(id, gap, since_due) => {
                    let at = arrivals.last().map_or(Time(0), |last| last.at) + span(gap);
                    arrivals.push(Arrival {
                        id,
                        at,
                        due: at - span(since_due),
                        predecessors: Vec::new(),
                    });
                }
            }
        }
    }
    Ok(players)
}
