//! The header of each CSV file. Columns may be added; none may be removed or change its meaning.

use std::collections::BTreeSet;

use paddlebench_model::{METRICS, Metric};
use paddlebench_netcode::{OptionKind, OptionSpec, Value};
use paddlebench_scenario::{Network, Point, Scenario, Selector, SweepKey, WorkloadKind, units};

use crate::Row;
use crate::column::*;

macro_rules! list {
    ($($column:ident)*) => { &[$($column.untyped()),*] };
}

const POINT_KEY: &[Column] = list![POINT WORKLOAD NETWORK PROTOCOL TRANSPORT PLAYERS];
const SUMMARY_STATUS: &[Column] = list![REPEAT ATTEMPT BACKEND SHAPER VALID INVALID_REASON];
const SUMMARY_DETAILS: &[Column] = list![HUB BOUND_HELD PROGRAM_FAILED TOO_LARGE PRIORITY];
const SUMMARY_SENDERS: &[Column] = list![UNFINISHED_SENDERS UNCONFIRMED_SENDERS PACKET_NOTE NETWORK_POINT WORST_EDGE NOTHING_ARRIVED];
const REPEAT_COUNTS: &[Column] = list![REPEATS VALID_REPEATS];

/// The metrics that get confidence intervals in `comparison.csv`.
pub(crate) const WITH_INTERVALS: [Column<f64>; 5] =
    [LATENCY_MEAN_MS, LATENCY_P50_MS, LATENCY_P90_MS, LATENCY_P99_MS, ORDER_ERROR];

pub(crate) const PAIRS: &[Column] = list![
    TRIAL FROM TO NETWORK ATTEMPT EXPECTED DELIVERED UNDELIVERED LATENCY_MIN_MS LATENCY_MEAN_MS
    LATENCY_P50_MS LATENCY_P90_MS LATENCY_P99_MS LATENCY_P999_MS LATENCY_MAX_MS REORDERED
    IPDV_MEAN_MS PDV_P99_MS UNDELIVERED_BURST
];
pub(crate) const LINKS: &[Column] = list![
    TRIAL NETWORK FROM TO DELAY_MS PATH_DELAY_MS MEASURED_DELAY_MS LOSS MEASURED_LOSS OK ATTEMPT
    JITTER_MS BANDWIDTH_KBPS EXPECTED_DELAY_MS TOLERANCE_MS PACKETS PACKETS_LOST QUEUE_DROPS
    LOSS_BURST DUPLICATE CHANGES FROM_NODE TO_NODE CORRUPTED TOO_BIG ECN_MARKS
];
pub(crate) const ACCESS: &[Column] = list![
    TRIAL NETWORK HOST WAY ATTEMPT DELAY_MS JITTER_MS LOSS LOSS_BURST DUPLICATE BANDWIDTH_KBPS
    MEASURED_LOSS PACKETS PACKETS_LOST QUEUE_DROPS OK CORRUPTED ECN_MARKS FILTERED
];
pub(crate) const HOSTS: &[Column] =
    list![TRIAL NETWORK HOST ATTEMPT STEAL_SHARE ALLOWANCE_EXCEEDED];
pub(crate) const TIMELINE: &[Column] = list![
    TRIAL SECOND NETWORK ATTEMPT EXPECTED DELIVERED UNDELIVERED LATENCY_MIN_MS LATENCY_MEAN_MS
    LATENCY_P50_MS LATENCY_P90_MS LATENCY_P99_MS LATENCY_P999_MS LATENCY_MAX_MS ORDER_ERROR
    DISCARDED REORDERED ENTROPY_MEAN ENTROPY_MAX ARRIVED EVENT RESPONSE_EXPECTED RESPONSE_UNANSWERED
    RESPONSE_P50_MS RESPONSE_P99_MS RESPONSE_MAX_MS CALL_COUNT CALL_ERRORS CALL_P50_MS CALL_P99_MS
    CALL_MAX_MS FAILOVER_MS
];
pub(crate) const FLOWS: &[Column] = list![
    TRIAL NETWORK FROM TO PROTOCOL SERVER_PORT ATTEMPT PACKETS BYTES DROPS RETRANSMISSIONS
    CONNECTIONS FAILED_CONNECTIONS CONNECT_P50_MS CONNECT_MAX_MS LONGEST_SILENCE_MS DURATION_MS
    PACKETS_PER_S KBPS WINDOW_PACKETS_PER_S WINDOW_KBPS
    ARRIVED_PACKETS_PER_S ARRIVED_KBPS
];
pub(crate) const CUSTOM: &[Column] = list![TRIAL NAME SAMPLES ROLE PRESET];
pub(crate) const EDGES: &[Column] = list![
    TRIAL NETWORK EDGE SERIES FROM TO PORT DONE FAILED ERRORS UNKNOWN UNKNOWN_REASON UNKNOWN_HOST
    RATE_PER_S UNIT MIN MEAN P50 P90 P95 P99 P999 MAX MAX_GAP_MS FAILOVER_MS FAILOVERS_UNFINISHED
    RECOVERY_MS UNRECOVERED UP_KBPS DOWN_KBPS PROTOCOL CPU_CORES CPU_WAIT_CORES MEMORY_MAX_MB
    MEMORY_BOUND_MB PRESET STAGE_END_MS SLOWEST_MEAN_MS UNANSWERED_BY
];
/// The swept columns stand between the two parts.
pub(crate) const LONG_FORM: [&[Column]; 2] =
    [list![TRIAL POINT WORKLOAD NETWORK REPEAT VALID], list![METRIC VALUE UNIT]];
