//! A link's settings over time, as some tool logged them.

mod column;
mod csv;
mod g_nettrack;
mod mahimahi;
mod pings;

use std::time::Duration;

use paddlebench_model::{Probability, Slots};
use serde_json::Value;

use super::resolve::WorkBudget;
use super::settings::{self, Settings};
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, InputError, Source, limits, units};

/// `rows` and `slots` are what a results folder has in place of `file`.
pub(crate) const KEYS: &[&str] = &["file", "columns", "loop", "start", "rows", "slots"];

/// The settings from each time on. The first time is zero, and its settings hold in the warm-up
/// too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Trace {
    rows: Vec<(Duration, Settings)>,
    /// After this time it starts again.
    period: Option<Duration>,
    /// When the rows that follow slots deliver.
    slots: Option<Slots>,
}

/// Which link a trace is for. A file may have a column for each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Path,
    Up,
    Down,
}

/// A trace, and the format and the columns that it was read from.
struct Reading {
    trace: Trace,
    format: String,
}

impl Trace {
    /// Reads a file by its name, a file with options, or a list of rows.
    pub(super) fn read(
        node: &Node,
        (source, way): (&Source, Way),
        work_budget: &mut WorkBudget,
        problems: &mut Problems,
    ) -> Option<Self> {
        // Many entries may name one large file.
        problems.record(work_budget.spend(0, 1).map_err(|diagnostic| node.locate(diagnostic)))?;
        let is_option =
            |(key, _): &(Node, Node)| key.value(|it| units::keyword("key", it, KEYS)).is_ok();
        let trace = match &node.content {
            Content::Text(_) => Self::of_file(node, None, (source, way), problems),
            Content::Map(entries) if entries.iter().any(is_option) => {
                Self::with_options(node, (source, way), problems)
            }
            _ => Self::of_stored(node, None, problems),
        };
        if let Some(trace) = trace.as_ref().filter(|_| way == Way::Path) {
            problems.record(trace.check_is_used(node))?;
        }
        let rows = trace.as_ref().map_or(limits::TRACE_ROWS, |trace| trace.rows.len());
        problems
            .record(work_budget.spend(0, rows).map_err(|diagnostic| node.locate(diagnostic)))?;
        trace
    }

    pub(super) fn write(&self) -> Value {
        let row = |(time, settings): &(Duration, Settings)| {
            [("time".to_owned(), units::show_time(*time).into())]
                .into_iter()
                .chain(settings.write())
                .collect::<serde_json::Map<_, _>>()
        };
        let rows: Value = self.rows.iter().map(row).collect();
        let period = self.period.map(|period| ("loop", units::show_time(period).into()));
        let slots = self.slots.as_ref().map(|slots| ("slots", mahimahi::write(slots).into()));
        if period.is_none() && slots.is_none() {
            return rows;
        }
        [("rows", rows)].into_iter().chain(period).chain(slots).collect()
    }

    pub(super) fn slots(&self) -> Option<Slots> {
        self.slots.clone()
    }

    fn sets_anything(&self) -> bool {
        self.rows.iter().any(|(_, row)| *row != Settings::default())
    }

    /// Refuses a log that says nothing of the link that it is given for.
    pub(super) fn check_is_used(&self, node: &Node) -> Result<(), Problem> {
        let help =
            "a download's log gives a path or a downlink its bandwidth, and an upload's an uplink";
        let is_file = node.text().is_ok() || node.get("file").is_some();
        (!is_file || self.sets_anything())
            .then_some(())
            .ok_or_else(|| node.error("this trace sets nothing in this direction", help))
    }

    /// Its rows, repeated up to `horizon` if it loops.
    pub(super) fn rows_until(&self, horizon: Duration) -> Vec<(Duration, &Settings)> {
        let starts =
            (0..self.rounds(horizon) as u32).map(|round| self.period.unwrap_or_default() * round);
        starts
            .flat_map(|start| self.rows.iter().map(move |(time, row)| (start + *time, row)))
            .collect()
    }

    fn rounds(&self, horizon: Duration) -> usize {
        let needed = self
            .period
            .filter(|_| self.rows.len() > 1)
            .map_or(0.0, |period| horizon.div_duration_f64(period)) as usize;
        needed.saturating_add(1).min(limits::LOOPED_ROWS / self.rows.len()).max(1)
    }

