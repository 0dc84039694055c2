//! Traces that are tables, with a time in one column and settings in others.

use super::column::{Cell, Column};
use super::{Reading, Trace, Way, g_nettrack};
use crate::problem::Problems;
use crate::table::Table;
use crate::timestamp::{Timestamps, since_1970};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, InputError, Source, units};

/// A column with one of these names is passed over, even if it holds a `4G`.
const NOTES: [&str; 5] = ["note", "comment", "remark", "label", "description"];
/// Under `columns`, these pass a column over.
const SKIP: [&str; 3] = ["skip", "-", "_"];

/// A format whose titles have no units: its name, and each title with what it stands for.
type Layout = (&'static str, &'static [(&'static str, &'static str)]);

const G_NETTRACK: Layout = (
    "a G-NetTrack log",
    &[
        ("Timestamp", "time"),
        (g_nettrack::title(Way::Down), "down_kbit"),
        (g_nettrack::title(Way::Up), "up_kbit"),
    ],
);
const LENS: Layout = (
    "LENS Starlink data",
    &[("timestamp", "time"), ("rtt", "rtt_ms"), ("uplink", "up_ms"), ("downlink", "down_ms")],
);

/// A table, and what each of its columns holds.
struct Labelled<'a> {
    file: &'a Source,
    /// The file's name in the scenario.
    name: &'a str,
    table: Table,
    columns: Vec<Option<Column>>,
    layout: Option<Layout>,
}

pub(super) fn has_header(file: &Source) -> bool {
    Table::has_header(file, is_header)
}

fn is_header(row: &[String], _: &[Vec<String>]) -> bool {
    let is_time =
        |cell: &String| is_date(cell) || Column::named(cell).is_some_and(|it| it.key == "time");
    row.len() > 1 && row.iter().any(is_time) && row.iter().all(|cell| !is_value(cell))
}

fn is_date(title: &str) -> bool {
    title.eq_ignore_ascii_case("date")
}

fn is_value(cell: &str) -> bool {
    units::quantity(cell, "").is_ok() || Timestamps::default().find(cell).is_some()
}

pub(super) fn read(file: &Source, name: &str, way: Way) -> Result<Reading, InputError> {
    if !has_header(file) {
        let width = Table::without_header(file).map_or(2, |table| table.header.len());
        let mut titles = vec!["time_s", "bandwidth_mbit"];
        titles.resize(width.max(2), SKIP[0]);
        let help = format!(
            "say what they hold, as in `{}`, or start the file with a row such as `time_s,delay_ms,loss_percent`",
            line_to_write(name, &titles.join(", "))
        );
        let cause = "it has no header row, so its columns can be read in several ways";
        return Err(InputError::of_file(&file.name, Diagnostic::new(cause, help)));
    }
    let table = Table::read(file, is_header, "time_s,delay_ms,loss_percent")?;
    let layout = layout_of(&table);
    let (mut problems, mut columns) = (Problems::default(), Vec::new());
    for (at, title) in table.header.iter().enumerate() {
        let text = title.text().unwrap_or_default();
        let is_own_name =
            |column: &Column| text.to_lowercase().starts_with(column.key) || column.key == "time";
        // Unknown numbers may be a misspelt column, and are refused; notes are not.
        let is_note = text.is_empty()
            || is_date(text)
            || NOTES.contains(&units::normalized(text).trim_end_matches('s'))
            || table.has_only_words(at) && !Column::named(text).as_ref().is_some_and(is_own_name);
        let with_help = |diagnostic: Diagnostic| {
            let choice = line_to_write(name, &format!("{{ time_s: TITLE, rtt_ms: {text} }}"));
            Diagnostic::new(
                &diagnostic.cause,
                format!("{}\n  help: or pick the columns, as in `{choice}`", diagnostic.help),
            )
        };
        columns.push(match layout {
            Some(layout) => in_layout(layout, text),
            None if is_note => None,
            None => problems.record(title.value(|text| Column::read(text).map_err(with_help))),
        });
    }
    problems.finish(file, Some(()))?;
    Labelled { file, name, table, columns, layout }.read(way)
}

