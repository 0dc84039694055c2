use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeBounds;

/// Read with the csv crate alone, as a user's script would.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row(BTreeMap<String, String>);

impl Row {
    /// Each column's name, with its cell.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(column, cell)| (&column[..], &cell[..]))
    }
    #[track_caller]
    pub(crate) fn text(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no column {column} in {self:?}"))
    }

    #[track_caller]
    pub(crate) fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap_or_else(|_| panic!("{column} is no number in {self:?}"))
    }

    #[track_caller]
    pub(crate) fn has(&self, column: &str, range: impl RangeBounds<f64> + Debug) -> &Self {
        let found = self.number(column);
        assert!(range.contains(&found), "{column} is {found}, not in {range:?}: {self:?}");
        self
    }

    /// For a link of this delay on a busy machine, which moves the median but not the least latency.
    #[track_caller]
    pub(crate) fn has_delay_ms(&self, ms: f64) -> &Self {
        self.has("latency_min_ms", ms - 1.0..ms + 1.0).has("latency_p50_ms", ..ms + 9.0)
    }

    #[track_caller]
    pub(crate) fn assert_contains(&self, column: &str, part: &str) -> &Self {
        assert!(self.text(column).contains(part), "{column} lacks {part:?}: {self:?}");
        self
    }
}

pub(super) fn parse(text: &str) -> Vec<Row> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(|row| Row(row.unwrap())).collect()
}
