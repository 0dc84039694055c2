//! `metrics.csv`: the summary with one row for each value, which is the form that plotting tools want.

use std::collections::{BTreeMap, BTreeSet};

use paddlebench_model::Metric;

use super::{Folder, columns, csv_file};
use crate::{Row, column};

/// Stands in a swept column that does not apply to a trial. pandas and R read it as missing.
const NOT_APPLICABLE: &str = "NA";

impl Folder {
    pub(super) fn long_form(&self) -> Vec<u8> {
        let swept = self.swept_columns();
        let [first, last] = columns::LONG_FORM.map(columns::names);
        let header = [&first[..], &swept, &last].concat();
        let mut bytes = csv_file::whole(&header, &[]);
        for trial in self.finished() {
            let mut key = Row::default();
            for name in first.iter().chain(&swept) {
                let text = Some(trial.text(name)).filter(|text| !text.is_empty());
                key.set_by_name(name, Some(text.unwrap_or(NOT_APPLICABLE).to_owned()));
            }
            let mut rows = Vec::new();
            for metric in columns::all_metrics(&self.custom_metrics)
                .filter(|it| !trial.text(it.column).is_empty())
            {
                let mut row = key.clone();
                row.set_text(column::METRIC, metric.column);
                row.set_by_name(column::VALUE.name, Some(trial.text(metric.column).to_owned()));
                row.set_text(column::UNIT, self.unit_of(metric));
                rows.push(row);
            }
            bytes.extend(csv_file::encode(&header, &rows));
        }
        bytes
    }

    /// Those of the swept keys, and of each option that differs within a workload.
    fn swept_columns(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.scenario.swept_keys().iter().map(|key| key.column()));
        for option in columns::option_columns() {
            let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
            for row in &self.summary {
                values.entry(row.cell(column::WORKLOAD)).or_default().insert(row.text(&option));
            }
            names
                .extend(values.values().any(|of_workload| of_workload.len() > 1).then_some(option));
        }
        names
    }

    fn unit_of(&self, metric: &Metric) -> &str {
        self.scenario.unit_of(metric).unwrap_or(metric.unit.into())
    }
}