/// `given` lists the titles to use, or says what each column holds, or maps meanings to titles.
pub(super) fn read_with_columns(
    file: &Source,
    name: &str,
    given: &Node,
    way: Way,
    problems: &mut Problems,
) -> Option<Reading> {
    let is_any_header = |row: &[String], below: &[Vec<String>]| {
        row.len() > 1
            && row.iter().all(|cell| !is_value(cell))
            && below.first().is_some_and(|next| next.iter().any(|cell| is_value(cell)))
    };
    let table = match Table::has_header(file, is_any_header) {
        true => Table::read(file, is_any_header, ""),
        false => Table::without_header(file),
    };
    let table = problems.include(table)?;
    let titles = Vec::from_iter(table.header.iter().map(|title| title.text().unwrap_or_default()));
    let find = |wanted: &str| {
        let found =
            titles.iter().position(|title| units::normalized(title) == units::normalized(wanted));
        found.ok_or_else(|| Diagnostic::unknown("column", wanted, &titles))
    };
    let (layout, before) = (layout_of(&table), problems.count());
    let mut columns = vec![None; titles.len()];
    let names = given.items();
    if let Content::Map(entries) = &given.content {
        for (meaning, title) in entries {
            let at = problems.record(title.value(find))?;
            columns[at] = problems.record(meaning.value(Column::read));
        }
    } else if names.len() == titles.len() && names.iter().any(|name| name.value(find).is_err()) {
        for (column, name) in columns.iter_mut().zip(names) {
            if name.text().is_ok_and(|text| !SKIP.contains(&text)) {
                *column = problems.record(name.value(Column::read));
            }
        }
    } else if table.header[0].place.line == 0 {
        let cause = format!("{name} has {} columns, and this names {}", titles.len(), names.len());
        problems.add(given.error(cause, "name each in turn, with `skip` for those not to use"));
    } else {
        for name in names {
            let at = problems.record(name.value(find))?;
            let known = layout.and_then(|layout| in_layout(layout, titles[at]));
            columns[at] = known.or_else(|| problems.record(name.value(Column::read)));
        }
    }
    if problems.count() > before {
        return None;
    }
    problems.include(Labelled { file, name, table, columns, layout }.read(way))
}

fn line_to_write(name: &str, columns: &str) -> String {
    let columns =
        if columns.starts_with('{') { columns.to_owned() } else { format!("[{columns}]") };
    format!("trace: {{ file: {name}, columns: {columns} }}")
}

fn layout_of(table: &Table) -> Option<Layout> {
    let has = |wanted: &str| {
        table
            .header
            .iter()
            .any(|title| title.text().is_ok_and(|it| it.eq_ignore_ascii_case(wanted)))
    };
    [G_NETTRACK, LENS].into_iter().find(|(_, titles)| titles.iter().all(|(title, _)| has(title)))
}

fn in_layout((_, titles): Layout, title: &str) -> Option<Column> {
    Column::named(titles.iter().find(|(known, _)| known.eq_ignore_ascii_case(title))?.1)
}

