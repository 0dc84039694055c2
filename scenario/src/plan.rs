use std::ops::RangeInclusive;
use std::time::Duration;

use paddlebench_model::{FaultAction, Link, NetworkSpec, StageId, Timeline, Validity};
use paddlebench_netcode::{HostId, Layout, Rate, Seed, Setup, Tick};

use crate::{Network, Point, Scenario, Selector};

/// IP, transport and framing bytes around a message, generously.
const PACKET_OVERHEAD: usize = 100;

/// How long programs may take to exit, if the scenario gives no `duration`.
pub(crate) const UNTIL_EXIT_LIMIT: Duration = Duration::from_secs(600);

/// One network, one point of a workload, one repeat.
#[derive(Clone, Copy, Debug)]
pub struct Trial<'a> {
    /// Its position in the order of running, from 1.
    pub number: u32,
    /// The scenario that it belongs to.
    pub scenario: &'a Scenario,
    /// Its network.
    pub network: &'a Network,
    /// Its point.
    pub point: &'a Point,
    /// Which repeat it is, from 1.
    pub repeat: u32,
}

impl Scenario {
    /// Every point on every network.
    pub fn cells(&self) -> impl Iterator<Item = (&Network, &Point)> {
        self.points.iter().flat_map(|point| self.networks.iter().map(move |net| (net, point)))
    }

    /// The selected trials, in the order of running. All points and networks finish one repeat
    /// before the next starts, so that a slow period of the machine affects them alike.
    pub fn trials(&self, only: &Selector) -> Vec<Trial<'_>> {
        let cells = self.cells().filter(|(net, point)| only.matches(net, point, self)).count();
        self.trials_of(only, &vec![1..=self.repeats(); cells])
    }

    /// Like [`Scenario::trials`], with its own range of repeats for each selected point and
    /// network. A trial's number does not depend on which others are run.
    pub fn trials_of(&self, only: &Selector, repeats: &[RangeInclusive<u32>]) -> Vec<Trial<'_>> {
        let cells = self.cells().filter(|(net, point)| only.matches(net, point, self));
        let mut trials = Vec::new();
        for ((position, (network, point)), range) in (1..).zip(cells).zip(repeats) {
            for repeat in range.clone() {
                let number = (repeat - 1) * repeats.len() as u32 + position;
                trials.push(Trial { number, scenario: self, network, point, repeat });
            }
        }
        trials.sort_by_key(|trial| trial.number);
        trials
    }
}

