//! What goes on a trial's timeline besides its edges and its roles' usage.

use std::fs::File;
use std::io;

use paddlebench_control::{Slice, StageSample, Step};
use paddlebench_model::{HostId, Series, StageId};
use paddlebench_scenario::{Trial, units};

use super::finish::REPLAYS_OF_A_GRID;
use super::link::stage_name;
use super::{TrialAggregator, TrialContext};
use crate::{LogLines, RunInfo, TimelineEntry, Track};

impl TrialAggregator {
    /// Adds what a host's shaper dropped and queued.
    pub fn add_stages(&mut self, host: HostId, samples: &[StageSample]) -> io::Result<()> {
        self.stages.add(host, samples)
    }

    /// Adds the lines that a role printed on a host.
    pub fn add_log(&mut self, host: HostId, role: &str, lines: LogLines) {
        self.logs.push((host, role.to_owned(), lines));
    }

    pub(super) fn add_steps(&mut self, seat: HostId, slice: &Slice) {
        let (host, role) = (self.roles.host(seat), self.roles.reporter(seat));
        let steps = || (slice.second * Step::PER_SECOND as u32..).map(Step).zip(&slice.steps);
        let line = self.timeline.line(Track::Time(Series::Latency), &format!("to {role}"));
        steps().for_each(|(step, it)| {
            line.add_times(
                step,
                it.latency,
                [it.slowest_sender.map(|seat| self.roles.host(seat)), Some(host)],
            )
        });
        let line = self.timeline.line(Track::Time(Series::Own), role);
        steps().for_each(|(step, it)| line.add_times(step, it.own_latency, [Some(host), None]));
        let line = self.timeline.line(Track::Time(Series::RoundTrip), role);
        steps().for_each(|(step, it)| line.add_times(step, it.round_trip, [Some(host), None]));
        for (step, it) in steps() {
            *self.undelivered.entry(step).or_default() +=
                i64::from(it.expected) - i64::from(it.latency.count);
        }
    }

    /// The timeline's file. A simulated run may have thousands of trials, so only its first have one.
    pub(super) fn finish_timeline(
        &mut self,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<Option<File>> {
        let is_first = trial.repeat == 1 && trial.network.coordinates.is_empty()
            || trial.number <= REPLAYS_OF_A_GRID;
        if context.backend == RunInfo::SIMULATED && !is_first {
            return Ok(None);
        }
        let (mut timeline, hosts) = (std::mem::take(&mut self.timeline), &trial.scenario.hosts);
        for (step, count) in
            self.undelivered.iter().filter(|(_, count)| **count > 0 && self.has_deliveries(trial))
        {
            timeline.line(Track::Failed(Series::Latency), "").add(*step, *count as f64, [None; 2]);
        }
        for host in self.stages.hosts() {
            for batch in self.stages.read(host)? {
                for StageSample { stage, step, dropped, queue_wait } in batch? {
                    let ends = match stage {
                        StageId::Path(from, to) => [Some(from), Some(to)],
                        StageId::Up(from) => [Some(from), None],
                        StageId::Down(to) => [None, Some(to)],
                    };
                    let values =
                        [(Track::Drops, dropped as f64), (Track::Queue, units::millis(queue_wait))];
                    for (track, value) in values.into_iter().filter(|(_, value)| *value > 0.0) {
                        timeline.line(track, &stage_name(stage, hosts)).add(
                            Step(step),
                            value,
                            ends,
                        );
                    }
                }
            }
        }
        for (at, text) in trial.network.event_labels() {
            timeline.add_moment(
                Track::Event,
                "",
                TimelineEntry { time_ms: units::millis(at), text, ..Default::default() },
            );
        }
        for (host, role, log) in std::mem::take(&mut self.logs) {
            let Some(clock) = context.clocks.get(&host) else { continue };
            for (time, text) in log.lines {
                let time_ms = clock.offset(time).0.max(0) as f64 / 1e6;
                let entry = TimelineEntry {
                    time_ms,
                    hosts: [Some(host), None],
                    text,
                    ..Default::default()
                };
                timeline.add_moment(Track::Log, &role, entry);
            }
        }
        timeline
            .write(tempfile::tempfile_in(&self.scratch)?, hosts, trial.scenario.duration)
            .map(Some)
    }
}
