//! Brings a folder from an earlier release up to today's form, in memory. No other code knows what
//! earlier releases wrote. A figure that cannot be worked out stays absent.

use paddlebench_model::Series;
use serde_json::Value;

use super::Folder;
use super::run_info::Manifest;
use crate::{InvalidKind, Row, column, shortfall};

/// The files that the first release did not write.
const LATER_FILES: [&str; 4] = [super::ACCESS, super::REPLAY, super::FLOWS, super::CUSTOM];

pub(super) fn manifest(manifest: &mut Manifest) {
    for file in LATER_FILES {
        manifest.rows.entry(file.to_owned()).or_default();
    }
    if let Some(networks) = manifest.run.scenario.get_mut("networks") {
        switch_idle_ecn_off(networks, false);
    }
}

/// `ecn: true` under `aqm: none` had no effect, and is now refused.
fn switch_idle_ecn_off(settings: &mut Value, inherits_no_aqm: bool) {
    match settings {
        Value::Object(entries) => {
            let own = entries.get("aqm").and_then(Value::as_str).map(|aqm| aqm == "none");
            let has_no_aqm = own.unwrap_or(inherits_no_aqm);
            if own == Some(true)
                || (has_no_aqm && entries.get("ecn").is_some_and(Value::is_boolean))
            {
                entries.insert("ecn".to_owned(), false.into());
            }
            entries.values_mut().for_each(|it| switch_idle_ecn_off(it, has_no_aqm));
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|it| switch_idle_ecn_off(it, inherits_no_aqm))
        }
        _ => {}
    }
}

pub(super) fn folder(folder: &mut Folder) {
    let mut summary = std::mem::take(&mut folder.summary);
    for row in &mut summary {
        if row.get(column::NETWORK_POINT).is_none() {
            row.set(column::NETWORK_POINT, row.get(column::NETWORK));
            add_missing_returns(folder, row);
        }
        // Reasons were stored only as text, and only this kind decides anything.
        if row.is_final() && row.cell(column::INVALID_REASON).starts_with("no samples: no ") {
            let trial = row.cell(column::TRIAL).to_owned();
            folder.invalid.entry(trial).or_insert(vec![InvalidKind::NothingArrived]);
        }
    }
    folder.summary = summary;
}

/// Only what other players missed was counted. For a built-in protocol, how many own deliveries and
/// round trips were due follows from the number of inputs.
fn add_missing_returns(folder: &Folder, row: &mut Row) -> Option<()> {
    let point = folder.scenario.points.iter().find(|it| it.name == row.cell(column::POINT))?;
    let (protocol, to_others) =
        (point.kind.protocol()?, row.get(column::EXPECTED).filter(|_| row.is_final())?);
    let inputs = to_others / (point.options.count("players") as u64 - 1).max(1);
    let histograms = folder.histograms(&[row]);
    for series in [Series::Own, Series::RoundTrip] {
        let (columns, seen) =
            (shortfall::columns(series), histograms.series(series).map_or(0, |it| it.count()));
        if seen > 0 && row.get(columns.missing).is_none() {
            let due =
                if series == Series::RoundTrip && protocol.echoes { to_others } else { inputs };
            row.set(columns.expected, due);
            row.set(columns.missing, due.saturating_sub(seen));
        }
    }
    Some(())
}
