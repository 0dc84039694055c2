//! One link through time, from its settings, its trace and the events that affect it.

use std::collections::BTreeSet;
use std::time::Duration;

use paddlebench_model::{Factor, Link, LinkSchedule, Timeline};

use super::resolve::WorkBudget;
use super::schedule::{Event, Kind};
use super::settings::{Settings, check_link};
use super::trace::Trace;
use crate::{Diagnostic, units};

/// Everything that determines one link. The trace overrides `below`, and `above` overrides the
/// trace.
pub(super) struct Recipe<'a> {
    pub(super) below: &'a Settings,
    pub(super) trace: Option<&'a Trace>,
    pub(super) above: &'a Settings,
    /// The delay between the hosts' regions.
    pub(super) region: Duration,
    pub(super) events: Vec<&'a Event>,
    /// The factors that are taken away.
    pub(super) removed: &'a [Factor],
}

impl Recipe<'_> {
    /// A trace that loops does so up to `horizon`.
    pub(super) fn resolve(
        &self,
        horizon: Duration,
        work_budget: &mut WorkBudget,
    ) -> Result<Timeline, Diagnostic> {
        // A trace's further rounds are not charged, so that a valid scenario stays valid at any duration.
        let edges = BTreeSet::from_iter(
            self.events.iter().flat_map(|event| [Some(event.at), event.end]).flatten(),
        );
        let changes = self.trace.map_or(0, Trace::len) + edges.len();
        work_budget.spend(changes * (1 + self.events.len() / 8), changes + 1)?;
        self.above.over(self.below).check_unused_keys(changes > 0 || !self.removed.is_empty())?;
        let rows = self.trace.map(|it| it.rows_until(horizon)).unwrap_or_default();
        let (first, mut schedule) = (self.link_at(None, &rows)?, Vec::<(Duration, Link)>::new());
        for now in BTreeSet::from_iter(rows.iter().map(|(time, _)| *time).chain(edges)) {
            let link = self.link_at(Some(now), &rows);
            let link =
                link.map_err(|error| error.prefixed(&format!("at {}, ", units::show_time(now))))?;
            if link != schedule.last().map_or(first, |(_, last)| *last) {
                schedule.push((now, link));
            }
        }
        let follows_slots =
            first.follows_slots || schedule.iter().any(|(_, link)| link.follows_slots);
        let slots = self.trace.and_then(Trace::slots).filter(|_| follows_slots);
        Ok(Timeline { first, schedule: LinkSchedule::new(schedule, slots) })
    }

    /// `None` is the time before the window.
    fn link_at(
        &self,
        now: Option<Duration>,
        rows: &[(Duration, &Settings)],
    ) -> Result<Link, Diagnostic> {
        let row = rows.get(rows.partition_point(|(time, _)| Some(*time) <= now).saturating_sub(1));
        let traced = row.map_or(self.below.clone(), |(_, row)| row.over(self.below));
        let mut settings = self.above.over(&traced);
        settings.delay = Some(settings.delay.unwrap_or_default() + self.region);
        // An outage in a trace holds even if a later layer sets another `loss`.
        let mut is_cut = row.is_some_and(|(_, row)| row.link().is_cut())
            && !self.removed.contains(&Factor::Loss);
        let mut spikes = Duration::ZERO;
        for event in &self.events {
            match &event.kind {
                _ if Some(event.at) > now || event.end.is_some_and(|end| now >= Some(end)) => {}
                Kind::Change { settings: new, spike, .. } => {
                    (settings, spikes) = (new.over(&settings), spikes + *spike)
                }
                _ => is_cut = true,
            }
        }
        let link = Link { delay: settings.link().delay + spikes, ..settings.link() };
        check_link(&link)?;
        let link = self.removed.iter().fold(link, |link, factor| link.without(*factor));
        Ok(if is_cut { link.cut() } else { link })
    }
}
