//! Each role's CPU time and memory, from its hosts' samples.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use paddlebench_control::{Owner, Step, UsageSample};
use paddlebench_model::{HostId, Kind};
use paddlebench_netcode::Time;
use paddlebench_scenario::{Point, RunMode, Trial};

use super::{TrialAggregator, TrialContext};
use crate::timeline::Line;
use crate::{EdgeKey, Row, Track, column};

/// A role's waiting is known only if the threads that lived to be read used this share of its CPU time.
const SEEN_SHARE: f64 = 0.8;
/// Less CPU time than this, in cores, is too little to matter to that rule or to whose it is.
const NEGLIGIBLE_CORES: f64 = 0.01;

/// The samples of each role on one host. Their times count from the start of the window.
pub(super) type HostUsage = BTreeMap<String, Vec<UsageSample>>;

/// One role's use over the window, on all its hosts. Times are in seconds, and sizes in MB.
#[derive(Default)]
pub(super) struct RoleUsage {
    pub(super) cpu: f64,
    seen_cpu: f64,
    pub(super) wait: f64,
    /// By host, each sample's part in the window.
    pub(super) samples: Vec<Vec<super::crowds::CpuSample>>,
    unseen_memory: f64,
    /// Of its CPU, its waiting and its memory.
    lines: [Line; 3],
    /// Whether any of its hosts was not measured.
    is_incomplete: bool,
}

impl TrialAggregator {
    /// Says which role a group of processes on a host is.
    pub fn name_group(&mut self, host: HostId, group: u32, role: &str) {
        self.groups.insert((host, group), role.to_owned());
    }

    /// Adds what processes have used. In an agent that serves several hosts, one reports for all.
    pub fn add_usage(&mut self, reporter: HostId, samples: &[UsageSample]) -> io::Result<()> {
        let mut homes = BTreeMap::from_iter(self.groups.keys().map(|&(host, group)| (group, host)));
        homes.retain(|group, _| !self.groups.contains_key(&(reporter, *group)));
        let mut by_host: BTreeMap<HostId, Vec<UsageSample>> = BTreeMap::new();
        for sample in samples {
            let host = match sample.owner {
                Owner::AnyHost => {
                    self.unplaced_usage.cpu += sample.usage.cpu;
                    self.unplaced_usage.memory =
                        self.unplaced_usage.memory.max(sample.usage.memory);
                    continue;
                }
                Owner::Group(group) => homes.get(&group).copied().unwrap_or(reporter),
                _ => reporter,
            };
            by_host.entry(host).or_default().push(sample.clone());
        }
        by_host.into_iter().try_for_each(|(host, samples)| self.usage.add(host, &samples))
    }

