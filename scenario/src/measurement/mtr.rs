//! The reports of `mtr --csv` and `mtr --json`. Only the last hop counts: the routers before it may
//! answer few probes or none, however good the path is.

use paddlebench_model::Observation;
use serde_json::Value;

use super::{MAX_PINGS, Measurement, Statistics};
use crate::table::Table;
use crate::yaml::Node;
use crate::{Diagnostic, InputError, Source};

pub(super) fn is_csv(source: &Source) -> bool {
    source.text.lines().take(30).any(|line| line.contains("Mtr_Version"))
}

pub(super) fn read_csv(source: &Source) -> Result<Measurement, InputError> {
    let is_header = |row: &[String], _: &[Vec<String>]| row.iter().any(|cell| cell == "Hop");
    let table = Table::read(source, is_header, "Mtr_Version,Start_Time,Status,Host,Hop")?;
    let number = |row: &[Node], name: &str| -> Option<f64> {
        let column = table.header.iter().position(|title| title.text() == Ok(name))?;
        row.get(column)?.text().ok()?.replace(',', ".").parse().ok()
    };
    if let Some(two) =
        table.rows.windows(2).find(|two| number(&two[1], "Hop") < number(&two[0], "Hop"))
    {
        let problem = two[1][0].error("a second report of `mtr` starts here", "keep one in a file");
        return Err(InputError::new(source, vec![problem]));
    }
    let last = table.rows.last().map_or(&[][..], Vec::as_slice);
    last_hop(|name| number(last, name)).map_err(|diagnostic| {
        InputError::at_line(source, last.first().map_or(0, |cell| cell.place.line), diagnostic)
    })
}

pub(super) fn read_json(hops: &[Value]) -> Result<Measurement, Diagnostic> {
    last_hop(|name| hops.last()?[name].as_f64())
}

fn last_hop(number: impl Fn(&str) -> Option<f64>) -> Result<Measurement, Diagnostic> {
    let require = |name: &str| {
        let help = "save the whole report, with mtr's default columns";
        number(name).ok_or_else(|| Diagnostic::new(format!("the last hop has no `{name}`"), help))
    };
    let (sent, loss) = (require("Snt")?.clamp(0.0, MAX_PINGS as f64), require("Loss%")?);
    let received = (sent * (1.0 - loss.max(0.0) / 100.0)).round() as u32;
    let statistics =
        Statistics::new([require("Best")?, require("Avg")?, require("Wrst")?], number("StDev"));
    if received == 0 || statistics.is_none() {
        let help = "measure a host that answers; a router on the way does not stand for it";
        return Err(Diagnostic::new("the last hop has no reply with a time", help));
    }
    Ok(Measurement {
        format: "the last hop of a report of `mtr`",
        round_trips: Observation::default(),
        totals: Some([sent as u32, received]),
        statistics,
        directions: None,
        send_times: None,
        notes: Vec::new(),
    })
}