pub(crate) const RAW_SAMPLES: &[Column] =
    list![FROM TO ID DUE_NS DELIVERED_NS ORDER SEQUENCE IS_REORDERED KIND OUTCOME VALUE];
pub(crate) const STEPS: &[Column] = list![TIME_MS TRACK SUBJECT FROM TO VALUE MAX TEXT];
pub(crate) const REPLAY: &[Column] =
    list![TRIAL FRAME BALL_X BALL_Y PADDLE_1 PADDLE_2 PADDLE_3 PADDLE_4];
/// The columns of `tune.csv`.
pub const TUNE: &[Column] =
    list![TRIAL QUEUE FLUSH FLUSH_TIMEOUT_MS ORDER_ERROR REORDERED LATENCY_P99_MS];

/// Each player's paddle in `replay.csv`.
pub const PADDLES: [Column<f64>; 4] = [PADDLE_1, PADDLE_2, PADDLE_3, PADDLE_4];

/// A CSV file's header.
pub fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.to_owned()).collect()
}

/// `custom` holds the names of the metrics that programs have reported, and `swept` the columns of swept
/// values.
pub(super) fn summary(custom: &BTreeSet<String>, swept: &BTreeSet<String>) -> Vec<String> {
    [
        names(list![TRIAL]),
        names(POINT_KEY),
        names(SUMMARY_STATUS),
        options(),
        swept.iter().cloned().collect(),
        names(SUMMARY_DETAILS),
        metrics(custom, ""),
        names(SUMMARY_SENDERS),
    ]
    .concat()
}

pub(crate) fn comparison(custom: &BTreeSet<String>, swept: &BTreeSet<String>) -> Vec<String> {
    let mut header = [
        names(POINT_KEY),
        names(REPEAT_COUNTS),
        options(),
        swept.iter().cloned().collect(),
        metrics(custom, ""),
        metrics(custom, "_change"),
    ]
    .concat();
    for Column { name, .. } in WITH_INTERVALS {
        header.extend([format!("{name}_ci95"), format!("{name}_change_ci95")]);
    }
    header.extend(names(list![NETWORK_POINT WORST_EDGE]));
    header
}

/// Sets the columns that say which point and network a row belongs to. `swept` are the scenario's swept
/// keys.
pub(crate) fn describe(
    row: &mut Row,
    (network, point): (&Network, &Point),
    scenario: &Scenario,
    swept: &[SweepKey],
) {
    let hosts = &scenario.hosts;
    row.set_text(NETWORK, &network.name);
    row.set_text(NETWORK_POINT, network.label());
    for key in swept {
        let text = Selector::value(key.name(), network, point, scenario);
        match text.as_deref().filter(|_| !key.is_of_program()).and_then(|text| key.parse(text).ok())
        {
            Some(number) => row.set_by_name(&key.column(), Some(units::decimal(number, 9))),
            None => row.set_by_name(&key.column(), text),
        }
    }
    row.set_text(POINT, &point.name);
    row.set_text(WORKLOAD, &point.workload);
    row.set_text(PROTOCOL, point.kind.name());
    for spec in point.kind.options() {
        let name = option_column(spec);
        match point.options.get(spec.key) {
            Some(Value::Time(time)) => row.set_by_name(&name, Some(units::millis(*time))),
            Some(Value::Word(rule)) if matches!(spec.kind, OptionKind::TimeOr(_)) => {
                row.set_by_name(&rule_column(spec), Some(rule.clone()))
            }
            Some(Value::Rate(rate)) => row.set_by_name(&name, Some(rate.hertz())),
            _ => row.set_by_name(&name, point.option(spec.key, hosts)),
        }
    }
}

/// The names of the custom metrics that these rows have columns for.
pub(crate) fn custom_metrics_in<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeSet<String> {
    let names = rows.into_iter().flat_map(Row::column_names);
    names.filter_map(Metric::custom_name).map(str::to_owned).collect()
}

/// The columns of swept values that these rows have, other than those of options.
pub(crate) fn swept_in<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeSet<String> {
    let names = BTreeSet::from_iter(
        rows.into_iter().flat_map(Row::column_names).filter(|it| SweepKey::is_column(it)),
    );
    &names.into_iter().map(str::to_owned).collect() - &BTreeSet::from_iter(options())
}

/// The columns of every protocol's options.
pub(super) fn option_columns() -> Vec<String> {
    [names(list![TRANSPORT PLAYERS]), options()].concat()
}

