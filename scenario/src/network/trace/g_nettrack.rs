//! G-NetTrack logs the traffic that a phone had. That is the link's capacity only while a transfer
//! fills it, and only in the transfer's direction: the other carries its acknowledgements.

use super::Way;
use crate::table::Table;
use crate::units;
use crate::yaml::Node;

/// Less, in kbit/s, may be the retries of a stalled transfer in the other direction.
const LEAST_TRANSFER: f64 = 50.0;

/// For each row, the column that shows the link's capacity then. It is `None` for an idle phone.
pub(super) fn measured_columns(table: &Table) -> Vec<Option<usize>> {
    let column = |name: &str| {
        table
            .header
            .iter()
            .position(|title| title.text().is_ok_and(|it| it.eq_ignore_ascii_case(name)))
    };
    let text = |row: &'_ [Node], at: Option<usize>| Some(row.get(at?)?.text().ok()?.to_owned());
    let (state, [down, up]) = (column("State"), [Way::Down, Way::Up].map(|way| column(title(way))));
    let rate = |row: &[Node], at| {
        // A cell that cannot be read must be chosen, so that it is refused.
        let read = |cell: String| units::quantity(&cell, "").map_or(f64::MAX, |(rate, _)| rate);
        text(row, at).filter(|cell| cell != "-").map_or(0.0, read)
    };
    let rates = |at| table.rows.iter().map(move |row| rate(row, at));
    let is_upload = rates(up).sum::<f64>() > rates(down).sum();
    let [main, other] = if is_upload { [up, down] } else { [down, up] };

    let mut current = main;
    let measured = |row: &Vec<Node>| {
        if text(row, state).is_some_and(|it| it.eq_ignore_ascii_case("I")) {
            current = main;
            return None;
        }
        // A stall belongs to the transfer before it.
        if rate(row, main) > rate(row, other) {
            current = main;
        } else if rate(row, other) > LEAST_TRANSFER.max(4.0 * rate(row, main)) {
            current = other;
        }
        current
    };
    table.rows.iter().map(measured).collect()
}

/// The title of a direction's column.
pub(super) const fn title(way: Way) -> &'static str {
    if matches!(way, Way::Up) { "UL_bitrate" } else { "DL_bitrate" }
}
