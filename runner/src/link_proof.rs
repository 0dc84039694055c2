//! Which links a trial probes, and when. Programs may use any link, and a crowd has too many to probe
//! them all. So those of its servers are probed beforehand, and any others that it used afterwards.

use std::collections::BTreeSet;

use paddlebench_control::Request;
use paddlebench_netcode::{HostId, Layout};
use paddlebench_results::InvalidReason;
use paddlebench_scenario::Trial;

use crate::error::TrialError;
use crate::probing::Direction;
use crate::trial::TrialRun;

pub(crate) fn edges_to_probe_first(
    trial: &Trial,
    layout: &Layout,
    every_pair: bool,
) -> Vec<Direction> {
    let hosts = layout.hosts();
    if every_pair || !trial.point.kind.is_programs() || hosts.len() <= crate::SMALL_RUN {
        return layout.edges.clone();
    }
    let mut hubs: BTreeSet<HostId> =
        trial.point.servers(&trial.scenario.hosts).into_iter().collect();
    hubs.extend(hosts.first().filter(|_| hubs.is_empty()));
    layout.edges.iter().copied().filter(|(a, b)| hubs.contains(a) || hubs.contains(b)).collect()
}

impl TrialRun<'_> {
    /// Shapes the hosts again with the same plans, and probes the links that carried packets unprobed.
    /// Call it once the hosts are reset.
    pub(crate) async fn prove_other_links(&mut self) -> Result<(), TrialError> {
        let crate::records::Records { context, aggregator, .. } = &mut self.records;
        let shaped = context.counters.iter().filter(|(_, it)| it.whole.offered > 0);
        let shaped = shaped.filter_map(|(id, _)| match *id {
            paddlebench_model::StageId::Path(from, to) => Some((from, to)),
            _ => None,
        });
        let used = shaped.chain(aggregator.directions_with_packets());
        let hosts = BTreeSet::from_iter(context.layout.hosts());
        let unprobed = used.filter(|it @ (from, to)| {
            from != to && hosts.contains(to) && !self.network.unshaped.contains_key(it)
        });
        let edges =
            Vec::from_iter(BTreeSet::from_iter(unprobed.map(|(a, b)| (a.min(b), a.max(b)))));
        let Some(&(first, second)) = edges.first() else { return Ok(()) };
        if self.network.spec.any_filtered() {
            let names = [first, second].map(|host| self.trial.scenario.hosts.name(host).to_owned());
            aggregator.invalidate(InvalidReason::Unprobed(names));
            return Ok(());
        }
        self.network.probe_unshaped(self.testbed, &edges).await?;
        self.network.install(self.testbed).await?;
        context.links.extend(self.network.verify(self.testbed, &self.trial.validity()).await?);
        context.links.sort_by_key(|link| (link.from, link.to));
        Ok(self.testbed.hosts.ask_each(&Vec::from_iter(hosts), Request::Reset).await.map(drop)?)
    }
}
