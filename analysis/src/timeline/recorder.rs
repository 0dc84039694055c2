//! Gathers a trial's timeline, and writes its file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use paddlebench_control::{Step, StepTimes};
use paddlebench_model::HostId;
use paddlebench_scenario::{Hosts, units};

use super::{Timeline, TimelineEntry, Track};
use crate::folder::columns;
use crate::folder::csv_file::escape_formula;

/// The values of one track and subject, by step.
#[derive(Default)]
pub(crate) struct Line(BTreeMap<Step, Figures>);

#[derive(Clone, Copy)]
struct Figures {
    count: u32,
    sum: f32,
    max: f32,
    /// Those of the highest value.
    hosts: [Option<HostId>; 2],
}

impl Line {
    pub(crate) fn add(&mut self, step: Step, value: f64, hosts: [Option<HostId>; 2]) {
        self.add_figures(step, Figures { count: 1, sum: value as f32, max: value as f32, hosts });
    }

    pub(crate) fn add_times(&mut self, step: Step, times: StepTimes, hosts: [Option<HostId>; 2]) {
        let [sum, max] = [times.sum_ns, times.max_ns].map(|nanos| nanos as f32 / 1e6);
        if times.count > 0 {
            self.add_figures(step, Figures { count: times.count, sum, max, hosts });
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(step, figures)| self.add_figures(*step, *figures));
    }

    /// The highest total of any step.
    pub(crate) fn highest_sum(&self) -> f64 {
        self.0.values().map(|it| it.sum.into()).fold(0.0, f64::max)
    }

    fn add_figures(&mut self, step: Step, new: Figures) {
        let merge = |old: &mut Figures| {
            let highest = if new.max > old.max { new } else { *old };
            *old = Figures { count: old.count + new.count, sum: old.sum + new.sum, ..highest };
        };
        self.0.entry(step).and_modify(merge).or_insert(new);
    }
}

#[derive(Default)]
pub(crate) struct TimelineRecorder {
    lines: BTreeMap<(Track, String), Line>,
    moments: Vec<(Track, String, TimelineEntry)>,
}

impl TimelineRecorder {
    pub(crate) fn line(&mut self, track: Track, subject: &str) -> &mut Line {
        self.lines.entry((track, subject.to_owned())).or_default()
    }

    pub(crate) fn add_moment(&mut self, track: Track, subject: &str, entry: TimelineEntry) {
        self.moments.push((track, subject.to_owned(), entry));
    }

    /// Writes the steps of a window of this length, in order of time, and rewinds the file.
    pub(crate) fn write(mut self, file: File, hosts: &Hosts, window: Duration) -> io::Result<File> {
        let mut writer =
            csv::Writer::from_writer(GzEncoder::new(BufWriter::new(file), Compression::fast()));
        writer.write_record(columns::names(columns::STEPS))?;
        let mut write = |track: &Track, subject: &str, entry: &TimelineEntry| {
            let [from, to] = entry.hosts.map(|host| host.map_or("", |host| hosts.name(host)));
            let number = |value: f64, is_shown: bool| {
                if is_shown { units::decimal(value, 4) } else { String::new() }
            };
            let value = number(entry.value, !matches!(track, Track::Event | Track::Log));
            let max = number(entry.max, !track.is_of_moments());
            let time = units::decimal(entry.time_ms, 3);
            let cells = [&time, &track.name(), subject, from, to, &value, &max, &entry.text];
            writer.write_record(cells.map(|cell| escape_formula(cell).into_owned()))
        };
        self.moments.sort_by(|a, b| a.2.time_ms.total_cmp(&b.2.time_ms));
        let mut moments = self.moments.iter().peekable();
        let mut lines =
            Vec::from_iter(self.lines.iter().map(|(key, line)| (key, line.0.iter().peekable())));
        for step in (0..).map(Step).take_while(|step| Step::LENGTH * step.0 < window) {
            let time_ms = f64::from(step.0) * Timeline::step_ms();
            for ((track, subject), line) in &mut lines {
                let Some((_, it)) = line.next_if(|(own, _)| **own == step) else { continue };
                let is_mean = matches!(track, Track::Time(_) | Track::Custom(_));
                let value = f64::from(it.sum) / if is_mean { it.count.into() } else { 1.0 };
                let max = if matches!(track, Track::Failed(_) | Track::Drops) {
                    value
                } else {
                    it.max.into()
                };
                write(
                    track,
                    subject,
                    &TimelineEntry { time_ms, value, max, hosts: it.hosts, text: String::new() },
                )?;
            }
            let end_ms = units::millis(window).min(time_ms + Timeline::step_ms());
            while let Some((track, subject, entry)) = moments.next_if(|it| it.2.time_ms < end_ms) {
                write(track, subject, entry)?;
            }
        }
        let buffered = writer.into_inner().map_err(csv::IntoInnerError::into_error)?.finish()?;
        let mut file = buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind().map(|()| file)
    }
}
