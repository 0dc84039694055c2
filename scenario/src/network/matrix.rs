//! Files of delays between regions: a square table, or one with a row for each pair.

use std::time::Duration;

use super::matrix_json;
use super::regions::Matrix;
use crate::problem::{Problem, Problems};
use crate::table::Table;
use crate::yaml::Node;
use crate::{Diagnostic, InputError, Source, units};

const SOURCES: [&str; 4] = ["from", "source", "src", "origin"];
const DESTINATIONS: [&str; 5] = ["to", "destination", "dest", "dst", "target"];

/// One delay in a table.
struct Entry<'a> {
    from: &'a Node,
    to: &'a Node,
    cell: &'a Node,
}

/// A plain number is a round trip in milliseconds, unless a heading says otherwise.
pub(super) fn read(source: &Source) -> Result<Matrix, InputError> {
    let table = if source.text.trim_start().starts_with(['{', '['])
        && source.text.trim_end().ends_with(['}', ']'])
    {
        matrix_json::table(&Node::parse(source)?).map_err(|it| InputError::new(source, vec![it]))?
    } else {
        Table::read(source, is_header, "from,paris,tokyo")?
    };
    let mut problems = Problems::default();
    let matrix = read_table(&table, &mut problems).map_err(|problem| problems.add(problem)).ok();
    problems.finish(source, matrix)
}

fn is_header(row: &[String], below: &[Vec<String>]) -> bool {
    let label = |row: &[String]| {
        row.iter().find(|cell| !cell.is_empty()).map(|cell| units::normalized(cell))
    };
    let is_time = |cell: &String| time_in("ms", cell).is_ok();
    let names_a_row =
        |cell: &String| below.iter().any(|row| label(row) == Some(units::normalized(cell)));
    let is_over_times = below.first().is_some_and(|next| next.iter().any(is_time));
    // A first pair without a readable delay must not be taken for the header.
    let is_over_a_pair = below.split_first().is_some_and(|(next, rest)| {
        let recurs = !next[0].is_empty() && rest.iter().any(|later| later.contains(&next[0]));
        next.len() == row.len() && recurs
    });
    row.len() > 1
        && !row.iter().any(is_time)
        && (is_over_times || is_over_a_pair || row[1..].iter().any(names_a_row))
}

fn read_table(table: &Table, problems: &mut Problems) -> Result<Matrix, Problem> {
    let (labels, values): (Vec<usize>, Vec<usize>) = (0..table.header.len())
        .partition(|column| table.has_only_words(*column) && cells(table, *column).any(is_filled));
    let &label = labels.first().ok_or_else(|| {
        table.header[0].error("no column names the rows", "start each row with its region")
    })?;
    let mut entries = Vec::new();
    let heading = if let Some([from, to]) = pair_columns(table, &labels, &values) {
        let value = delay_column(table, &values)?;
        for row in &table.rows {
            let at = |column: usize| row.get(column).unwrap_or(&row[0]);
            entries.extend(row.get(value).map(|cell| Entry { from: at(from), to: at(to), cell }));
        }
        &table.header[value]
    } else {
        check_labels(table, label, &values)?;
        for (row, column) in
            table.rows.iter().flat_map(|row| values.iter().map(move |column| (row, *column)))
        {
            let to = &table.header[column];
            entries.extend(row.get(column).map(|cell| Entry {
                from: row.get(label).unwrap_or(cell),
                to,
                cell,
            }));
        }
        &table.header[label]
    };

    let headings =
        Vec::from_iter(heading.text().into_iter().chain(table.titles.iter().map(String::as_str)));
    let unit = headings.iter().copied().find_map(stated_unit).unwrap_or("ms");
    let is_one_way = match (
        headings.iter().any(|it| says_one_way(it)),
        headings.iter().any(|it| says_round_trip(it)),
    ) {
        (true, true) => {
            let cause = "the headings speak of both one-way delays and round trips";
            return Err(heading.error(cause, "keep only the one that the numbers are"));
        }
        (is_one_way, _) => is_one_way,
    };
    let mut matrix = Matrix::default();
    for Entry { from, to, cell } in entries.into_iter().filter(|entry| is_filled(entry.cell)) {
        let Some(time) = problems.record(cell.value(|text| time_in(unit, text))) else { continue };
        let [one, other] = [from, to].map(|name| name.text().map(units::normalized).ok());
        // Between two regions, 0 stands for a pair that was not measured.
        if !time.is_zero() || one == other {
            problems.record(matrix.insert(
                from,
                to,
                cell,
                if is_one_way { 2 * time } else { time },
            ));
        }
    }
    Ok(matrix)
}

