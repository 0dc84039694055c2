//! Working out every direction of a network. Hosts that no entry tells apart are one class, and
//! directions that come out alike are held once, so a large plain network costs next to nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use paddlebench_netcode::HostId;
use paddlebench_netem::{Course, Link};

use super::access::Access;
use super::schedule::{Event, Kind};
use super::settings::{self, Settings};
use super::trace::Trace;
use super::{Links, Network};
use crate::{Fault, Hosts, limits, units};

/// What is left of the work, and of the changes, that a scenario's links may take.
pub(super) struct Allowance([usize; 2]);

impl Allowance {
    pub(super) fn full() -> Self {
        Self([limits::LINK_WORK, limits::CHANGES])
    }

    pub(super) fn spend(&mut self, work: usize, changes: usize) -> Result<(), Fault> {
        let left = self.0[0].checked_sub(work).zip(self.0[1].checked_sub(changes));
        let mend =
            "use fewer exceptions, regions, events or rows of a trace, or split the scenario";
        self.0 = left.unwrap_or_default().into();
        left.map(drop)
            .ok_or_else(|| Fault::new("these links are over the limit of what is worked out", mend))
    }
}

/// All that decides one direction.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Layers {
    below: Settings,
    /// The exception that it is from; `Some(None)` is the network's own.
    trace: Option<Option<usize>>,
    above: Settings,
    region: Duration,
    events: Vec<usize>,
}

impl Network {
    /// A fault comes with the last exception that touched its link.
    pub(super) fn resolve(
        &self,
        hosts: &Hosts,
        allowance: &mut Allowance,
    ) -> Result<Links, (Option<usize>, Fault)> {
        let (class, members) = self.classes(hosts);
        let access =
            Access::links(&self.access, hosts, allowance).map_err(|fault| (None, fault))?;
        let mut links = Links { class, table: Vec::new(), paths: vec![Default::default()], access };
        let mut known = BTreeMap::new();
        for senders in &members {
            let from = senders[0];
            let row = self
                .layers_from(from, hosts, (&links.class, &members), allowance)
                .map_err(|it| (None, it))?;
            let mut places = Vec::new();
            for ((layers, entry), receivers) in row.into_iter().zip(&members) {
                let Some(&to) = receivers.iter().find(|to| **to != from) else {
                    places.push(0);
                    continue;
                };
                if !known.contains_key(&layers) {
                    let path = self.path(&layers, allowance).map_err(|Fault { cause, mend }| {
                        let place = format!("from {} to {}, ", hosts.name(from), hosts.name(to));
                        (
                            entry,
                            Fault {
                                cause: if members.len() > 1 { place + &cause } else { cause },
                                mend,
                            },
                        )
                    })?;
                    known.insert(layers.clone(), links.paths.len() as u32);
                    links.paths.push(path);
                }
                places.push(known[&layers]);
            }
            links.table.push(places);
        }
        Ok(links)
    }

    /// Each host's class, and each class's hosts.
    fn classes(&self, hosts: &Hosts) -> (Vec<usize>, Vec<Vec<HostId>>) {
        let groups = self.exceptions.iter().flat_map(|exception| exception.ends.groups());
        let mut marks = vec![Vec::new(); hosts.count()];
        for (number, group) in
            groups.chain(self.schedule.0.iter().flat_map(Event::groups)).enumerate()
        {
            group.iter().for_each(|host| marks[host.index()].push(number));
        }
        let (mut numbers, mut members) = (BTreeMap::new(), Vec::<Vec<HostId>>::new());
        let classify = |((id, host), marks): ((HostId, &crate::Host), Vec<usize>)| {
            let class = *numbers
                .entry((marks, self.regions.as_ref().and(host.region.clone())))
                .or_insert(members.len());
            members.resize(members.len().max(class + 1), Vec::new());
            members[class].push(id);
            class
        };
        (hosts.ids().zip(hosts.all()).zip(marks).map(classify).collect(), members)
    }