pub(crate) fn all_metrics(custom: &BTreeSet<String>) -> impl Iterator<Item = &'static Metric> {
    METRICS.iter().chain(custom.iter().flat_map(|name| Metric::of_custom(name)))
}

/// Whether an option with this key would write to a column that already has another meaning.
pub fn is_column_taken(spec: &OptionSpec) -> bool {
    let name = option_column(spec);
    let fixed =
        [list![TRIAL], POINT_KEY, SUMMARY_STATUS, SUMMARY_DETAILS, SUMMARY_SENDERS, REPEAT_COUNTS]
            .concat();
    fixed.iter().any(|column| column.name == name)
        || METRICS.iter().any(|metric| {
            name.starts_with(metric.column)
                && ["", "_change", "_ci95", "_change_ci95"].contains(&&name[metric.column.len()..])
        })
        || Metric::custom_name(&name).is_some()
}

fn option_column(spec: &OptionSpec) -> String {
    let unit = match spec.kind {
        OptionKind::Time | OptionKind::TimeOr(_) => "_ms",
        OptionKind::Rate => "_hz",
        _ => "",
    };
    format!("{}{unit}", spec.key)
}

fn rule_column(spec: &OptionSpec) -> String {
    format!("{}_rule", spec.key)
}

/// The columns of every protocol's options, except those that are part of `POINT_KEY`.
fn options() -> Vec<String> {
    let mut columns = names(POINT_KEY);
    for spec in WorkloadKind::all().into_iter().flat_map(WorkloadKind::options) {
        let rule = matches!(spec.kind, OptionKind::TimeOr(_)).then(|| rule_column(spec));
        for name in [option_column(spec)].into_iter().chain(rule) {
            if !columns.contains(&name) {
                columns.push(name);
            }
        }
    }
    columns.split_off(POINT_KEY.len())
}

fn metrics(custom: &BTreeSet<String>, suffix: &str) -> Vec<String> {
    all_metrics(custom).map(|metric| format!("{}{suffix}", metric.column)).collect()
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use paddlebench_model::{METRIC_COLUMNS, Merge, Unit};

    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/columns.md");
    const MARKER: &str = "<!-- The tables below are generated; see CONTRIBUTING.md. -->\n";

    fn unit(column: &Column) -> &'static str {
        column.unit.filter(|unit| *unit != Unit::Number).map_or("", Unit::name)
    }

    fn merge(column: &Column) -> String {
        match column.merge.unwrap() {
            Merge::WeightedBy(weight) => format!("mean, weighted by `{weight}`"),
            Merge::Histogram(..) | Merge::WorstPlayer(_) => "histograms".to_owned(),
            simple => format!("{simple:?}").to_lowercase(),
        }
    }

    fn tables() -> String {
        let mut page =
            "\n## Metrics\n\n| Column | Unit | Merged by | Meaning |\n|---|---|---|---|\n"
                .to_owned();
        for column @ Column { name, meaning, .. } in METRIC_COLUMNS {
            writeln!(page, "| `{name}` | {} | {} | {meaning} |", unit(column), merge(column))
                .unwrap();
        }
        let summary =
            [list![TRIAL], POINT_KEY, SUMMARY_STATUS, SUMMARY_DETAILS, SUMMARY_SENDERS].concat();
        let comparison = [POINT_KEY, REPEAT_COUNTS].concat();
        let files = [
            ("summary", &summary[..]),
            ("comparison", &comparison),
            ("metrics", &LONG_FORM.concat()),
            ("samples/trial-N", RAW_SAMPLES),
            ("edges", EDGES),
            ("pairs", PAIRS),
            ("links", LINKS),
            ("access", ACCESS),
            ("hosts", HOSTS),
            ("timeline", TIMELINE),
            ("timelines/trial-N", STEPS),
            ("flows", FLOWS),
            ("custom", CUSTOM),
            ("replay", REPLAY),
            ("tune", TUNE),
        ];
        let mut described = names(METRIC_COLUMNS);
        for (file, columns) in files {
            let packed = if file.contains('/') { ".gz" } else { "" };
            write!(
                page,
                "\n## `{file}.csv{packed}`\n\n| Column | Unit | Meaning |\n|---|---|---|\n"
            )
            .unwrap();
            let mut earlier = Vec::new();
            for column @ Column { name, meaning, .. } in columns {
                if described.iter().any(|known| known == name) {
                    earlier.push(format!("`{name}`"));
                } else {
                    described.push(name.to_string());
                    writeln!(page, "| `{name}` | {} | {meaning} |", unit(column)).unwrap();
                }
            }
            if !earlier.is_empty() {
                writeln!(page, "| {} | | As above. |", earlier.join(", ")).unwrap();
            }
        }
        page
    }

    #[test]
    fn the_manual_lists_the_columns_as_they_are_declared() {
        let page = std::fs::read_to_string(PAGE).unwrap();
        let expected = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, tables());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, expected).unwrap();
        } else {
            assert!(
                page == expected,
                "docs/reference/columns.md is out of date; run this test with UPDATE_DOCS=1"
            );
        }
    }
}
