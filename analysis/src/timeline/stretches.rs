//! The slowest stretches of a trial, and what the timeline shows at the same time.

use std::collections::BTreeMap;
use std::ops::Range;

use paddlebench_model::{HostId, Series};
use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, OrderStatistics};

use super::log_lines::kind_of;
use super::{Timeline, TimelineEntry, Track};

/// A step is slow if its highest time is above the usual one by this factor, and by this much.
const SLOW_FACTOR: f64 = 1.5;
const SLOW_MS: f64 = 10.0;
/// A role is short of CPU if it runs or waits to run for this share of the time.
const SATURATED: f64 = 0.8;
/// A silence that ends this soon after another has probably waited for it.
const FOLLOWS_MS: f64 = 50.0;

/// A silence can account for a wait if it lasts this share of it.
pub(crate) const ACCOUNTS_FOR: f64 = 0.8;

/// Consecutive steps in which operations were slow.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// When those operations began, in milliseconds from the start of the window.
    pub span: Range<f64>,
    /// The highest time among them.
    pub peak_ms: f64,
    /// The highest time in one of the trial's calmer steps: the lower quartile over all.
    pub usual_ms: f64,
    /// Where the slowest began and ended, as far as that is known.
    pub hosts: [Option<HostId>; 2],
    /// What else happened then. It need not be the cause.
    pub coincidences: Vec<Coincidence>,
}

/// Something that a timeline shows beside a slow stretch.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's own documentation names its fields")]
pub enum Coincidence {
    /// This role sent nothing for so long from that time on, in this state if that is known.
    Silent { role: String, host: Option<HostId>, from_ms: f64, ms: f64, state: Option<RoleState> },
    /// This role was short of CPU.
    Saturated { role: String, state: RoleState },
    /// Packets waited up to so long on this link.
    Queue { link: String, ms: f64 },
    /// So many packets were dropped on these links.
    Drops { links: Vec<String>, packets: f64 },
    /// A scheduled event started or ended.
    Event(String),
    /// This role printed this line, and prints its like mostly at slow times.
    Log { role: String, text: String },
}

/// What a role's processes were doing.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RoleState {
    /// Asleep or stopped: it neither ran nor waited to.
    Paused,
    /// Running.
    Busy,
    /// Ready to run, and waiting for a core.
    Starved,
}

impl RoleState {
    /// From the cores that it used and that it waited for. `None` if it did a bit of everything.
    pub(crate) fn of(running: f64, waiting: f64) -> Option<Self> {
        match running + waiting {
            ..0.25 => Some(Self::Paused),
            ..0.5 => None,
            _ if waiting > running / 2.0 => Some(Self::Starved),
            _ => Some(Self::Busy),
        }
    }
}

impl Timeline {
    /// The slow stretches of a track, the slowest first. `to_ms` converts its values. If no step stands
    /// out, the whole window is one, which only what lasts throughout can coincide with.
    pub fn stretches(&self, track: &Track, to_ms: f64) -> Vec<Stretch> {
        let mut highest: BTreeMap<u64, &TimelineEntry> = BTreeMap::new();
        for entry in self.track(track).flat_map(|(_, entries)| entries) {
            let known = highest.entry(entry.time_ms as u64).or_insert(entry);
            *known = if entry.max > known.max { entry } else { known };
        }
        let usual_ms =
            to_ms * Data::new(Vec::from_iter(highest.values().map(|it| it.max))).lower_quartile();
        let of = |steps: &[&TimelineEntry]| {
            let peak = steps.iter().max_by(|a, b| a.max.total_cmp(&b.max))?;
            let span = steps[0].time_ms..steps[steps.len() - 1].time_ms + Self::step_ms();
            Some(Stretch {
                span,
                peak_ms: to_ms * peak.max,
                usual_ms,
                hosts: peak.hosts,
                coincidences: Vec::new(),
            })
        };
        let limit = (SLOW_FACTOR * usual_ms).max(usual_ms + SLOW_MS);
        let slow = Vec::from_iter(highest.values().copied().filter(|it| to_ms * it.max > limit));
        let mut stretches = Vec::from_iter(
            slow.chunk_by(|a, b| b.time_ms - a.time_ms <= Self::step_ms()).filter_map(of),
        );
        let telling_lines = self.telling_lines(track, &stretches);
        for stretch in &mut stretches {
            let (during, excess_ms) = (stretch.during(track), stretch.peak_ms - usual_ms);
            let mut found = self.silences(track, stretch);
            if found.is_empty() {
                found.extend(self.saturated_roles(track, &stretch.span));
            }
            found.extend(self.queue(track, stretch, excess_ms));
            found.extend(self.drops(track, stretch));
            let events =
                self.track(&Track::Event).flat_map(|(_, entries)| within(entries, &during));
            found.extend(events.take(1).map(|it| Coincidence::Event(it.text.clone())));
            let line = telling_lines.iter().find(|(_, it)| during.contains(&it.time_ms));
            found.extend(line.map(|(role, it)| Coincidence::Log {
                role: (*role).to_owned(),
                text: it.text.clone(),
            }));
            stretch.coincidences = found;
        }
        if let Some(mut whole) =
            of(&Vec::from_iter(highest.into_values())).filter(|_| slow.is_empty())
        {
            whole.coincidences = self.saturated_roles(track, &whole.span);
            whole.coincidences.extend(self.queue(track, &whole, usual_ms.max(2.0 * SLOW_MS)));
            stretches.push(whole);
        }
        stretches.sort_by(|a, b| b.peak_ms.total_cmp(&a.peak_ms));
        stretches
    }

