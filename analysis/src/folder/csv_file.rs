//! Rows to CSV and back.

use std::borrow::Cow;

use crate::Row;

fn header(columns: &[String]) -> Vec<u8> {
    (columns.join(",") + "\n").into_bytes()
}

pub(super) fn encode(columns: &[String], rows: &[Row]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        for column in columns {
            writer.write_field(&*escape_formula(row.text(column))).expect("a Vec takes any cell");
        }
        writer.write_record(None::<&[u8]>).expect("a Vec takes any row");
    }
    writer.into_inner().expect("a Vec takes any row")
}

/// A whole file, with its header.
pub fn whole(columns: &[String], rows: &[Row]) -> Vec<u8> {
    [header(columns), encode(columns, rows)].concat()
}

/// Reads the first `count` rows, which must have the `needed` columns. Any further rows are from a
/// trial that was never committed.
pub(super) fn decode(bytes: &[u8], count: usize, needed: &[&str]) -> Result<Vec<Row>, String> {
    // A last line with no end may have lost part of its last cell.
    let complete = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    let mut reader = csv::Reader::from_reader(&bytes[..complete]);
    let columns = reader.headers().map_err(|error| error.to_string())?.clone();
    if let Some(missing) =
        needed.iter().find(|needed| !columns.iter().any(|column| column == **needed))
    {
        return Err(format!("it has no column `{missing}`"));
    }
    let mut rows = Vec::new();
    for record in reader.records().take(count) {
        let mut row = Row::default();
        let record = record.map_err(|error| error.to_string())?;
        for (column, cell) in columns.iter().zip(&record).filter(|(_, cell)| !cell.is_empty()) {
            row.set_cell(column, cell.strip_prefix('\'').unwrap_or(cell));
        }
        rows.push(row);
    }
    match rows.len() {
        found if found < count => Err(format!("it has {found} of its {count} rows")),
        _ => Ok(rows),
    }
}

/// A spreadsheet would run a name such as `=1+1`. An apostrophe in front keeps it text.
pub(crate) fn escape_formula(cell: &str) -> Cow<'_, str> {
    let is_number = cell.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f64>().is_ok()
    });
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r', '\'']) && !is_number {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn formulas_are_defused_and_negative_numbers_are_not() {
        assert_eq!(
            ["=1+1", "-1+1", "@x", "-1.5"].map(escape_formula),
            ["'=1+1", "'-1+1", "'@x", "-1.5"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_reads_back_and_any_cut_is_noticed(text in "[=+'\",;a1 é-]{1,8}", cut: prop::sample::Index) {
            let mut row = Row::default();
            row.set_by_name("a", Some(1u64));
            row.set_by_name("b", Some(text));
            let bytes = whole(&["a".into(), "b".into()], &[row.clone(), row.clone()]);
            prop_assert_eq!(decode(&bytes, 2, &["b"]), Ok(vec![row.clone(), row]));
            prop_assert!(decode(&bytes[..cut.index(bytes.len())], 2, &["b"]).is_err());
        }
    }
}