impl Trial<'_> {
    /// The trial's seed. It depends only on the scenario's seed and the repeat, so that repeats can
    /// be paired across networks, points and runs.
    pub fn seed(&self) -> Seed {
        Seed(self.scenario.seed).derive("repeat", self.repeat.into())
    }

    /// How many inputs each player makes per second.
    pub fn tick_rate(&self) -> Rate {
        self.scenario.tick_rate_of(self.point)
    }

    /// When it counts as invalid.
    pub fn validity(&self) -> Validity {
        let mut validity = self.scenario.validity;
        if self.scenario.follows_tick_rate {
            let rate = if self.point.is_plain() {
                self.tick_rate().min(crate::scenario::PLAIN_TICK_RATE)
            } else {
                self.tick_rate()
            };
            validity.late_p99 = crate::scenario::default_late_p99(rate);
        }
        validity
    }

    /// How long after the start a host's first tick is due.
    pub fn phase(&self, host: HostId) -> Duration {
        self.tick_rate().period().mul_f64(self.seed().derive("phase", host.0.into()).fraction())
    }

    /// The window's length. With `until: exit`, it is the most that the window may last.
    pub fn longest_window(&self) -> Duration {
        let has_no_limit = self.point.runs_until_exit() && !self.scenario.has_duration();
        if has_no_limit { UNTIL_EXIT_LIMIT } else { self.scenario.duration }
    }

    /// Whether the schedule kills the program with this host and role, and does not restart it in the
    /// window.
    pub fn is_killed_for_good(&self, host: HostId, role: Option<&str>) -> bool {
        let mut faults = self.network.faults().into_iter().filter(|fault| {
            let is_lasting = matches!(fault.action, FaultAction::Kill | FaultAction::Restart);
            is_lasting && fault.at < self.longest_window() && fault.affects(host, role)
        });
        faults.next_back().is_some_and(|last| last.action == FaultAction::Kill)
    }

    /// The ticks whose inputs count.
    pub fn window(&self) -> std::ops::Range<Tick> {
        let Scenario { warmup, duration, .. } = *self.scenario;
        let tick_rate = self.tick_rate();
        tick_rate.first_tick_from(warmup)..tick_rate.first_tick_from(warmup + duration)
    }

    /// What the peer on the host `me` is told.
    pub fn setup(&self, me: HostId, layout: Layout) -> Setup {
        let Scenario { warmup, countdown, .. } = *self.scenario;
        let (options, tick_rate) = (self.point.options.clone(), self.tick_rate());
        Setup { me, layout, options, seed: self.seed(), tick_rate, warmup, countdown }
    }

    /// Who plays, and which hosts are connected. `path` returns the real network's delay before any
    /// shaping.
    pub fn layout(&self, links: &NetworkSpec, path: impl Fn(HostId, HostId) -> Duration) -> Layout {
        self.point.layout(&self.scenario.hosts, &|from, to| {
            links.route(from, to).delay() + path(from, to)
        })
    }

    /// The periods of the scheduled events to recover from, in order. If the network is still
    /// disturbed at the end of the window, the last period reaches past it.
    pub fn disturbances(&self) -> Vec<std::ops::Range<Duration>> {
        let window = self.longest_window();
        let (mut spans, unfinished): (Vec<_>, Vec<_>) =
            self.network.disturbances().into_iter().partition(|span| span.end < window);
        let mut starts: Vec<Duration> = unfinished.iter().map(|span| span.start).collect();
        starts.extend(self.network.first_lasting_event());
        if !spans.is_empty() {
            // A trace can end in an outage too.
            let outages = self.network.spec(&self.scenario.hosts).outages(window);
            starts.extend(outages.iter().filter(|(_, end)| *end >= window).map(|(start, _)| start));
        }
        if let Some(start) = starts.into_iter().min().filter(|start| *start < window) {
            let earliest = spans.last().map_or(start, |last| last.end.max(start));
            spans.push(earliest..2 * window + Duration::from_secs(60));
        }
        spans
    }

    /// The longest that a packet can take between two hosts once no queue holds it up.
    pub fn longest_hop(&self, links: &NetworkSpec, longest_path: Duration) -> Duration {
        const PACKET_BYTES: usize = 1500;
        let transit = |link: &Link| link.longest_delay() + link.sending_time(PACKET_BYTES);
        let on_access = links
            .access_timelines()
            .flat_map(Timeline::links)
            .map(transit)
            .max()
            .unwrap_or_default();
        let on_path = links.links().map(transit).max().unwrap_or_default();
        on_path + 2 * on_access + links.longest_gap(self.longest_window()) + longest_path
    }

    /// The drain's limit. The drain ends as soon as the window's inputs have all arrived, so the
    /// limit can be generous where they are sure to.
    pub fn drain(&self, layout: &Layout, links: &NetworkSpec, longest_path: Duration) -> Duration {
        self.scenario.drain.unwrap_or_else(|| self.default_drain(layout, links, longest_path))
    }

    /// What [`Self::drain`] is if the scenario does not set it.
    pub fn default_drain(
        &self,
        layout: &Layout,
        links: &NetworkSpec,
        longest_path: Duration,
    ) -> Duration {
        let protocol = self.point.kind.protocol();
        let size =
            PACKET_OVERHEAD + protocol.map_or(0, |it| it.largest_padding(&self.point.options));
        // Cross traffic fills queues with full packets.
        let size = if links.any_cross_traffic() { size.max(1500) } else { size };
        let longest = |link: &Link| link.longest_transit(size);
        let transits = layout.directions().map(|(from, to)| links.route(from, to).total(longest));
        let changed = layout
            .directions()
            .flat_map(|(from, to)| StageId::route(from, to))
            .any(|id| !links.stage(id).schedule.is_empty());
        let at_worst = links.links().filter(|_| changed).map(longest).max().unwrap_or_default();
        let hop = transits.max().unwrap_or_default()
            + at_worst
            + links.longest_gap(self.longest_window())
            + longest_path;
        let lossless = 2 * hop.max(layout.tmax.unwrap_or_default())
            + protocol.map_or(Duration::ZERO, |it| {
                it.longest_hold(&self.setup(HostId(0), layout.clone()))
            });
        // Retransmissions back off, so the wait after an outage can be as long as the outage.
        let outage = self.network.disturbances().iter().map(|span| span.end - span.start).max();
        if self.point.delivers_everything() {
            2 * (lossless + outage.unwrap_or_default().min(self.longest_window()))
                + Duration::from_secs(10)
        } else if protocol.is_none() {
            // Nothing is known of how long a program holds a message.
            2 * lossless + Duration::from_secs(1)
        } else {
            lossless + Duration::from_millis(200)
        }
    }

    /// Roughly how long the trial takes, including probing, connecting and draining.
    pub fn expected_time(&self) -> Duration {
        let overhead = Duration::from_millis(400) + 8 * self.network.default_link().delay;
        let joining =
            self.point.programs().iter().filter(|it| !it.mode.is_timed()).map(|it| it.join);
        self.scenario.warmup + self.scenario.duration + overhead + joining.sum::<Duration>()
    }
}