    fn layers_from(
        &self,
        from: HostId,
        hosts: &Hosts,
        (class, members): (&[usize], &[Vec<HostId>]),
        allowance: &mut Allowance,
    ) -> Result<Vec<(Layers, Option<usize>)>, Fault> {
        allowance
            .spend(members.len() * (1 + self.schedule.0.len()) + self.exceptions.len() / 8, 0)?;
        let region = |host: HostId| hosts.all()[host.index()].region.as_deref().unwrap_or_default();
        let start = |receivers: &Vec<HostId>| {
            let to = receivers[0];
            let layers = Layers {
                below: self.base,
                trace: self.trace.as_ref().map(|_| None),
                region: self
                    .regions
                    .as_ref()
                    .map_or(Duration::ZERO, |it| it.delay(region(from), region(to))),
                events: (0..self.schedule.0.len())
                    .filter(|at| self.schedule.0[*at].covers(from, to))
                    .collect(),
                above: Settings::default(),
            };
            (layers, None)
        };
        let mut row: Vec<(Layers, Option<usize>)> = members.iter().map(start).collect();
        for (index, exception) in
            self.exceptions.iter().enumerate().filter(|(_, it)| it.ends.start_at(from))
        {
            let classes: Vec<usize> = match &exception.ends.to {
                Some(named) => Vec::from_iter(BTreeSet::from_iter(
                    named.iter().map(|host| class[host.index()]),
                )),
                None => (0..members.len()).collect(),
            };
            allowance.spend(exception.ends.to.as_ref().map_or(members.len(), Vec::len), 0)?;
            let sets_delay = exception.settings.delay.is_some()
                || exception.trace.as_ref().is_some_and(Trace::sets_delay);
            for to in classes {
                let (layers, entry) = &mut row[to];
                (layers.above, *entry) = (exception.settings.over(&layers.above), Some(index));
                if let Some(trace) = &exception.trace {
                    if self.trace_of(layers).is_some_and(|earlier| !trace.replaces(earlier)) {
                        let mend = "a link follows one trace, so give the later one every column of the earlier";
                        return Err(Fault::new(
                            format!("two traces set different things from {}", hosts.name(from)),
                            mend,
                        ));
                    }
                    layers.below = std::mem::take(&mut layers.above).over(&layers.below);
                    layers.trace = Some(Some(index));
                }
                layers.region = if sets_delay { Duration::ZERO } else { layers.region };
            }
        }
        Ok(row)
    }

    fn trace_of(&self, layers: &Layers) -> Option<&Trace> {
        layers.trace?.map_or(&self.trace, |at| &self.exceptions[at].trace).as_ref()
    }

    fn path(
        &self,
        layers: &Layers,
        allowance: &mut Allowance,
    ) -> Result<(Link, Option<Course>), Fault> {
        let rows = self.trace_of(layers).map_or(&[][..], |trace| &trace.0);
        let events: Vec<&Event> = layers.events.iter().map(|at| &self.schedule.0[*at]).collect();
        let edges = events.iter().flat_map(|event| [Some(event.at), event.end]).flatten();
        let moments: BTreeSet<Duration> = rows.iter().map(|(time, _)| *time).chain(edges).collect();
        allowance.spend(moments.len() * (1 + events.len() / 8), moments.len() + 1)?;
        if moments.is_empty() {
            layers.above.over(&layers.below).check_use()?;
        }

        // `None` is the time before the window.
        let link_at = |now: Option<Duration>| {
            let row = rows.partition_point(|(time, _)| Some(*time) <= now).saturating_sub(1);
            let traced = rows.get(row).map_or(layers.below, |(_, row)| row.over(&layers.below));
            let mut settings = layers.above.over(&traced);
            settings.delay = Some(settings.delay.unwrap_or_default() + layers.region);
            // No other `loss` makes up for a trace's outage.
            let (mut spikes, mut is_cut) = (
                Duration::ZERO,
                rows.get(row).is_some_and(|(_, row)| row.link() == row.link().cut()),
            );
            for event in events
                .iter()
                .filter(|it| Some(it.at) <= now && it.end.is_none_or(|end| now < Some(end)))
            {
                match &event.kind {
                    Kind::Change { settings: new, spike, .. } => {
                        (settings, spikes) = (new.over(&settings), spikes + *spike)
                    }
                    _ => is_cut = true,
                }
            }
            let link = Link { delay: settings.link().delay + spikes, ..settings.link() };
            let when = |Fault { cause, mend }| Fault {
                cause: now.map_or(String::new(), |now| format!("at {}, ", units::show_time(now)))
                    + &cause,
                mend,
            };
            settings::check(&link).map_err(when).map(|()| if is_cut { link.cut() } else { link })
        };
        let (first, mut course) = (link_at(None)?, Vec::<(Duration, Link)>::new());
        for now in moments {
            let link = link_at(Some(now))?;
            if link != course.last().map_or(first, |(_, last)| *last) {
                course.push((now, link));
            }
        }
        Ok((first, (!course.is_empty()).then(|| course.into())))
    }
}
