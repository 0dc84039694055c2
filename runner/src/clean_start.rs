//! Keeps one trial from showing in the next. Users' programs can leave anything behind, so they get new
//! hosts. Machines that cannot be made anew, and hosts of the built-in protocols, forget what the kernel
//! has learnt.

use paddlebench_control::{Caches, Reply, Request};
use paddlebench_lab::HostLocation;
use paddlebench_netcode::{HostId, TransportKind};
use paddlebench_scenario::Trial;

use crate::error::Error;
use crate::runner::Runner;
use crate::testbed::Testbed;

/// What the last trial may have left on its hosts.
#[derive(Clone, Copy)]
pub(crate) struct Traces {
    ran_programs: bool,
    caches: Caches,
}

impl Traces {
    fn of(trial: &Trial) -> Self {
        let (links, ran_programs) =
            (trial.network.spec(&trial.scenario.hosts), trial.point.kind.is_programs());
        let has_tcp =
            trial.point.options.transport() == TransportKind::Tcp || links.any_cross_traffic();
        let caches = Caches {
            path_mtus: links.lowest_mtu().is_some(),
            tcp_metrics: ran_programs || has_tcp,
        };
        Self { ran_programs, caches }
    }
}

impl Runner {
    /// Hosts for one attempt at `trial`.
    pub(crate) async fn clean_testbed(&mut self, trial: &Trial<'_>) -> Result<&mut Testbed, Error> {
        let coming = Traces::of(trial);
        if let Some(testbed) = &mut self.testbed
            && let Some(last) = testbed.traces
        {
            let is_borrowed = testbed.reach == HostLocation::Machines;
            let needs_new_hosts = !is_borrowed && (last.ran_programs || coming.ran_programs);
            let left = if needs_new_hosts { None } else { testbed.flush(last.caches).await };
            match left {
                Some(left) if is_borrowed && left.path_mtus => {
                    let cause = "a machine keeps the last trial's path MTU, since its /proc/sys is read-only; \
                        run one network at a time with `--only`, ten minutes apart";
                    return Err(Error::Environment(cause.to_owned()));
                }
                Some(left) if is_borrowed || left == Caches::default() => {}
                // Containers take long to remove, and nothing waits for their place.
                _ if testbed.reach == HostLocation::OneDaemon => {
                    let old = self.testbed.take().expect("it was matched");
                    let new = self.testbed(trial.scenario, trial.network);
                    tokio::join!(old.hosts.close(), new).1?;
                }
                _ => self.close().await,
            }
        }
        let testbed = self.testbed(trial.scenario, trial.network).await?;
        if testbed.traces.replace(coming).is_none() && testbed.has_real_paths() {
            // The survey, or whatever ran on the machines before.
            testbed.flush(Caches::ALL).await;
        }
        Ok(testbed)
    }
}

impl Testbed {
    /// Returns what some host could not empty, or `None` if an agent has died.
    async fn flush(&mut self, caches: Caches) -> Option<Caches> {
        let (hosts, mut left) =
            (Vec::from_iter(HostId::all(self.hosts.all().len())), Caches::default());
        if caches != left {
            for reply in
                self.hosts.ask_each(&hosts, Request::Flush(caches)).await.ok()?.into_values()
            {
                let Reply::Unflushed(Caches { path_mtus, tcp_metrics }) = reply else { continue };
                left = Caches {
                    path_mtus: left.path_mtus || path_mtus,
                    tcp_metrics: left.tcp_metrics || tcp_metrics,
                };
            }
        }
        Some(left)
    }
}
