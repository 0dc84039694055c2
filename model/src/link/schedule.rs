//! One link through time.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Draw, Jitter, Link, Slots};

/// A link before the window, and its changes from then on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    /// The link during the probes and the warm-up.
    pub first: Link,
    /// It is empty for a steady link.
    pub schedule: LinkSchedule,
}

impl Timeline {
    /// Every link that it has at any time.
    pub fn links(&self) -> impl Iterator<Item = &Link> + Clone {
        [&self.first].into_iter().chain(self.schedule.iter().map(|(_, link)| link))
    }

    /// The link that it has at this time since the start.
    pub fn at(&self, time: Duration) -> Link {
        self.schedule.iter().rfind(|(from, _)| *from <= time).map_or(self.first, |(_, link)| *link)
    }

    /// Whether it affects packets at any time.
    pub fn is_shaped(&self) -> bool {
        self.first.is_shaped() || !self.schedule.is_steady()
    }

    /// Whether its bottleneck ever changes.
    pub fn changes_bandwidth(&self) -> bool {
        self.links().any(|link| link.bottleneck != self.first.bottleneck)
    }

    /// Whether it has bursts and changes so often that netem, which ends a burst at every change,
    /// would lose too little.
    pub fn changes_within_bursts(&self) -> bool {
        let mut steps = self.schedule.windows(3);
        steps.any(|three| {
            three[1].1.burst.is_some() && three[2].0 - three[0].0 < Duration::from_secs(2)
        })
    }
}

/// A link's changes, from a schedule or a trace. Each entry is a time since the start and the link
/// from then on, in order of time. Clones share the entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkSchedule {
    changes: Changes,
    /// When a link that [follows slots](Link::follows_slots) delivers.
    pub slots: Option<Slots>,
}

#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Change>", into = "Vec<Change>")]
struct Changes(Arc<[(Duration, Link)]>);

impl LinkSchedule {
    /// A schedule with these entries.
    pub fn new(changes: impl IntoIterator<Item = (Duration, Link)>, slots: Option<Slots>) -> Self {
        Self { changes: Changes(changes.into_iter().collect()), slots }
    }

    /// Whether it has neither entries nor slots.
    pub fn is_steady(&self) -> bool {
        self.is_empty() && self.slots.is_none()
    }
}

/// An entry as it is sent. Percentiles are far larger than the rest of a link, so a distribution is
/// given only where it differs from the one before.
type Change = (Duration, Link, Option<Jitter>);

impl From<Changes> for Vec<Change> {
    fn from(Changes(schedule): Changes) -> Self {
        let mut before = Jitter::default();
        let change = |&(at, mut link): &(Duration, Link)| {
            let now = std::mem::take(&mut link.distribution);
            (at, link, (std::mem::replace(&mut before, now) != now).then_some(now))
        };
        schedule.iter().map(change).collect()
    }
}

impl From<Vec<Change>> for Changes {
    fn from(changes: Vec<Change>) -> Self {
        let mut distribution = Jitter::default();
        let entry = |(at, link, new): Change| {
            distribution = new.unwrap_or(distribution);
            (at, Link { distribution, ..link })
        };
        Self(changes.into_iter().map(entry).collect())
    }
}

impl FromIterator<(Duration, Link)> for LinkSchedule {
    fn from_iter<I: IntoIterator<Item = (Duration, Link)>>(entries: I) -> Self {
        Self::new(entries, None)
    }
}

impl PartialEq for Changes {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Deref for LinkSchedule {
    type Target = [(Duration, Link)];

    fn deref(&self) -> &Self::Target {
        &self.changes.0
    }
}

/// How far one stage has got through its schedule.
#[derive(Clone, Debug, Default)]
pub struct LinkScheduleCursor {
    schedule: LinkSchedule,
    start: Option<Duration>,
    taken: usize,
    seed: u64,
    /// How often the link was replaced on request.
    replacements: u64,
}

impl LinkScheduleCursor {
    /// Nothing is due until [`Self::begin`].
    pub fn new(schedule: LinkSchedule, seed: u64) -> Self {
        Self { schedule, seed, ..Self::default() }
    }

    /// Sets the time that the schedule counts from. With another time than before, it starts over.
    pub fn begin(&mut self, start: Duration) {
        if self.start.replace(start).is_some_and(|before| before != start) {
            self.taken = 0;
        }
    }

    /// Follows another schedule from its beginning, so that its latest change is due at once.
    pub fn replace(&mut self, schedule: LinkSchedule) {
        if self.schedule != schedule {
            (self.schedule, self.taken) = (schedule, 0);
        }
    }

    /// When the next change is due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        Some(self.start? + self.schedule.get(self.taken)?.0)
    }

    /// The latest link that has come due since the last call.
    pub fn poll_change(&mut self, now: Duration) -> Option<Link> {
        let mut latest = None;
        while self.poll_timeout().is_some_and(|due| due <= now) {
            latest = Some(self.schedule[self.taken].1);
            self.taken += 1;
        }
        latest
    }

    /// The delay that `link` has at `now`, if it dwells. Draws begin with the call of [`Self::begin`], so
    /// the warm-up has them too.
    pub fn draw(&self, link: &Link, now: Duration) -> Option<Draw> {
        Draw::at(link, now, self.start?, self.seed)
    }

    /// The schedule's slots and their start, once that has come.
    pub(super) fn slots(&self, now: Duration) -> Option<(&Slots, Duration)> {
        self.schedule.slots.as_ref().zip(self.start.filter(|start| *start <= now))
    }

    /// A new seed for each change. Changing a netem reseeds it, and the same seed would repeat the
    /// same losses.
    pub fn seed(&self) -> u64 {
        // The first replacement only switches loss on, before anything is measured.
        let step = self.taken as u64 + (self.replacements.saturating_sub(1) << 32);
        self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15u64.wrapping_mul(step) << 1)
    }

    /// The schedule that it follows.
    pub fn schedule(&self) -> &LinkSchedule {
        &self.schedule
    }

    /// Call it when the link is replaced on request, as opposed to by its schedule.
    pub fn note_replacement(&mut self) {
        self.replacements += 1;
    }
}

#[test]
fn a_long_trace_over_percentiles_is_sent_with_one_copy_of_them() {
    let share = |at: u32| crate::Probability::new(f64::from(at) / 50.0).unwrap();
    let percentiles =
        Vec::from_iter((0..=50).map(|at| (share(at), Duration::from_millis(at.into()))));
    let measured = crate::DelayTable::try_from(percentiles).unwrap().link();
    let link = |step| if step == 500 { Link::default() } else { measured };
    let schedule =
        LinkSchedule::from_iter((0..1000).map(|step| (Duration::from_secs(step), link(step))));
    let bytes = postcard::to_stdvec(&schedule).unwrap();
    assert!(bytes.len() < 30_000, "{} bytes", bytes.len());
    assert_eq!(postcard::from_bytes(&bytes), Ok(schedule));
}
