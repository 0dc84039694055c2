//! Each host's records of one kind, kept on disk until the trial is over.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use paddlebench_model::HostId;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct HostSpool<T> {
    scratch: PathBuf,
    /// Each holds batches, with the length of each before it.
    files: BTreeMap<HostId, File>,
    record: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> HostSpool<T> {
    pub(super) fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), files: BTreeMap::new(), record: PhantomData }
    }

    pub(super) fn add(&mut self, host: HostId, batch: &[T]) -> io::Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let file = match self.files.entry(host) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(tempfile::tempfile_in(&self.scratch)?),
        };
        let bytes = postcard::to_stdvec(batch).map_err(io::Error::other)?;
        file.write_all(&[&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat())
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = HostId> {
        self.files.keys().copied()
    }

    /// A host's batches, from the first. Only one such reader of each host may be in use.
    pub(super) fn read(
        &self,
        host: HostId,
    ) -> io::Result<impl Iterator<Item = io::Result<Vec<T>>>> {
        let rewound =
            self.files.get(&host).map(|mut file| file.rewind().map(|()| BufReader::new(file)));
        let mut reader = rewound.transpose()?;
        Ok(std::iter::from_fn(move || next_batch(reader.as_mut()?).transpose()))
    }
}

fn next_batch<T: DeserializeOwned>(reader: &mut BufReader<&File>) -> io::Result<Option<Vec<T>>> {
    if reader.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut length = [0; 4];
    reader.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    reader.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other)
}