/// Refuses a square table that spells a region in two ways. Each spelling would have one direction, and
/// take the other's delay from it.
fn check_labels(table: &Table, label: usize, values: &[usize]) -> Result<(), Problem> {
    let name = |node: &Node| units::normalized(node.text().unwrap_or_default());
    let rows = Vec::from_iter(cells(table, label).filter(|it| is_filled(it)));
    let row_names = Vec::from_iter(rows.iter().map(|it| name(it)));
    let column_names = Vec::from_iter(values.iter().map(|at| name(&table.header[*at])));
    // A triangle without its diagonal has no row for its first region, and no column for its last.
    let is_shifted = |a: &[String], b: &[String]| {
        a.len() == b.len() && a.get(1..) == b.get(..b.len().saturating_sub(1))
    };
    let is_triangle =
        is_shifted(&row_names, &column_names) || is_shifted(&column_names, &row_names);
    let spare = values
        .iter()
        .map(|at| &table.header[*at])
        .find(|it| is_filled(it) && !row_names.contains(&name(it)));
    let (matched, unmatched): (Vec<&Node>, Vec<_>) =
        rows.iter().partition(|it| column_names.contains(&name(it)));
    match unmatched.first().zip(spare) {
        Some((row, column))
            if !matched.is_empty() && !is_triangle && rows.len() == values.len() =>
        {
            Err(row.error(
                format!("the row `{}` matches no column", row.text()?),
                format!("spell it as its column does; `{}` has no row", column.text()?),
            ))
        }
        _ => Ok(()),
    }
}

/// The columns of the two regions, if the table has a row for each pair.
fn pair_columns(table: &Table, labels: &[usize], values: &[usize]) -> Option<[usize; 2]> {
    let [first, second, ..] = *labels else { return None };
    let holds = |column: usize, name: &Node| {
        cells(table, column).any(|cell| {
            cell.text().map(units::normalized).ok() == name.text().map(units::normalized).ok()
        })
    };
    // In a square table, the titles of the numbers are regions too.
    if values.iter().any(|value| labels.iter().any(|label| holds(*label, &table.header[*value]))) {
        return None;
    }
    let named = |names: &[&str]| {
        labels
            .iter()
            .copied()
            .find(|it| words(&table.header[*it]).iter().any(|word| names.contains(&&word[..])))
    };
    match named(&SOURCES).zip(named(&DESTINATIONS)) {
        Some((from, to)) if from != to => Some([from, to]),
        _ => (values.len() == 1).then_some([first, second]),
    }
}

/// Of a table with a row for each pair, the column that holds the delays.
fn delay_column(table: &Table, values: &[usize]) -> Result<usize, Problem> {
    let mut candidates = values.to_vec();
    for names in [
        &["rtt", "latency", "ping", "delay", "owd", "way", "ms"][..],
        &["median", "p50"],
        &["avg", "mean", "average"],
    ] {
        let is_named = |column: &usize| {
            words(&table.header[*column]).iter().any(|word| names.contains(&&word[..]))
        };
        if candidates.iter().any(is_named) {
            candidates.retain(is_named);
        }
    }
    let [column] = candidates[..] else {
        return Err(table.header[0].error(
            "there is no single column of delays",
            "keep one, and call it `rtt_ms` or `one_way_ms`",
        ));
    };
    let (title, says) = (&table.header[column], |it: &str| says_one_way(it) || says_round_trip(it));
    // In a scenario `delay` is one way, and in most such tables it is not.
    if words(title).contains(&"delay".to_owned())
        && !title.text().is_ok_and(says)
        && !table.titles.iter().any(|it| says(it))
    {
        return Err(title.error(
            "`delay` can be read in two ways here",
            "call the column `rtt_ms` or `one_way_ms`",
        ));
    }
    Ok(column)
}

fn cells(table: &Table, column: usize) -> impl Iterator<Item = &Node> {
    table.rows.iter().filter_map(move |row| row.get(column))
}

fn words(title: &Node) -> Vec<String> {
    let title = title.text().unwrap_or_default().to_lowercase();
    title.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}

fn is_filled(cell: &Node) -> bool {
    cell.text()
        .is_ok_and(|text| !["", "na", "n/a", "–", "—"].contains(&&units::normalized(text)[..]))
}

fn says_one_way(heading: &str) -> bool {
    let joined = units::normalized(heading).replace(['‑', '–'], "");
    joined.contains("oneway") || joined.contains("1way") || has_word(heading, "owd")
}

fn says_round_trip(heading: &str) -> bool {
    units::normalized(heading).contains("roundtrip") || has_word(heading, "rtt")
}

fn has_word(heading: &str, wanted: &str) -> bool {
    heading.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(wanted))
}

fn time_in(usual_unit: &str, text: &str) -> Result<Duration, Diagnostic> {
    match units::quantity(text, "a round trip such as `220ms`")? {
        (number, unit) if unit.is_empty() => units::time(&format!("{number}{usual_unit}")),
        _ => units::time(text),
    }
}

/// The unit that a heading states, as in `RTT (µs)`, `rtt_us` or `Round trips in seconds`. It is
/// case-sensitive, so that `in US` states none.
fn stated_unit(heading: &str) -> Option<&'static str> {
    let units = ["ms", "us", "µs", "μs", "usec", "microseconds", "s", "sec", "seconds"];
    units.into_iter().find(|unit| {
        [format!("({unit})"), format!("[{unit}]")].iter().any(|form| heading.contains(form))
            || [format!("_{unit}"), format!(" in {unit}")]
                .iter()
                .any(|form| heading.ends_with(form))
    })
}
