//! Has each host set its names and routes up for programs.

use std::collections::BTreeMap;

use paddlebench_control::{HostKind, Reply, Request};
use paddlebench_lab::{Error, HostLocation};
use paddlebench_netcode::HostId;

use crate::target::{Notice, RunTarget};
use crate::testbed::Testbed;

impl Testbed {
    /// What a host cannot do is a warning, since many programs do without.
    pub(crate) async fn set_up_for_programs(&mut self, target: &RunTarget) -> Result<(), Error> {
        let kind = match self.reach {
            HostLocation::ThisMachine => HostKind::NetworkNamespace,
            HostLocation::Machines => HostKind::Machine,
            _ => HostKind::Container,
        };
        let names = &target.spec.hosts;
        let (all, request) =
            (Vec::from_iter(HostId::all(names.len())), Request::SetUpHost(kind, names.clone()));
        let mut hosts_by_warning: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for (host, reply) in self.hosts.ask_each(&all, request).await? {
            let Reply::Warnings(warnings) = reply else { continue };
            for warning in warnings {
                hosts_by_warning.entry(warning).or_default().push(&names[host.index()]);
            }
        }
        for (warning, hosts) in hosts_by_warning {
            let hosts =
                if hosts.len() == names.len() { "every host".to_owned() } else { hosts.join(", ") };
            (target.notify)(Notice::Warning(&format!("On {hosts}, {warning}.")));
        }
        Ok(())
    }
}
