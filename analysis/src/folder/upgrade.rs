//! Brings a folder from an earlier release up to today's form, in memory. No other code knows what
//! earlier releases wrote. A figure that cannot be worked out stays absent.

use paddlebench_model::{Doubt, Kind, Metric, Series};
use paddlebench_scenario::ROLE_SEPARATOR;
use serde_json::Value;
use strum::VariantArray;

use super::Folder;
use super::Table;
use super::run_info::Manifest;
use crate::{EdgeKey, Row, Tally, column};

/// The files that the first release did not write.
const LATER_FILES: [Table; 7] = [
    Table::Hosts,
    Table::Retried,
    Table::Edges,
    Table::Access,
    Table::Replay,
    Table::Flows,
    Table::Custom,
];

pub(super) fn manifest(manifest: &mut Manifest, folder: &std::path::Path) {
    manifest.options.samples |= folder.join("samples").exists();
    manifest.options.pcap |= folder.join("pcap").exists();
    for table in LATER_FILES {
        manifest.rows.entry(table.file()).or_default();
    }
    if let Some(networks) = manifest.run.scenario.get_mut("networks") {
        switch_idle_ecn_off(networks, false);
        keep_old_defaults(networks);
    }
}

/// Percentiles were drawn for each packet, and a NAT had one timer. Today's folders name both settings.
fn keep_old_defaults(settings: &mut Value) {
    match settings {
        Value::Object(entries) => {
            if entries.get("distribution").is_some_and(|it| it.get("min").is_some()) {
                entries.entry("dwell").or_insert("0s".into());
            }
            if let Some(timeout) = entries.get("timeout").filter(|it| it.is_string()).cloned() {
                entries.entry("tcp_timeout").or_insert(timeout);
            }
            entries.values_mut().for_each(keep_old_defaults);
        }
        Value::Array(items) => items.iter_mut().for_each(keep_old_defaults),
        _ => {}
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
        // This was a reason to be invalid.
        if row.is_final() && row.cell(column::INVALID_REASON).starts_with("no samples: no ") {
            row.set(column::NOTHING_ARRIVED, true);
        }
    }
    folder.summary = summary;
}

/// A trial from before `edges.csv` has one edge for each series, between all its roles.
pub(super) fn edges(folder: &Folder, trial: &Row) -> Vec<Row> {
    let Some(point) = folder.scenario.points.iter().find(|it| it.name == trial.cell(column::POINT))
    else {
        return Vec::new();
    };
    let (roles, count) =
        (point.role_names().join(ROLE_SEPARATOR), |column| trial.get(column).unwrap_or(0));
    let edge = |kind: Kind, tally: Tally, figures: &[&str]| {
        let (mut row, to) = (
            Row::default(),
            if kind == Kind::Time(Series::Latency) { roles.clone() } else { String::new() },
        );
        EdgeKey { kind, from: roles.clone(), to, port: None, protocol: None, preset: None }
            .write(&mut row);
        tally.write(&mut row);
        figures
            .iter()
            .chain(&[column::TRIAL.name])
            .for_each(|name| row.set_by_name(name, Some(trial.text(name).to_owned())));
        row
    };
    let mut rows = vec![edge(
        Kind::Traffic,
        Tally::default(),
        &[column::UP_KBPS.name, column::DOWN_KBPS.name],
    )];
    let mut figures = vec![
        column::MAX_GAP_MS.name,
        column::FAILOVER_MS.name,
        column::FAILOVERS_UNFINISHED.name,
        column::RECOVERY_MS.name,
        column::UNRECOVERED.name,
    ];
    for &series in Series::VARIANTS {
        let (expected, missing) = (count(series.counts().expected), count(series.counts().missing));
        let refused =
            if series == Series::Response { count(column::FAILED_CONNECTIONS) } else { 0 };
        let unfinished =
            trial.get(column::UNFINISHED_SENDERS).filter(|_| series < Series::Response);
        let tally = Tally {
            done: expected.saturating_sub(missing),
            failed: missing.saturating_add(refused),
            errors: 0,
            unknown: if unfinished.is_some() { expected } else { 0 },
        };
        if expected > 0 {
            let mut row = edge(Kind::Time(series), tally, &std::mem::take(&mut figures));
            row.set_text(column::UNKNOWN_REASON, <&str>::from(Doubt::StoppedEarly));
            row.set(column::UNKNOWN_HOST, unfinished);
            rows.push(row);
        }
    }
    for name in &folder.custom_metrics {
        let [count, mean, min, max, ..] = Metric::of_custom(name).map(|it| trial.number(it.column));
        let Some(count) = count else { continue };
        let mut row =
            edge(Kind::Custom(name.clone()), Tally { done: count as u64, ..Tally::default() }, &[]);
        [(column::MEAN, mean), (column::MIN, min), (column::MAX, max)]
            .into_iter()
            .for_each(|(column, value)| row.set(column, value));
        let own = point.programs().iter().find_map(|it| it.extract.get(name)?.unit.as_deref());
        row.set(column::UNIT, own.or(folder.scenario.custom_unit(name)).map(str::to_owned));
        rows.push(row);
    }
    rows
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
            (series.counts(), histograms.series(series).map_or(0, |it| it.count()));
        if seen > 0 && row.get(columns.missing).is_none() {
            let due =
                if series == Series::RoundTrip && protocol.echoes { to_others } else { inputs };
            row.set(columns.expected, due);
            row.set(columns.missing, due.saturating_sub(seen));
        }
    }
    Some(())
}
