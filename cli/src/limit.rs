//! Runs a search for the breaking point. The searches of all points advance together, and their trials
//! fill one results folder, from which a resumed search takes what it has already measured.

use std::collections::BTreeSet;

use paddlebench_report::describe_boundary;
use paddlebench_results::{Folder, Limit, Search, SearchRange, Tried, Writer};
use paddlebench_runner::Runner;
use paddlebench_scenario::{Diagnostic, Scenario, Selector, SweepKey, Template, Trial};

use crate::Error;
use crate::cell_trials::{self, CellName};

/// A value that this many repeats do not decide lies in the band of noise.
const MAX_REPEATS: u32 = 18;

type Setting = Vec<(SweepKey, f64)>;

pub(crate) struct LimitSearch {
    template: Template,
    /// The scenario, with every network and point that has been tried added to it.
    pub(crate) scenario: Scenario,
    subjects: Vec<Subject>,
}

/// One point on one network, apart from the varied keys.
struct Subject {
    /// Its position among the cells of the template, which is the same at every setting.
    position: usize,
    point: String,
    network: String,
    search: Search,
}

/// One subject at one setting.
struct Probe {
    subject: usize,
    setting: Setting,
    cell: CellName,
    repeats: u32,
}

impl LimitSearch {
    /// Checks the scenario at the ends of the ranges, of which there are one or two. A point is searched
    /// if `only` selects it, the keys apply to it and a budget covers it.
    pub(crate) fn new(
        template: Template,
        mut scenario: Scenario,
        only: &Selector,
        ranges: &[SearchRange],
    ) -> Result<Self, Error> {
        let corner = |ends: [usize; 2]| {
            template.with_values(&Vec::from_iter(
                ranges.iter().zip(ends).map(|(it, end)| (it.key, it.ends[end])),
            ))
        };
        let corners = [corner([0, 0])?, corner([0, 1])?, corner([1, 0])?, corner([1, 1])?];
        corners.iter().for_each(|corner| scenario.absorb(corner));

        let (mut subjects, [lowest, ..]) = (Vec::new(), &corners);
        for (position, (network, point)) in lowest.cells().enumerate() {
            let is_varied = |range: &SearchRange| {
                Selector::value(range.key.name(), network, point, lowest).is_some()
            };
            let has_budget = scenario.budgets.iter().any(|it| it.covers(network, point, &scenario));
            if only.matches(network, point, lowest) && ranges.iter().all(is_varied) && has_budget {
                let without_keys = |mut name: String| {
                    for SearchRange { key, ends, .. } in ranges {
                        name = name.replacen(
                            &format!(" {}={}", key.short_name(), key.show(ends[0])),
                            "",
                            1,
                        );
                    }
                    name
                };
                let (point, network) =
                    (without_keys(point.name.clone()), without_keys(network.label()));
                subjects.push(Subject {
                    position,
                    point,
                    network,
                    search: Search::new(ranges[0], ranges.get(1).copied()),
                });
            }
        }
        if subjects.is_empty() {
            let help = "add one that is not relative to a baseline, such as `budgets: [latency_p99 < 150ms]`";
            return Err(Diagnostic::new(
                "no budget applies to what is varied on this network",
                help,
            )
            .into());
        }
        Ok(Self { template, scenario, subjects })
    }

    /// One trial of each point and network so far, for checking what they need.
    pub(crate) fn sample_trials(&self, only: &Selector, network: &str) -> Vec<Trial<'_>> {
        let mut trials = self.scenario.trials(only);
        trials.retain(|trial| trial.repeat == 1);
        trials.sort_by_key(|trial| trial.network.name != network);
        trials
    }

    /// Searches to the end. `report` is told of each value as it is decided.
    pub(crate) async fn run(
        &mut self,
        runner: &mut Runner,
        writer: &mut Writer,
        mut report: impl FnMut(&str, &Tried),
    ) -> Result<Vec<Limit>, Error> {
        let mut folder = Folder::open(writer.path())?;
        let mut probes = Vec::new();
        while self.add_probes(&mut probes)? {
            writer.record_scenario(&self.scenario)?;
            let wanted = Vec::from_iter(probes.iter().map(|probe| (&probe.cell, probe.repeats)));
            runner
                .run(&cell_trials::missing(&self.scenario, &wanted, &folder), writer, &mut ())
                .await?;
            folder = Folder::open(writer.path())?;
            let cells = folder.cells();
            let standings =
                folder.standings(&cells, &Vec::from_iter(probes.iter().map(|it| it.cell.clone())));
            for (probe, standing) in std::mem::take(&mut probes).into_iter().zip(standings) {
                let title = format!("{} on {}", probe.cell.1, probe.cell.0);
                let uncovered = || {
                    Diagnostic::new(
                        format!("no budget applies to {title}"),
                        "take the varied key out of the budgets' `where`",
                    )
                };
                let (cell, standing) = standing.ok_or_else(uncovered)?;
                let (tried, needs_repeats) =
                    paddlebench_report::tried(probe.setting[0].1, cell, &standing);
                if needs_repeats && self.scenario.has_auto_repeats() && tried.repeats < MAX_REPEATS
                {
                    probes.push(Probe { repeats: cell.next_repeats().min(MAX_REPEATS), ..probe });
                } else {
                    report(&title, &tried);
                    self.subjects[probe.subject].search.record(tried);
                }
            }
        }
        Ok(self
            .subjects
            .iter()
            .flat_map(|it| it.search.limits(&it.point, &it.network, describe_boundary))
            .collect())
    }

    /// Adds the next settings of each subject that has none open. Returns whether there are any probes.
    fn add_probes(&mut self, probes: &mut Vec<Probe>) -> Result<bool, Error> {
        let busy = BTreeSet::from_iter(probes.iter().map(|probe| probe.subject));
        for (index, subject) in
            self.subjects.iter_mut().enumerate().filter(|it| !busy.contains(&it.0))
        {
            for setting in subject.search.next_settings() {
                let varied = self.template.with_values(&setting)?;
                let changed = || {
                    Diagnostic::new(
                        "the varied key changes which points there are",
                        "sweep less beside it",
                    )
                };
                let (network, point) = varied.cells().nth(subject.position).ok_or_else(changed)?;
                let cell = (network.label(), point.name.clone());
                self.scenario.absorb(&varied);
                probes.push(Probe {
                    subject: index,
                    setting,
                    cell,
                    repeats: self.scenario.repeats(),
                });
            }
        }
        Ok(!probes.is_empty())
    }
}
