//! Adds the programs' custom metrics to a trial's edges.

use std::collections::BTreeSet;
use std::io;

use paddlebench_model::{Doubt, HostId, Kind, Metric};
use paddlebench_scenario::{RunMode, Trial};

use super::{Pace, TrialAggregator};
use crate::custom::{CustomMetrics, Source};
use crate::edge::EdgeKey;
use crate::{Row, column};

impl TrialAggregator {
    /// Adds the custom metrics of a role on a host.
    pub fn add_custom(&mut self, host: HostId, role: &str, metrics: CustomMetrics) {
        self.custom.push((host, role.to_owned(), metrics));
    }

    /// Each host of a role owes what the role's `extract` names, and what any of its hosts gave.
    pub(super) fn count_custom(&mut self, summary: &mut Row, trial: &Trial) -> io::Result<()> {
        let (all, nothing) = (std::mem::take(&mut self.custom), Source::default());
        for program in trial.point.programs() {
            let sources =
                Vec::from_iter(all.iter().filter(|(_, role, _)| role == program.role_name()));
            let names =
                sources.iter().flat_map(|(.., it)| it.by_name.keys()).chain(program.extract.keys());
            for name in BTreeSet::from_iter(names) {
                let edge = self
                    .edges
                    .get(EdgeKey::of_role(Kind::Custom(name.clone()), program.role_name()));
                let (unit, scale) = trial.scenario.stored_unit(program, name);
                let default =
                    program.extract.get(name).and_then(|it| it.default).map(|it| it * scale);
                let busiest = Pace::busiest(
                    sources.iter().filter_map(|(.., it)| Some(&it.by_name.get(name)?.pace)),
                );
                edge.row.set(column::UNIT, unit.map(str::to_owned));
                for (host, _, CustomMetrics { by_name, window: [start, end], .. }) in &sources {
                    let source = by_name.get(name).unwrap_or(&nothing);
                    let values = source.values();
                    let preset = self.roles.preset([Some(*host), None]);
                    edge.with_preset(preset, |it| it.values.merge(values));
                    edge.steps.merge(&source.steps);
                    edge.add_unknown(*host, (Doubt::CallFailed, source.failed_calls));
                    edge.add_unknown(*host, (Doubt::Silent, source.silent_calls));
                    if let Some(file) = &mut self.sample_file {
                        file.add_values(name, *host, *start, &values.each)?;
                    }
                    let is_total = values.count() > source.pace.count();
                    match (default, &program.mode) {
                        (_, RunMode::Calls { .. }) => {}
                        _ if is_total
                            || trial.is_killed_for_good(*host, program.role.as_deref()) => {}
                        (Some(value), _) if values.count() == 0 => {
                            edge.with_preset(preset, |it| it.values.add(value))
                        }
                        (Some(_), _) => {}
                        (None, mode) => source
                            .pace
                            .owed(&busiest, (!mode.is_timed()).then_some(*end))
                            .or_else(|| {
                                source
                                    .pace
                                    .owed_earlier(&busiest)
                                    .filter(|_| trial.network.event_starts().is_empty())
                            })
                            .into_iter()
                            .for_each(|owed| edge.add_unknown(*host, owed)),
                    }
                }
                let column = Metric::of_custom(name)[0].column;
                summary.set_by_name(
                    column,
                    Some(summary.number(column).unwrap_or(0.0) as u64 + edge.values.count()),
                );
            }
        }
        Ok(())
    }
}
