//! The reports of `mtr --csv` and `mtr --json`. Only the last hop counts: the routers before it may
//! answer few probes or none, however good the path is.

use std::net::IpAddr;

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
    let text = |row: &[Node], name: &str| -> Option<String> {
        let column = table.header.iter().position(|title| title.text() == Ok(name))?;
        Some(row.get(column)?.text().ok()?.to_owned())
    };
    let number = |row: &[Node], name: &str| text(row, name)?.replace(',', ".").parse::<f64>().ok();
    if let Some(two) =
        table.rows.windows(2).find(|two| number(&two[1], "Hop") < number(&two[0], "Hop"))
    {
        let problem = two[1][0].error("a second report of `mtr` starts here", "keep one in a file");
        return Err(InputError::new(source, vec![problem]));
    }
    let last = table.rows.last().map_or(&[][..], Vec::as_slice);
    last_hop(text(last, "Host").as_deref().zip(text(last, "Ip").as_deref()), |name| {
        number(last, name)
    })
    .map_err(|diagnostic| {
        InputError::at_line(source, last.first().map_or(0, |cell| cell.place.line), diagnostic)
    })
}

pub(super) fn read_json(settings: &Value, hops: &[Value]) -> Result<Measurement, Diagnostic> {
    let ends = settings["dst"].as_str().zip(hops.last().and_then(|hop| hop["host"].as_str()));
    last_hop(ends, |name| hops.last()?[name].as_f64())
}

/// Refuses a last hop that is not the target. A name cannot be compared with an address or with another
/// name, so for those it returns a note.
fn check_is_target(target: &str, hop: &str) -> Result<Option<String>, Diagnostic> {
    // With `-b`, a hop is `name (address)`.
    let words = || hop.split([' ', '(', ')']).map(|word| word.trim_end_matches('.'));
    let address = words().find_map(|word| word.parse::<IpAddr>().ok());
    match target.parse::<IpAddr>().ok().zip(address) {
        Some((wanted, found)) if wanted == found => Ok(None),
        Some(_) => Err(Diagnostic::new(
            format!("the report ends at {hop}, short of its target {target}"),
            "measure a host that answers, or raise `--max-ttl`; a router on the way does not stand for it",
        )),
        None if words().any(|word| word.eq_ignore_ascii_case(target.trim_end_matches('.'))) => {
            Ok(None)
        }
        None => Ok(Some(format!(
            "The last hop, {hop}, is taken to be {target}. The report does not show whether it is; one of `mtr -n ADDRESS` would."
        ))),
    }
}

/// `ends` are the report's target and its last hop.
fn last_hop(
    ends: Option<(&str, &str)>,
    number: impl Fn(&str) -> Option<f64>,
) -> Result<Measurement, Diagnostic> {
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
        notes: Vec::from_iter(ends.map_or(Ok(None), |(target, hop)| check_is_target(target, hop))?),
    })
}