    /// The rows of one round.
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn sets_delay(&self) -> bool {
        self.rows.iter().any(|(_, settings)| settings.delay.is_some())
    }

    /// Whether it sets every setting that `other` does.
    pub(super) fn replaces(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other]
            .map(|trace| trace.rows.last().map(|(_, last)| last.clone()).unwrap_or_default());
        ours.over(&theirs) == ours
    }

    fn with_options(node: &Node, context: (&Source, Way), problems: &mut Problems) -> Option<Self> {
        let fields = Fields::read(node, KEYS, problems)?;
        match fields.get("rows") {
            Some(rows) => Self::of_stored(rows, Some(&fields), problems),
            None => {
                let file = problems.record(fields.require("file", "trace.csv"))?;
                Self::of_file(file, Some(&fields), context, problems)
            }
        }
    }

    /// Rows that stand in the scenario itself.
    fn of_stored(rows: &Node, options: Option<&Fields>, problems: &mut Problems) -> Option<Self> {
        let mut trace = Self::of_rows(rows, problems)?;
        if let Some(options) = options {
            trace = trace.adjusted(options, problems)?;
            trace.slots = options.value("slots", problems, mahimahi::read_stored);
        }
        let last = rows.items().last()?;
        problems.record(
            units::at_most(trace.rows.last()?.0, limits::TIME).map_err(|it| last.locate(it)),
        )?;
        Some(trace)
    }

    fn of_file(
        name: &Node,
        options: Option<&Fields>,
        (source, way): (&Source, Way),
        problems: &mut Problems,
    ) -> Option<Self> {
        let path = problems.record(name.value(|name| source.file_beside(name)))?;
        let file = problems.include(Source::read_log(&path))?;
        let columns = options.and_then(|fields| fields.get("columns"));
        let name = name.text().ok()?;
        let Reading { mut trace, format } = match columns {
            Some(columns) => csv::read_with_columns(&file, name, columns, way, problems)?,
            None => problems.include(Self::recognise(&file, name, way))?,
        };
        if let Some(options) = options {
            trace = trace.adjusted(options, problems)?;
        }
        trace.rows.dedup_by(|row, above| row.1 == above.1);
        let mut extent = trace.cut_to_limits().unwrap_or_default();
        if let Some(period) = trace.period {
            let end = period * trace.rounds(limits::TIME) as u32;
            let until = if end < limits::TIME && trace.rows.len() > 1 {
                format!(", up to {}", units::show_time(end))
            } else {
                String::new()
            };
            extent += &format!(" It starts again every {}{until}.", units::show_time(period));
        }
        let link = match way {
            Way::Path => "",
            Way::Up => " for uplinks",
            Way::Down => " for downlinks",
        };
        problems.note(format!("Read {name}{link} as {format}.{extent}"));
        Some(trace)
    }

    /// Returns a sentence on what was cut off, if anything was.
    fn cut_to_limits(&mut self) -> Option<String> {
        let slot = self.slots.as_ref().and_then(|slots| slots.moments().nth(limits::SLOT_MOMENTS));
        let last = self.period.unwrap_or(self.rows.last()?.0);
        let ends = [
            self.rows
                .get(limits::TRACE_ROWS)
                .map(|(end, _)| (*end, format!("{} changes", limits::TRACE_ROWS))),
            slot.map(|(end, _)| {
                (
                    Duration::from_millis(end.into()),
                    format!("{} moments with slots", limits::SLOT_MOMENTS),
                )
            }),
            (last > limits::TIME).then(|| (limits::TIME, "a day".to_owned())),
        ];
        let (end, limit) = ends.into_iter().flatten().min()?;
        self.rows.retain(|(time, _)| *time < end);
        self.period = self.period.map(|_| end);
        self.slots = self.slots.as_ref().map(|slots| mahimahi::rotated(slots, Duration::ZERO, end));
        Some(format!(" Only its first {} fit the limit of {limit}.", units::show_time(end)))
    }

    fn recognise(file: &Source, name: &str, way: Way) -> Result<Reading, InputError> {
        if mahimahi::is_trace(file) {
            return mahimahi::read(file);
        }
        if !csv::has_header(file)
            && let Some(reading) = pings::read(file)?
        {
            return Ok(reading);
        }
        csv::read(file, name, way)
    }

    /// Applies `loop` and `start`.
    fn adjusted(mut self, options: &Fields, problems: &mut Problems) -> Option<Self> {
        let time = |from_end: usize| self.rows.iter().nth_back(from_end).map(|(time, _)| *time);
        // Slots go on to the end of their round.
        let last = self.period.map_or(time(0), |end| end.checked_sub(Duration::from_nanos(1)))?;
        let period = |text: &str| match units::switch(text) {
            Ok(false) => Ok(None),
            // The last row lasts as long as the one before it.
            Ok(true) => Ok(self.period.or(time(1).map(|before| 2 * last - before))),
            Err(unknown) => match units::time(text) {
                Ok(period) if period > last => Ok(Some(period)),
                Ok(_) => Err(Diagnostic::new(
                    "this is not after the trace's last row",
                    "write `true`, or a longer time",
                )),
                Err(_) => Err(unknown),
            },
        };
        let period = options.value("loop", problems, period).unwrap_or(self.period);
        let end = period.or(self.period).unwrap_or(last + Duration::from_nanos(1));
        let start = options.value("start", problems, |text| {
            let cause = format!(
                "this is past the end of the trace, at {}",
                units::show_time(period.unwrap_or(last))
            );
            Some(units::long_time(text)?)
                .filter(|start| *start < end)
                .ok_or_else(|| Diagnostic::new(cause, "`start` counts from its first row"))
        });
        let start = start.unwrap_or_default();
        if let Some((slots, own_end)) = self.slots.as_ref().zip(self.period) {
            self.slots = Some(mahimahi::rotated(slots, start, end));
            if period != Some(own_end) {
                // After its last slot, the link keeps their mean rate.
                let mut steady = self.rows[0].1.clone();
                steady.follows_slots = false;
                self.rows.push((own_end, steady));
            }
        }
        let (before, after) =
            self.rows.split_at(self.rows.partition_point(|(time, _)| *time <= start));
        let mut rows = vec![(Duration::ZERO, before.last()?.1.clone())];
        rows.extend(after.iter().map(|(time, row)| (*time - start, row.clone())));
        if let Some(period) = period {
            let skipped = before.iter().filter(|(time, _)| *time < start);
            rows.extend(skipped.map(|(time, row)| (period - start + *time, row.clone())));
        }
        (self.rows, self.period) = (rows, period);
        Some(self)
    }

    fn of_rows(node: &Node, problems: &mut Problems) -> Option<Self> {
        let mut trace = Self::default();
        for row in node.items() {
            _ = trace.push(row, problems);
        }
        problems.record(trace.finish().map_err(|diagnostic| node.locate(diagnostic)))
    }

    fn push(&mut self, row: &Node, problems: &mut Problems) -> Option<()> {
        let fields = Fields::read(row, &[&["time", "slots"], settings::KEYS].concat(), problems)?;
        let time = problems.record(self.read_time(&fields))?;
        let mut settings = Settings::read_change(&fields, problems);
        settings.follows_slots = fields.value("slots", problems, units::switch) == Some(true);
        self.rows.push((time, settings));
        Some(())
    }

    fn read_time(&self, fields: &Fields) -> Result<Duration, Problem> {
        let node = fields.require("time", "0s")?;
        match node.value(units::long_time)? {
            time if self.rows.last().is_some_and(|(last, _)| time <= *last) => Err(node.error(
                "this time is not after the one above",
                "sort the rows, and give each a time of its own",
            )),
            time => Ok(time),
        }
    }

    fn finish(mut self) -> Result<Self, Diagnostic> {
        let (first, _) =
            *self.rows.first().ok_or(Diagnostic::new("this trace has no rows", "add some"))?;
        for (time, _) in self.rows.iter_mut() {
            *time -= first;
        }
        Ok(self)
    }

    /// Gives each row of a log the settings above it that it lacks. The rows that are outages lose
    /// every packet.
    fn fill_in(&mut self, is_outage_by_row: &[bool]) {
        // A log that starts with an outage has no delay there, which must not read as none.
        let mut so_far = Settings::default();
        if is_outage_by_row.first() == Some(&true) {
            so_far.delay = self.rows.iter().find_map(|(_, row)| row.delay);
        }
        for ((_, settings), is_outage) in self.rows.iter_mut().zip(is_outage_by_row) {
            so_far = settings.over(&so_far);
            *settings = so_far.clone();
            if *is_outage {
                settings.loss = Some((Probability::CERTAIN, None));
            }
        }
    }
}