    /// The roles that were short of CPU for most of a span of time, and could have held `track` up.
    pub(crate) fn saturated_roles(&self, track: &Track, span: &Range<f64>) -> Vec<Coincidence> {
        let mean = |track, role: &str| {
            let entries =
                self.lines.get(&(track, role.to_owned())).map_or(&[][..], |it| within(it, span));
            entries.iter().map(|it| it.max).sum::<f64>() * Self::step_ms() / (span.end - span.start)
        };
        let saturated = |(role, _): (&str, _)| {
            let (running, waiting) = (mean(Track::Cpu, role), mean(Track::CpuWait, role));
            let state =
                RoleState::of(running, waiting).filter(|_| running + waiting >= SATURATED)?;
            Some(Coincidence::Saturated { role: role.to_owned(), state })
        };
        let can_hold_up = *track != Track::Time(Series::PacketDelay);
        self.track(&Track::Cpu).filter(|_| can_hold_up).filter_map(saturated).collect()
    }

    /// Those that are long enough to matter, apart from any that only waited for another.
    fn silences(&self, track: &Track, stretch: &Stretch) -> Vec<Coincidence> {
        let during = stretch.during(track);
        let matters = |it: &TimelineEntry| {
            let is_involved = match track {
                Track::Time(Series::PacketDelay) => false,
                // The client's own pauses are between its requests.
                Track::Time(Series::Response) => it.hosts[0] != stretch.hosts[0],
                _ => true,
            };
            let overlaps = it.time_ms < during.end
                && it.time_ms + it.value > stretch.span.start.min(during.start + Self::step_ms());
            is_involved && overlaps && it.value >= (stretch.peak_ms - stretch.usual_ms) / 2.0
        };
        let mut found = Vec::from_iter(self.each(&Track::Silence).filter(|(_, it)| matters(it)));
        let end = |it: &TimelineEntry| it.time_ms + it.value;
        found.sort_by(|a, b| end(a.1).total_cmp(&end(b.1)));
        found.dedup_by(|(_, later), (_, first)| {
            end(later) - end(first) < FOLLOWS_MS + stretch.usual_ms
                && first.value + stretch.usual_ms >= ACCOUNTS_FOR * later.value
        });
        found.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        let silent = |(role, it): (&str, &TimelineEntry)| Coincidence::Silent {
            role: role.to_owned(),
            host: it.hosts[0],
            from_ms: it.time_ms,
            ms: it.value,
            state: it.text.parse().ok(),
        };
        found.into_iter().map(silent).collect()
    }

