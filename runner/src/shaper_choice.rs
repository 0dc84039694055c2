//! Choosing each host's shaper.

use std::collections::BTreeMap;

use paddlebench_control::Request;
use paddlebench_lab::{Error, Host, HostLocation};
use paddlebench_model::{Bitrate, Bottleneck, Link, LinkSchedule, Plan, ShaperKind, StageId};
use paddlebench_netcode::HostId;

use crate::target::{Notice, RunTarget};
use crate::testbed::Testbed;

const MOST_PROGRAM_HOSTS_ON_NETEM: usize = 64;

impl Testbed {
    /// Chooses a shaper for each host. A host that has none ends the run, so that nothing runs
    /// unshaped by accident.
    pub(crate) async fn choose_shapers(&mut self, target: &RunTarget) -> Result<(), Error> {
        if self.packing.shares_addresses(self.reach) {
            self.shapers
                .extend(HostId::all(self.hosts.all().len()).map(|id| (id, ShaperKind::Userspace)));
            return Ok(());
        }
        // Programs may use any pair, and netem needs a qdisc for each.
        let is_crowd =
            target.requirements.programs && self.hosts.all().len() > MOST_PROGRAM_HOSTS_ON_NETEM;
        // Many kernels refuse a netem that duplicates beside any other.
        let avoids_netem =
            is_crowd || target.requirements.duplicates || target.requirements.changes_within_bursts;
        // Hosts that a back end creates on one kernel are alike, so netem is tried on only one of
        // them.
        let mut netem_works_on: BTreeMap<String, bool> = BTreeMap::new();
        for id in HostId::all(self.hosts.all().len()) {
            let host = self.hosts.get(id);
            let kernel = match self.reach {
                HostLocation::Machines => host.name.clone(),
                _ => host.facts.boot_id.clone(),
            };
            let kind = match (&working_shapers(host, target)?[..], netem_works_on.get(&kernel)) {
                ([only], _) => *only,
                _ if avoids_netem => ShaperKind::Userspace,
                (_, cached_result) => {
                    let works = match cached_result {
                        Some(works) => *works,
                        None => self.try_netem(id, target).await?,
                    };
                    netem_works_on.insert(kernel, works);
                    if works { ShaperKind::Netem } else { ShaperKind::Userspace }
                }
            };
            tracing::debug!(host = self.hosts.get(id).name, shaper = kind.name(), "chose a shaper");
            self.shapers.insert(id, kind);
        }
        if target.requirements.changes_within_bursts
            && self.shapers.values().any(|kind| *kind == ShaperKind::Netem)
        {
            let cause = "netem ends a burst of loss at every change of its link, so these links would lose too \
                little; they need the user-space shaper";
            return Err(Error::Usage(cause.to_owned()));
        }
        Ok(())
    }

    /// Returns whether netem works, by installing and removing one stage of each kind that the
    /// scenario needs. Only that shows that the kernel has every module, and that the interface
    /// allows it.
    async fn try_netem(&mut self, host: HostId, target: &RunTarget) -> Result<bool, Error> {
        let requirements = &target.requirements;
        let Some(peer) = HostId::all(self.hosts.all().len()).find(|other| *other != host) else {
            return Ok(true);
        };
        let bandwidth = Bitrate::from_bits_per_second(1e9).filter(|_| requirements.nested_netems);
        let bottleneck =
            bandwidth.map(|bandwidth| Bottleneck { bandwidth, queue: Bottleneck::DEFAULT_QUEUE });
        let stages = [
            Some(StageId::Path(host, peer)),
            requirements.uplinks.then_some(StageId::Up(host)),
            requirements.downlinks.then_some(StageId::Down(host)),
        ];
        let schedule =
            LinkSchedule::from_iter(requirements.bandwidth_changes.then(Default::default));
        let mut plan = Plan {
            scope: self.scope(requirements.programs || requirements.cross_traffic),
            senders: Vec::from_iter(requirements.downlinks.then_some(peer)),
            ..Plan::default()
        };
        for id in stages.into_iter().flatten() {
            plan.push(id, Link { bottleneck, ..Link::default() }, &schedule, 0);
        }
        match self.hosts.ask_one(host, Request::Shape(ShaperKind::Netem, plan)).await {
            Ok(_) => self.hosts.ask_one(host, Request::Reset).await.map(|_| true),
            Err(Error::Refused { host, cause }) => {
                (target.notify)(Notice::Info(&format!(
                    "Using the user-space shaper, since netem failed on {host}: {cause}"
                )));
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}

/// The shapers that work on the host and that `--shaper` allows. It fails if there are none.
fn working_shapers(host: &Host, target: &RunTarget) -> Result<Vec<ShaperKind>, Error> {
    let needs_user_space = target.requirements.user_space;
    if needs_user_space && target.shaper == Some(ShaperKind::Netem) {
        let cause = "`nat`, `block`, `mtu`, `corrupt`, `aqm` and Mahimahi traces need the user-space shaper; leave `--shaper` out";
        return Err(Error::Usage(cause.to_owned()));
    }
    let (mut working, mut reasons) = (Vec::new(), String::new());
    for (kind, works) in &host.facts.shapers {
        match works {
            _ if target.shaper.is_some_and(|only| only != *kind) => {}
            _ if needs_user_space && *kind == ShaperKind::Netem => {}
            Ok(()) => working.push(*kind),
            Err(why) => reasons += &format!("\n  {}: {why}", kind.name()),
        }
    }
    if working.is_empty() {
        return Err(Error::Environment(format!(
            "cannot shape the links of {}:{reasons}",
            host.name
        )));
    }
    Ok(working)
}