impl Labelled<'_> {
    fn read(&self, way: Way) -> Result<Reading, InputError> {
        let mut problems = Problems::default();
        let date = self.table.header.iter().position(|title| title.text().is_ok_and(is_date));
        let used = self.choose(way, date);
        self.check_units(&used, &mut problems);
        let is_time = |(_, column): &(usize, Column)| column.key == "time";
        let is_empty = |at: usize| {
            !self.table.rows.iter().any(|row| row.get(at).is_some_and(|it| it.text().is_ok()))
        };
        let has_no_setting =
            used.iter().all(|it| is_time(it) || is_empty(it.0) && !self.table.rows.is_empty());
        if !used.iter().any(is_time) || has_no_setting {
            let help =
                "it needs `time`, and one of `delay`, `rtt`, `jitter`, `loss` and `bandwidth`";
            problems.add(self.table.header[0].error("a column is missing or empty", help));
        }
        let trace =
            (problems.count() == 0).then(|| self.read_rows(&used, date, &mut problems)).flatten();
        let describe = |(at, Column { key, unit, .. }): &(usize, Column)| {
            let unit = if unit.is_empty() { String::new() } else { format!(" in {unit}") };
            format!(
                "{key}{unit} from column `{}`",
                self.table.header[*at].text().unwrap_or_default()
            )
        };
        let columns = Vec::from_iter(used.iter().map(describe)).join(", ");
        let is_unused = trace.as_ref().is_some_and(|it| !it.sets_anything());
        let columns = if is_unused {
            "no transfer in this direction, so no limit".to_owned()
        } else {
            columns
        };
        let format = format!("{}: {columns}", self.layout.map_or("a table", |(name, _)| name));
        problems.finish(self.file, trace.map(|trace| Reading { trace, format }))
    }

    /// The columns to use, with their positions. Of those for one setting, only the nearest to `way`
    /// count: a path takes a round trip, or else the way down.
    fn choose(&self, way: Way, date: Option<usize>) -> Vec<(usize, Column)> {
        let mut all = Vec::from_iter(
            self.columns.iter().enumerate().filter_map(|(at, it)| Some((at, it.clone()?))),
        );
        let is_time = |(_, column): &(usize, Column)| column.key == "time";
        let is_number =
            |entry: &(usize, Column)| is_time(entry) && !self.table.has_only_words(entry.0);
        if all.iter().any(is_number) {
            all.retain(|entry| !is_time(entry) || is_number(entry));
        } else if !all.iter().any(is_time) {
            all.extend(date.zip(Column::named("time")));
        }
        let setting = |column: &Column| if column.key == "rtt" { "delay" } else { column.key };
        let distance = |column: &Column| {
            [way, Way::Path, Way::Down, Way::Up].iter().position(|it| *it == column.way)
        };
        let is_nearest = |column: &Column| {
            all.iter().all(|(_, other)| {
                setting(other) != setting(column) || distance(other) >= distance(column)
            })
        };
        all.iter().filter(|(_, column)| is_nearest(column)).cloned().collect()
    }

    fn check_units(&self, used: &[(usize, Column)], problems: &mut Problems) {
        for (at, column) in used.iter().filter(|(_, column)| column.unit.is_empty()) {
            let is_bare = |cell: &str| {
                units::quantity(cell, "").is_ok_and(|(number, unit)| {
                    number != 0.0
                        && unit.is_empty()
                        && (column.key != "time" || since_1970(number).is_none())
                })
            };
            if !self.table.rows.iter().filter_map(|row| row.get(*at)?.text().ok()).any(is_bare) {
                continue;
            }
            let title = |(at, column): (usize, &Option<Column>)| match column {
                Some(column) if column.unit.is_empty() => column.usual_title(),
                Some(_) => self.table.header[at].text().unwrap_or_default().to_owned(),
                None => SKIP[0].to_owned(),
            };
            let titles = Vec::from_iter(self.columns.iter().enumerate().map(title)).join(", ");
            let other = if column.key == "loss" { " or `loss_fraction`" } else { "" };
            let help = format!(
                "give the unit in the header, as in `{}`{other}, in each cell, or as in `{}`",
                column.usual_title(),
                line_to_write(self.name, &titles)
            );
            let title = &self.table.header[*at];
            problems.add(title.error(
                format!("the numbers under `{}` have no unit", title.text().unwrap_or_default()),
                help,
            ));
        }
    }

    fn read_rows(
        &self,
        used: &[(usize, Column)],
        date: Option<usize>,
        problems: &mut Problems,
    ) -> Option<Trace> {
        let (mut trace, mut clock, mut is_outage_by_row) =
            (Trace::default(), Clock::default(), Vec::new());
        // An empty cell keeps the value above it, and so an outage too.
        let mut is_outage_by_column = vec![false; used.len()];
        let mut previous_time = None;
        let is_g_nettrack = self.layout == Some(G_NETTRACK);
        let measured = is_g_nettrack.then(|| g_nettrack::measured_columns(&self.table));
        let is_rate = |at: usize| used.iter().any(|it| it.0 == at && it.1.key == "bandwidth");
        for (number, row) in self.table.rows.iter().enumerate() {
            let text_at = |at: usize| row.get(at)?.text().ok();
            // G-NetTrack logs some seconds twice, and a dash for what it did not measure.
            let value_at = |at: usize| {
                let shows_link =
                    measured.as_ref().is_none_or(|it| it[number] == Some(at) || !is_rate(at));
                text_at(at).filter(|text| shows_link && (*text != "-" || !is_g_nettrack))
            };
            // A log starts with its first measurement, or the link would be unshaped until then.
            let is_measured = used.iter().all(|(at, _)| value_at(*at).is_some());
            if self.layout.is_some() && previous_time.is_none() && !is_measured {
                continue;
            }
            let time = used
                .iter()
                .find(|(_, column)| column.key == "time")
                .and_then(|(at, _)| text_at(*at));
            if std::mem::replace(&mut previous_time, time) == time && is_g_nettrack {
                continue;
            }
            let is_lost = self.layout == Some(LENS)
                && row.iter().any(|cell| cell.text().is_ok_and(|it| it.parse() == Ok(-1.0)));
            let mut entries = Vec::new();
            for ((at, column), is_outage) in used.iter().zip(&mut is_outage_by_column) {
                let Some(text) = value_at(*at) else {
                    continue;
                };
                let cell = match column.key {
                    "time" => Cell::Value(clock.since_first(
                        date.filter(|it| it != at).and_then(text_at),
                        text,
                        &column.unit,
                    )),
                    _ if is_lost => Cell::Outage,
                    _ => column.cell(text),
                };
                *is_outage = matches!(cell, Cell::Outage);
                if let Cell::Value(value) = cell {
                    let node =
                        |text: String| Node { place: row[*at].place, content: Content::Text(text) };
                    entries.push((node(column.key.to_owned()), node(value)));
                }
            }
            is_outage_by_row.push(is_outage_by_column.contains(&true));
            trace.push(&Node { place: row[0].place, content: Content::Map(entries) }, problems);
        }
        if problems.count() > 0 {
            return None;
        }
        if is_g_nettrack && trace.rows.is_empty() && !self.table.rows.is_empty() {
            trace.rows.push(Default::default());
        }
        let mut trace =
            problems.record(trace.finish().map_err(|it| self.table.header[0].locate(it)))?;
        trace.fill_in(&is_outage_by_row);
        Some(trace)
    }
}

/// Makes times relative to the first row's, since logs have dates or count from 1970.
#[derive(Default)]
struct Clock {
    timestamps: Timestamps,
    first: Option<f64>,
}

impl Clock {
    fn since_first(&mut self, date: Option<&str>, cell: &str, unit: &str) -> String {
        let time = match units::quantity(cell, "") {
            Ok((_, own_unit)) if !own_unit.is_empty() => None,
            Ok((number, _)) if !unit.is_empty() => Some((number, unit)),
            Ok((number, _)) => since_1970(number).map(|seconds| (seconds, "s")),
            Err(_) => {
                let found = self.timestamps.find(&format!("{} {cell}", date.unwrap_or_default()));
                found.map(|(seconds, _)| (seconds, "s"))
            }
        };
        let Some((time, unit)) = time else { return cell.to_owned() };
        units::decimal((time - *self.first.get_or_insert(time)).max(0.0), 6) + unit
    }
}
