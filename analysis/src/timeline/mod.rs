//! One trial in steps of 100 ms, with all that was measured on one clock.

mod log_lines;
mod recorder;
mod stretches;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use paddlebench_control::Step;
use paddlebench_model::{HostId, Series};
use paddlebench_scenario::{Hosts, units};

pub use self::log_lines::LogLines;
pub(crate) use self::recorder::{Line, TimelineRecorder};
pub(crate) use self::stretches::ACCOUNTS_FOR;
pub use self::stretches::{Coincidence, RoleState, Stretch};
use crate::{Error, Folder, Row, column};

/// What a line of the timeline shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// The mean and the highest time of the operations that began in each step.
    Time(Series),
    /// The mean and the highest sample of a custom metric.
    Custom(String),
    /// How many of the operations that began in each step failed.
    Failed(Series),
    /// The packets that a link dropped.
    Drops,
    /// How long packets waited at a link's bottleneck.
    Queue,
    /// The cores that a role used: in all, and on its busiest host.
    Cpu,
    /// The same for its threads that waited for a core.
    CpuWait,
    /// The same for its memory.
    Memory,
    /// A time in which a role sent nothing, with its length and the role's state.
    Silence,
    /// The start or the end of a scheduled event.
    Event,
    /// A line of a program's output.
    Log,
}

impl Track {
    const PLAIN: [(&str, Self); 8] = [
        ("drops", Self::Drops),
        ("queue", Self::Queue),
        ("cpu", Self::Cpu),
        ("cpu_wait", Self::CpuWait),
        ("memory", Self::Memory),
        ("silence", Self::Silence),
        ("event", Self::Event),
        ("log", Self::Log),
    ];

    /// Its name in a timeline's file.
    pub fn name(&self) -> String {
        match self {
            Self::Time(series) => <&str>::from(series).to_owned(),
            Self::Failed(series) => format!("{}_failed", <&str>::from(series)),
            Self::Custom(name) => format!("custom_{name}"),
            plain => String::from_iter(Self::PLAIN.iter().find(|it| it.1 == *plain).map(|it| it.0)),
        }
    }

    fn named(name: &str) -> Option<Self> {
        let plain = Self::PLAIN.iter().find(|it| it.0 == name).map(|it| it.1.clone());
        plain
            .or_else(|| Some(Self::Custom(name.strip_prefix("custom_")?.to_owned())))
            .or_else(|| name.strip_suffix("_failed")?.parse().ok().map(Self::Failed))
            .or_else(|| name.parse().ok().map(Self::Time))
    }

    /// Whether its entries stand at single moments, and not for steps.
    pub fn is_of_moments(&self) -> bool {
        matches!(self, Self::Silence | Self::Event | Self::Log)
    }
}

/// One step of a line, or one moment.
#[derive(Clone, Debug, Default)]
pub struct TimelineEntry {
    /// When it starts, from the start of the window.
    pub time_ms: f64,
    /// As its [`Track`] says.
    pub value: f64,
    /// Likewise.
    pub max: f64,
    /// Where the slowest operation or the link starts and ends, or the host of a program.
    pub hosts: [Option<HostId>; 2],
    /// An event's name, a line of output or a state.
    pub text: String,
}

/// A stored timeline.
#[derive(Debug, Default)]
pub struct Timeline {
    /// By what they show, and by the edge, link or role that they are of. Entries are in order of time.
    pub lines: BTreeMap<(Track, String), Vec<TimelineEntry>>,
}

/// A row of the file, in the order of its columns.
type FileRow = (f64, String, String, String, String, Option<f64>, Option<f64>, String);

pub(crate) fn path(folder: &Path, trial: &str) -> PathBuf {
    folder.join(format!("timelines/trial-{trial}.csv.gz"))
}

impl Folder {
    /// The timeline of a row of `summary.csv`. It is empty if the folder has none for that trial.
    pub fn timeline_of(&self, trial: &Row) -> Result<Timeline, Error> {
        let path = path(&self.path, trial.cell(column::TRIAL));
        let Ok(file) = File::open(&path) else { return Ok(Timeline::default()) };
        Timeline::read(file, &self.scenario.hosts).map_err(|error| Error::damaged(&path, error))
    }
}

impl Timeline {
    /// The length of a step, in milliseconds.
    pub fn step_ms() -> f64 {
        units::millis(Step::LENGTH)
    }

    /// Each line of a track, with what it is of.
    pub fn track(&self, track: &Track) -> impl Iterator<Item = (&str, &[TimelineEntry])> + Clone {
        let lines = self.lines.iter().filter(move |((own, _), _)| own == track);
        lines.map(|((_, subject), entries)| (&subject[..], &entries[..]))
    }

    /// When its last step ends, in milliseconds.
    pub fn length_ms(&self) -> f64 {
        let ends = self.lines.values().filter_map(|entries| entries.last());
        ends.map(|it| (it.time_ms / Self::step_ms()).floor() + 1.0).fold(0.0, f64::max)
            * Self::step_ms()
    }

    fn read(file: File, hosts: &Hosts) -> Result<Self, csv::Error> {
        let ids = BTreeMap::from_iter(hosts.ids().map(|id| (hosts.name(id), id)));
        let unescape = |cell: &str| cell.strip_prefix('\'').unwrap_or(cell).to_owned();
        let mut timeline = Self::default();
        for row in csv::Reader::from_reader(GzDecoder::new(file)).into_deserialize() {
            let (time_ms, track, subject, from, to, value, max, text): FileRow = row?;
            let Some(track) = Track::named(&track) else { continue };
            let value = value.unwrap_or_default();
            timeline.lines.entry((track, unescape(&subject))).or_default().push(TimelineEntry {
                time_ms,
                value,
                max: max.unwrap_or(value),
                hosts: [from, to].map(|name| ids.get(&unescape(&name)[..]).copied()),
                text: unescape(&text),
            });
        }
        Ok(timeline)
    }
}