    /// Adds each role's resources to the edges, the summary and the timeline, and its silences to the last.
    pub(super) fn count_usage(
        &mut self,
        summary: &mut Row,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<()> {
        let mut roles: BTreeMap<String, RoleUsage> = BTreeMap::new();
        for host in Vec::from_iter(self.usage.hosts()) {
            let usage = self.usage_of(host, trial, context)?;
            for (role, samples) in &usage {
                let runs_until_exit =
                    self.roles.of_host(host).any(|it| *it == (role.clone(), RunMode::UntilExit));
                roles.entry(role.clone()).or_default().add(host, samples, trial, runs_until_exit);
            }
            self.add_silences(host, &usage, trial, context)?;
            for (role, _) in self.roles.of_host(host).filter(|(role, _)| !usage.contains_key(role))
            {
                roles.entry(role.clone()).or_default().is_incomplete = true;
            }
        }
        self.other_faults.extend(super::crowds::shortage_of_cpu(
            &roles,
            trial,
            !self.has_shared_network,
        ));
        if is_notable(self.unplaced_usage.cpu.as_secs_f64(), self.unplaced_usage.memory, trial) {
            roles.values_mut().for_each(|usage| usage.is_incomplete = true);
        }
        let columns = [column::CPU_CORES, column::CPU_WAIT_CORES, column::MEMORY_MAX_MB];
        // For each column, the highest figure that is known, and the most that any other can be.
        let mut highest = [(None::<f64>, 0f64); 3];
        for (role, usage) in roles {
            let row = &mut self.edges.get(EdgeKey::of_role(Kind::Resources, &role)).row;
            let figures = usage.figures(trial.scenario.duration.as_secs_f64());
            row.set(column::MEMORY_BOUND_MB, figures[2].err());
            for ((column, figure), (known, bound)) in
                columns.into_iter().zip(figures).zip(&mut highest)
            {
                row.set(column, figure.ok());
                match figure {
                    Ok(value) => *known = Some(known.unwrap_or(value).max(value)),
                    Err(most) => *bound = bound.max(most),
                }
            }
            for (track, line) in
                [Track::Cpu, Track::CpuWait, Track::Memory].into_iter().zip(usage.lines)
            {
                *self.timeline.line(track, &role) = line;
            }
        }
        for (column, (known, bound)) in columns.into_iter().zip(highest) {
            summary.set(column, known.filter(|known| *known >= bound));
        }
        Ok(())
    }

    /// It is empty if the host has processes that could be of any of its roles.
    fn usage_of(
        &self,
        host: HostId,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<HostUsage> {
        let Some(clock) = context.clocks.get(&host) else { return Ok(HostUsage::new()) };
        let is_server = context.layout.hub == Some(host) && context.layout.seat(host).is_none();
        let (mut usage, mut unowned) = (HostUsage::new(), Vec::new());
        for batch in self.usage.read(host)? {
            for mut sample in batch? {
                sample.span = clock.offset(sample.span.start)..clock.offset(sample.span.end);
                let role = match sample.owner {
                    Owner::Agent if is_server => Some(Point::SERVER),
                    Owner::Agent | Owner::SharedAgent => Some(Point::PLAYER),
                    Owner::Group(group) => self.groups.get(&(host, group)).map(String::as_str),
                    Owner::Unknown | Owner::AnyHost => None,
                };
                role.map_or(&mut unowned, |role| usage.entry(role.to_owned()).or_default())
                    .push(sample);
            }
        }
        let unowned_cpu: f64 = unowned.iter().map(|it| it.usage.cpu.as_secs_f64()).sum();
        if let (1, Some(samples)) = (self.roles.of_host(host).count(), usage.values_mut().next()) {
            samples.extend(unowned);
        } else if is_notable(unowned_cpu, unowned.iter().map(|it| it.usage.memory).sum(), trial) {
            usage.clear();
        }
        Ok(usage)
    }
}

impl RoleUsage {
    /// All that a program uses until it exits is of the window, even if it is read a moment after.
    fn add(&mut self, host: HostId, samples: &[UsageSample], trial: &Trial, runs_until_exit: bool) {
        let end = Time(0) + trial.scenario.duration;
        let mut steps: BTreeMap<Step, [f64; 3]> = BTreeMap::new();
        for UsageSample { span, usage, .. } in samples {
            let span = if runs_until_exit {
                Time(span.start.0.clamp(0, end.0 - 1))..Time(span.end.0.clamp(1, end.0))
            } else {
                span.clone()
            };
            let length = span.end.since(span.start).as_secs_f64();
            for step in Step::at(span.start.since(Time(0))).0..=Step::at(span.end.since(Time(0))).0
            {
                let start = Time(0) + Step::LENGTH * step;
                let whole = start..end.min(start + Step::LENGTH);
                let (common, step_length) =
                    (overlap(&span, &whole), whole.end.since(start).as_secs_f64());
                if common <= 0.0 {
                    continue;
                }
                let [cpu, seen_cpu, wait] = [usage.cpu, usage.seen_cpu, usage.wait]
                    .map(|it| it.as_secs_f64() * common / length);
                (self.cpu, self.seen_cpu, self.wait) =
                    (self.cpu + cpu, self.seen_cpu + seen_cpu, self.wait + wait);
                let [step_cpu, step_wait, memory] = steps.entry(Step(step)).or_default();
                (*step_cpu, *step_wait) =
                    (*step_cpu + cpu / step_length, *step_wait + wait / step_length);
                if 2.0 * common >= length.min(step_length) {
                    *memory = memory.max(usage.memory as f64 / 1e6);
                    self.unseen_memory = self.unseen_memory.max(usage.unseen_memory as f64 / 1e6);
                }
            }
        }
        let in_window = |UsageSample { span, usage, .. }: &UsageSample| {
            let (length, common) = (span.end.since(span.start), overlap(span, &(Time(0)..end)));
            (common > 0.0).then(|| {
                [length, usage.cpu, usage.wait].map(|it| it.div_duration_f64(length) * common)
            })
        };
        self.samples.push(samples.iter().filter_map(in_window).collect());
        for (step, values) in steps {
            self.lines
                .iter_mut()
                .zip(values)
                .for_each(|(line, value)| line.add(step, value, [Some(host), None]));
        }
    }

    /// Its cores, its waiting and its memory. One that is not known gives the most that it can be.
    fn figures(&self, seconds: f64) -> [Result<f64, f64>; 3] {
        if self.is_incomplete {
            return [Err(f64::INFINITY); 3];
        }
        let is_seen =
            self.seen_cpu >= SEEN_SHARE * self.cpu || self.cpu < NEGLIGIBLE_CORES * seconds;
        let memory = self.lines[2].highest_sum();
        [
            Ok(self.cpu / seconds),
            if is_seen { Ok(self.wait / seconds) } else { Err(f64::INFINITY) },
            if memory >= self.unseen_memory {
                Ok(memory)
            } else {
                Err(memory + self.unseen_memory)
            },
        ]
    }
}

/// Whether processes of no known role have used enough to make every role's figures unknown.
fn is_notable(cpu_seconds: f64, memory: u64, trial: &Trial) -> bool {
    cpu_seconds > NEGLIGIBLE_CORES * trial.scenario.duration.as_secs_f64() || memory > 0
}

/// In seconds.
pub(super) fn overlap(a: &Range<Time>, b: &Range<Time>) -> f64 {
    a.end.min(b.end).since(a.start.max(b.start)).as_secs_f64()
}
