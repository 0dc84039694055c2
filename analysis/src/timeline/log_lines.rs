//! The lines of one program's output that go on the timeline. Rare lines say most, so the commonest
//! kind gives way when there are too many.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use paddlebench_netcode::Time;
use paddlebench_scenario::shorten;

const MAX_LINES: usize = 2000;
const MAX_CHARS: usize = 160;
/// A kind of line that is rarer than this is never given up for others.
const CHATTER: usize = MAX_LINES / 20;

/// Some lines, each with its time on its own host's clock.
#[derive(Default)]
pub struct LogLines {
    pub(crate) lines: Vec<(Time, String)>,
    /// The kinds that were given up.
    chatter: BTreeSet<u64>,
}

impl LogLines {
    /// Adds a line, unless it is blank or there is no room for it.
    pub fn add(&mut self, time: Time, line: &[u8]) {
        let line = line.trim_ascii();
        if line.is_empty() || self.lines.len() >= MAX_LINES {
            return;
        }
        let text = String::from_utf8_lossy(line);
        if !self.chatter.contains(&kind_of(&text)) {
            self.lines.push((time, shorten(&text, MAX_CHARS)));
        }
        if self.lines.len() >= MAX_LINES {
            let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
            self.lines.iter().for_each(|(_, text)| *counts.entry(kind_of(text)).or_default() += 1);
            if let Some((kind, CHATTER..)) = counts.into_iter().max_by_key(|(_, count)| *count) {
                self.lines.retain(|(_, text)| kind_of(text) != kind);
                self.chatter.insert(kind);
            }
        }
    }
}

/// Lines are of one kind if they differ only in their words that have digits.
pub(super) fn kind_of(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let start = line.char_indices().nth(MAX_CHARS).map_or(line, |(end, _)| &line[..end]);
    let words = start.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty() && !word.contains(char::is_numeric))
        .for_each(|word| word.hash(&mut hasher));
    hasher.finish()
}

#[test]
fn a_rare_line_outlasts_any_amount_of_chatter() {
    let mut log = LogLines::default();
    for tick in 0..100_000 {
        let line = if tick % 1000 == 999 {
            "gc pause".to_owned()
        } else {
            format!("tick {tick} took 0x{tick:x}")
        };
        log.add(Time(tick), line.as_bytes());
    }
    assert_eq!(log.lines.len(), 100);
    assert_eq!(log.lines[99], (Time(99_999), "gc pause".to_owned()));
}