    /// The longest queue on the stretch's path, if it is a fair part of `excess_ms`.
    fn queue(&self, track: &Track, stretch: &Stretch, excess_ms: f64) -> Option<Coincidence> {
        let on_path = self.on_path(&Track::Queue, track, stretch, stretch.during(track));
        let (link, longest) = on_path.into_iter().max_by(|a, b| a.1.value.total_cmp(&b.1.value))?;
        (longest.value >= excess_ms / 4.0)
            .then(|| Coincidence::Queue { link: link.to_owned(), ms: longest.value })
    }

    fn drops(&self, track: &Track, stretch: &Stretch) -> Option<Coincidence> {
        // A packet that is dropped after the slow operations' usual time did not hold them up.
        let during = stretch.during(track).start..stretch.span.end + stretch.usual_ms;
        let drops = self.on_path(&Track::Drops, track, stretch, during);
        let mut links = Vec::from_iter(drops.iter().map(|(link, _)| (*link).to_owned()));
        links.dedup();
        (!links.is_empty()).then(|| Coincidence::Drops {
            links,
            packets: drops.iter().map(|(_, it)| it.value).sum(),
        })
    }

    /// The entries of the links that the stretch's slowest operation can have crossed.
    fn on_path(
        &self,
        of_links: &Track,
        track: &Track,
        stretch: &Stretch,
        during: Range<f64>,
    ) -> Vec<(&str, &TimelineEntry)> {
        let [from, to] = stretch.hosts;
        let is_on_path = |[start, end]: [Option<HostId>; 2]| match track {
            Track::Time(series) if series.is_of_packets() => {
                [[from, to], [from, None], [None, to]].contains(&[start, end])
            }
            // It may have passed through other hosts.
            Track::Time(Series::Latency) => start == from || end == to,
            _ => [start, end].iter().any(|host| host.is_some() && stretch.hosts.contains(host)),
        };
        let lines = self
            .lines
            .iter()
            .filter(|((own, _), entries)| own == of_links && is_on_path(entries[0].hosts));
        lines
            .flat_map(|((_, link), entries)| {
                within(entries, &during).iter().map(move |it| (&link[..], it))
            })
            .collect()
    }

    /// The lines of output whose like come mostly during the stretches, and more often than by chance.
    fn telling_lines(&self, track: &Track, stretches: &[Stretch]) -> Vec<(&str, &TimelineEntry)> {
        let spans = Vec::from_iter(stretches.iter().map(|it| it.during(track)));
        let slow_share = spans.iter().map(|it| it.end - it.start).sum::<f64>() / self.length_ms();
        let mut counts: BTreeMap<u64, [f64; 2]> = BTreeMap::new();
        for (_, line) in self.each(&Track::Log) {
            let is_slow = spans.iter().any(|span| span.contains(&line.time_ms));
            counts.entry(kind_of(&line.text)).or_default()[usize::from(is_slow)] += 1.0;
        }
        let is_telling = |line: &TimelineEntry| {
            let [calm, slow] = counts[&kind_of(&line.text)];
            slow <= 3.0 * stretches.len() as f64
                && slow / (calm + slow) >= slow_share.min(1.0).midpoint(1.0)
        };
        self.each(&Track::Log).filter(|(_, line)| is_telling(line)).collect()
    }

    fn each(&self, track: &Track) -> impl Iterator<Item = (&str, &TimelineEntry)> {
        self.track(track).flat_map(|(subject, entries)| entries.iter().map(move |it| (subject, it)))
    }
}

impl Stretch {
    /// Whether it is slower than the rest of its trial, and not the whole of it.
    pub fn stands_out(&self) -> bool {
        self.peak_ms > (SLOW_FACTOR * self.usual_ms).max(self.usual_ms + SLOW_MS)
    }

    /// When its operations were under way, from a step before. A custom sample is printed at its end.
    fn during(&self, track: &Track) -> Range<f64> {
        let (before, after) =
            if let Track::Custom(_) = track { (self.peak_ms, 0.0) } else { (0.0, self.peak_ms) };
        self.span.start - before - Timeline::step_ms()..self.span.end + after
    }
}

fn within<'a>(entries: &'a [TimelineEntry], span: &Range<f64>) -> &'a [TimelineEntry] {
    let [start, end] =
        [span.start, span.end].map(|ms| entries.partition_point(|it| it.time_ms < ms));
    entries.get(start..end).unwrap_or_default()
}
