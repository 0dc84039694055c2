//! A results folder in which one file is any bytes.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, ZlibDecoder};
use flate2::write::GzEncoder;
use paddlebench_report::{TuningReport, Verdict};
use paddlebench_results::{Folder, Tuning};

const SOUND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/fixtures/format-1-events");
const ARRIVALS: &str = "arrivals/trial-1.gz";
const FILES: [&str; 11] = [
    "latency.hlog",
    ARRIVALS,
    "run.json",
    "summary.csv",
    "pairs.csv",
    "links.csv",
    "access.csv",
    "timeline.csv",
    "replay.csv",
    "detail.hlog",
    "verdict.json",
];

/// The first byte picks the file. What is packed is given unpacked, or no mutation would get far.
pub(crate) fn folder(bytes: &[u8]) {
    let Some((which, content)) = bytes.split_first() else { return };
    let copy = tempfile::tempdir().expect("there is room");
    fs::create_dir(copy.path().join("arrivals")).expect("there is room");
    for (at, file) in FILES.into_iter().enumerate() {
        let content = match (at == usize::from(*which) % FILES.len(), at) {
            (false, _) => sound(file),
            (true, 0) => format!("Tag=trial-1,0.0,1.0,1.0,{}\n", BASE64_STANDARD.encode(content))
                .repeat(9)
                .into(),
            (true, 1) => {
                let mut packed = GzEncoder::new(Vec::new(), Compression::none());
                packed
                    .write_all(content)
                    .and_then(|()| packed.finish())
                    .expect("a Vec takes anything")
            }
            (true, _) => content.to_vec(),
        };
        fs::write(copy.path().join(file), content).expect("there is room");
    }
    let Ok(folder) = Folder::open(copy.path()) else { return };
    let verdict = Verdict::of(&folder, &folder.scenario.budgets, Some(&folder));
    let _ = paddlebench_report::publish(&folder, &Verdict::stored_in(&folder).unwrap_or(verdict));
    let _ = (usize::from(*which) % FILES.len() < 4)
        .then(|| Tuning::of(&folder).map(|it| TuningReport::of(it, 0.01)));
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seed = |(at, file): (u8, &str)| {
        let (stored, mut bytes) = (sound(file), vec![at]);
        let read = match at {
            0 => {
                let last =
                    stored.trim_ascii().rsplit(|byte| *byte == b',').next().unwrap_or_default();
                ZlibDecoder::new(&BASE64_STANDARD.decode(last).expect("it is sound")[8..])
                    .read_to_end(&mut bytes)
            }
            1 => GzDecoder::new(&stored[..]).read_to_end(&mut bytes),
            _ => stored.as_slice().read_to_end(&mut bytes),
        };
        read.map(|_| bytes).expect("it is sound")
    };
    (0..).zip(FILES).map(seed).collect()
}

fn sound(file: &str) -> Vec<u8> {
    fs::read(Path::new(SOUND).join(file)).expect("it is in the repository")
}
