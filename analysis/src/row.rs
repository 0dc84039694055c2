use std::collections::BTreeSet;
use std::time::Duration;

use compact_str::CompactString;

use paddlebench_model::Column;
use paddlebench_scenario::units;

/// One row of a results file. A value that does not apply is absent, never zero.
// Cells are kept as they are written, so that a row reads the same before and after it is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row(Vec<(CompactString, CompactString)>);

/// A type that a column can hold: `f64`, `u64`, `bool` or `String`.
pub trait CellValue: Sized {
    /// Reads a cell.
    fn parse(cell: &str) -> Option<Self>;
    /// Writes a cell.
    fn format(self) -> Option<String>;
}

impl CellValue for f64 {
    fn parse(cell: &str) -> Option<Self> {
        cell.parse().ok().filter(|number: &f64| number.is_finite())
    }

    fn format(self) -> Option<String> {
        self.is_finite().then(|| units::decimal(self, 6))
    }
}

impl CellValue for u64 {
    /// A spreadsheet may have saved it as `12.0` or `1.2E+1`.
    fn parse(cell: &str) -> Option<Self> {
        <f64 as CellValue>::parse(cell).filter(|number| *number >= 0.0).map(|number| number as u64)
    }

    fn format(self) -> Option<String> {
        Some(self.to_string())
    }
}

impl CellValue for bool {
    /// A spreadsheet saves `true` as `TRUE`.
    fn parse(cell: &str) -> Option<Self> {
        cell.to_ascii_lowercase().parse().ok()
    }

    fn format(self) -> Option<String> {
        Some(self.to_string())
    }
}

impl CellValue for String {
    fn parse(cell: &str) -> Option<Self> {
        (!cell.is_empty()).then(|| cell.to_owned())
    }

    fn format(self) -> Option<String> {
        Some(self)
    }
}

impl Row {
    /// The value in `column`, or `None` if the cell is empty.
    pub fn get<T: CellValue>(&self, column: Column<T>) -> Option<T> {
        T::parse(self.cell(column))
    }

    /// The text in the column with this name, or `""` if there is none.
    pub fn text(&self, column: &str) -> &str {
        self.find(column).map_or("", |at| &self.0[at].1)
    }

    /// Cells are ordered by their names' lengths first, which settles most comparisons. A large lobby has
    /// a hundred thousand rows of pairs.
    fn find(&self, column: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| {
            name.len().cmp(&column.len()).then_with(|| name.as_str().cmp(column))
        })
    }

    /// Sets a cell as it is written in the file.
    pub(crate) fn set_cell(&mut self, column: &str, text: &str) {
        match self.find(column) {
            Ok(at) => self.0[at].1 = text.into(),
            Err(at) => self.0.insert(at, (column.into(), text.into())),
        }
    }

    /// The number in the column with this name.
    pub fn number(&self, column: &str) -> Option<f64> {
        CellValue::parse(self.text(column))
    }

    /// Whether the column with this name holds `true`.
    pub fn is(&self, column: &str) -> bool {
        CellValue::parse(self.text(column)) == Some(true)
    }

    /// The cell as it is written in the file.
    pub fn cell<T>(&self, column: Column<T>) -> &str {
        self.text(column.name)
    }

    /// A count, for arithmetic with other numbers.
    pub fn float(&self, column: Column<u64>) -> Option<f64> {
        self.number(column.name)
    }

    pub(crate) fn repeat(&self) -> u32 {
        self.float(crate::column::REPEAT).unwrap_or(0.0) as u32
    }

    /// Whether `column` holds `true`.
    pub fn is_true(&self, column: Column<bool>) -> bool {
        self.get(column) == Some(true)
    }

    pub(crate) fn column_names(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.0.iter().map(|(name, _)| name.as_str())).into_iter()
    }

    /// `None`, or a number that is not finite, leaves the cell as it is.
    pub fn set<T: CellValue>(&mut self, column: Column<T>, value: impl Into<Option<T>>) {
        self.set_by_name(column.name, value.into());
    }

    /// For a column whose name is known only at run time.
    pub fn set_by_name(&mut self, name: &str, value: Option<impl CellValue>) {
        if let Some(text) = value.and_then(CellValue::format) {
            self.set_cell(name, &text);
        }
    }

    /// With all its digits, since a program's numbers can be of any size.
    pub(crate) fn set_exactly(&mut self, name: &str, value: Option<f64>) {
        self.set_by_name(
            name,
            value
                .filter(|it| it.is_finite())
                .map(|it| format!("{it:.11e}").parse().unwrap_or(it).to_string()),
        );
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, text)| self.set_cell(name, text));
    }

    pub(crate) fn set_text(&mut self, column: Column<String>, text: impl Into<String>) {
        self.set(column, text.into());
    }

    pub(crate) fn set_time(&mut self, column: Column<f64>, time: impl Into<Option<Duration>>) {
        self.set(column, time.into().map(units::millis));
    }

    pub(crate) fn set_share(&mut self, column: Column<f64>, part: u64, whole: u64) {
        // Nine decimal places keep one event in a long trial from rounding to zero.
        let share = (whole > 0).then(|| units::decimal(part as f64 / whole as f64, 9));
        self.set_by_name(column.name, share);
    }

    pub(crate) fn clear<T>(&mut self, column: Column<T>) {
        self.0.retain(|(name, _)| name != column.name);
    }
}
