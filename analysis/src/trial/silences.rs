//! Finds when a host's programs fell silent, and what their processes did meanwhile.
//!
//! A program that waits for a packet is not silent by its own fault. So a silence runs from the first
//! data that the host got after it last sent, until it sends again. Data that is never answered, such as
//! a heartbeat, does not count. Each port that the host serves is also looked at alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::time::Duration;

use paddlebench_control::{Distribution, FlowKey, Step, UsageSample};
use paddlebench_model::{Endpoint, HostId, Statistic};
use paddlebench_netcode::Time;
use paddlebench_scenario::{Trial, units};
use statrs::statistics::{Data, Median};

use super::flows::ServerPorts;
use super::usage::{HostUsage, overlap};
use super::{TrialAggregator, TrialContext};
use crate::{RoleState, TimelineEntry, Track};

/// A wait is a silence if it is this many times the host's median, and this much more.
const UNUSUAL_FACTOR: f64 = 2.0;
const UNUSUAL: Duration = Duration::from_millis(20);

/// The times from something to answer until the next sending.
#[derive(Default)]
struct Waits {
    since: Option<Time>,
    all: Distribution,
    long: Vec<Range<Time>>,
}

impl Waits {
    fn end(&mut self, now: Time) {
        let Some(since) = self.since.take().filter(|_| now > Time(0)) else { return };
        self.all.record(now.since(since));
        self.long.extend((now.since(since) > UNUSUAL).then_some(since..now));
    }

    fn silences(mut self, end: Time) -> Vec<Range<Time>> {
        // A program may well stop for good at the end of the window.
        self.end(end);
        let limit_ms = UNUSUAL_FACTOR * self.all.get(Statistic::PerMille(500)).unwrap_or(0.0)
            + units::millis(UNUSUAL);
        self.long.retain(|wait| units::millis(wait.end.since(wait.start)) > limit_ms);
        self.long
    }
}

impl TrialAggregator {
    pub(super) fn add_silences(
        &mut self,
        host: HostId,
        usage: &HostUsage,
        trial: &Trial,
        context: &TrialContext,
    ) -> io::Result<()> {
        let is_marked = self.packets.are_complete()
            && self.packets.hosts.get(&host).is_some_and(|it| !it.lacks_marks);
        let Some(clock) = context.clocks.get(&host).filter(|_| is_marked) else { return Ok(()) };
        let end = Time(0) + trial.scenario.duration;
        let (mut replies, mut sends, mut busy_steps) =
            (Waits::default(), Waits::default(), BTreeSet::new());
        let ports = ServerPorts::of(&self.packets);
        let port_of = |flow: &FlowKey| (flow.protocol, ports.of_flow(flow));
        let (two_way, mut served) =
            (self.two_way_ports(host, port_of)?, BTreeMap::<_, Waits>::new());
        for batch in self.marks.read(host)? {
            for mark in batch?.into_iter().filter(|mark| mark.is_data) {
                let (now, port) = (clock.offset(mark.time), port_of(&mark.flow));
                if mark.flow.from.0 == Endpoint::Host(host) {
                    served.entry(port).and_modify(|it| it.end(now));
                    replies.end(now);
                    sends.end(now);
                    sends.since = (now < end).then_some(now);
                } else if now < end && (two_way.is_empty() || two_way.contains(&port)) {
                    if two_way.contains(&port) && mark.flow.to.1 == port.1 {
                        served.entry(port).or_default().since.get_or_insert(now);
                    }
                    replies.since.get_or_insert(now);
                    busy_steps.extend((now >= Time(0)).then(|| Step::at(now.since(Time(0)))));
                }
            }
        }
        let role = self.roles.talker(host);
        let samples = usage.get(&role).map_or(&[][..], Vec::as_slice);
        let mut silences = match (sends.all.count(), busy_steps.len()) {
            (0, _) => idle_spans(samples, &busy_steps),
            (_, 0) => sends.silences(end),
            _ => replies.silences(end),
        };
        for own in served.into_values().flat_map(|it| it.silences(end)) {
            if silences.iter().all(|known| overlap(known, &own) == 0.0) {
                silences.push(own);
            }
        }
        let usual = [0, 1].map(|which| {
            Data::new(Vec::from_iter(samples.iter().map(|it| cores(it)[which]))).median()
        });
        for silence in silences {
            let state = state_during(&silence, samples, usual);
            let start = silence.start.max(Time(0));
            let entry = TimelineEntry {
                time_ms: start.0 as f64 / 1e6,
                value: units::millis(silence.end.since(start)),
                hosts: [Some(host), None],
                text: state.map_or("", <&str>::from).to_owned(),
                ..TimelineEntry::default()
            };
            self.timeline.add_moment(Track::Silence, &role, entry);
        }
        Ok(())
    }

    /// The server ports at which the host both sends and receives data.
    fn two_way_ports(
        &self,
        host: HostId,
        port_of: impl Fn(&FlowKey) -> (u8, u16),
    ) -> io::Result<BTreeSet<(u8, u16)>> {
        const ENOUGH: u64 = 10;
        let mut counts: BTreeMap<_, [u64; 2]> = BTreeMap::new();
        for batch in self.marks.read(host)? {
            for mark in batch?.into_iter().filter(|mark| mark.is_data) {
                counts.entry(port_of(&mark.flow)).or_default()
                    [usize::from(mark.flow.from.0 == Endpoint::Host(host))] += 1;
            }
        }
        Ok(counts
            .into_iter()
            .filter(|(_, both)| both.iter().all(|it| *it >= ENOUGH))
            .map(|(port, _)| port)
            .collect())
    }
}

/// For a program that only receives: when it did not run at all although data came, if it mostly does.
fn idle_spans(samples: &[UsageSample], busy_steps: &BTreeSet<Step>) -> Vec<Range<Time>> {
    let has_data = |it: &&UsageSample| {
        it.span.end > Time(0)
            && busy_steps.contains(&Step::at((it.span.start + Step::LENGTH / 2).since(Time(0))))
    };
    let (idle, running): (Vec<_>, Vec<_>) =
        samples.iter().filter(has_data).partition(|it| it.usage.cpu.is_zero());
    let spans =
        idle.chunk_by(|a, b| a.span.end == b.span.start).filter(|_| running.len() > idle.len());
    spans.map(|run| run[0].span.start..run[run.len() - 1].span.end).collect()
}

/// The cores that were used, and those that were waited for.
fn cores(UsageSample { span, usage, .. }: &UsageSample) -> [f64; 2] {
    [usage.cpu, usage.wait].map(|time| time.div_duration_f64(span.end.since(span.start)))
}

/// Samples reach beyond the silence, and are taken to be `usual` there.
fn state_during(
    silence: &Range<Time>,
    samples: &[UsageSample],
    usual: [f64; 2],
) -> Option<RoleState> {
    let covering = Vec::from_iter(samples.iter().filter(|it| overlap(&it.span, silence) > 0.0));
    let [running, waiting] = [0, 1].map(|which| {
        let within = |it: &&UsageSample| {
            let length = it.span.end.since(it.span.start).as_secs_f64();
            cores(it)[which] * length - usual[which] * (length - overlap(&it.span, silence))
        };
        covering.iter().map(within).sum::<f64>() / silence.end.since(silence.start).as_secs_f64()
    });
    RoleState::of(running, waiting).filter(|_| !covering.is_empty())
}
