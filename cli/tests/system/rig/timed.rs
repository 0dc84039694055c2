//! Tests that measure time, whose names start with `timed_`. nextest runs them two at a time, and
//! would try one again after any failure. This module allows that only if paddlebench itself
//! reported that the machine was late.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use std::{env, thread};

use super::{Running, WIDE_LIMITS};

/// A line for each try that failed on a late machine. `scripts/test` prints them.
const LATE_TRIES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/late-tries");

/// For timed tests: the default validity limits, or wide ones once the machine was late twice.
pub(crate) fn limits() -> &'static str {
    if Attempt::current().is_some_and(|attempt| attempt.number > 2) { WIDE_LIMITS } else { "" }
}

/// For timed tests of labs, which have no trials. A lab warns if its shaper was later than this.
pub(crate) const LAB_LIMITS: &str = "validity: { late_max: 5ms }\n";

/// One try of a timed test.
struct Attempt {
    run: String,
    test: String,
    number: u32,
}

impl Attempt {
    fn current() -> Option<Self> {
        Some(Self {
            run: env::var("NEXTEST_RUN_ID").ok()?,
            test: env::var("NEXTEST_TEST_NAME").ok().filter(|name| name.contains("::timed_"))?,
            number: env::var("NEXTEST_ATTEMPT").ok()?.parse().ok()?,
        })
    }

    /// The start of the line that try `number` leaves in `LATE_TRIES`.
    fn key(&self, number: u32) -> String {
        format!("{} {}, try {number}: ", self.run, self.test)
    }
}

/// Keeps the CPUs awake for a timed test, and records whether its failure earns another try.
pub(super) struct Timed {
    attempt: Attempt,
    _spinners: Vec<Running>,
}

impl Timed {
    /// `None` unless nextest is running a timed test.
    pub(super) fn start() -> Option<Self> {
        let attempt = Attempt::current()?;
        if attempt.number > 1 {
            let late_tries = fs::read_to_string(LATE_TRIES).unwrap_or_default();
            assert!(
                late_tries.contains(&attempt.key(attempt.number - 1)),
                "not tried again: the failure above came with no report of lateness"
            );
        }
        let cpus = thread::available_parallelism().unwrap().get();
        Some(Self { attempt, _spinners: (0..cpus).map(super::idle::spinner).collect() })
    }

    /// Looks for a report of lateness in what the test's commands printed, and in their files.
    pub(super) fn note_failure(&self, printed: &str, folder: &Path) {
        let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| {
            let name = entry.file_name().to_string_lossy();
            name == "summary.csv" || name.ends_with(".log")
        });
        let mut texts = files.filter_map(|entry| fs::read_to_string(entry.path()).ok());
        let Some(report) = lateness(printed).or_else(|| texts.find_map(|text| lateness(&text)))
        else {
            return;
        };
        // A second panic would abort the test before it has cleaned up.
        let _ =
            OpenOptions::new().create(true).append(true).open(LATE_TRIES).and_then(|mut file| {
                writeln!(file, "{}{report}", self.attempt.key(self.attempt.number))
            });
    }
}

/// The first report of lateness in `text`, however it was wrapped.
fn lateness(text: &str) -> Option<String> {
    // `*` stands for a number.
    const REPORTS: [&str; 9] = [
        "waited too long for a core",
        "keep up with * hosts,",
        "stalled for * ms",
        "ticked * ms late",
        "released packets * ms late",
        "added * ms, not",
        "shaper was once * ms late",
        "of its CPU time was",
        // A budget with no verdict.
        "lateness or clock error of up to",
    ];
    let words = Vec::from_iter(text.split_whitespace().map(|word| word.trim_end_matches('.')));
    REPORTS.iter().find_map(|report| {
        let pattern = Vec::from_iter(report.split(' '));
        let found = words.windows(pattern.len()).find(|words| {
            words.iter().zip(&pattern).all(|(word, wanted)| {
                word == wanted || (*wanted == "*" && word.parse::<f64>().is_ok())
            })
        });
        Some(found?.join(" "))
    })
}

#[test]
fn only_reports_of_lateness_earn_another_try() {
    for (text, expected) in [
        ("h1 stalled\n  for 130 ms (limit 100 ms)", Some("stalled for 130 ms")),
        ("h2 ticked 5.10 ms late at p99 (limit 4.17 ms)", Some("ticked 5.10 ms late")),
        ("the link from h1 to h2 added 30.71 ms, not 30.00 ± 0.52 ms", Some("added 30.71 ms, not")),
        ("warning: The shaper was once 7 ms late.", Some("shaper was once 7 ms late")),
        ("the link from h1 to h2 passed no probe, not 30.00 ± 0.52 ms", None),
        ("on h1, 3 packets between hosts bypassed the shaper", None),
        ("3 of 20 failed (15.0%), which count as infinitely late", None),
    ] {
        assert_eq!(lateness(text).as_deref(), expected, "{text}");
    }
}
