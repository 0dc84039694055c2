//! Going on with a run that was interrupted.

use std::collections::BTreeMap;

use paddlebench_lab::{Backend, HostLocation};
use paddlebench_results::{Folder, RunInfo, column};
use paddlebench_scenario::{Diagnostic, Trial};

/// A trial that still has to be run.
pub struct PendingTrial<'a> {
    /// The trial.
    pub trial: Trial<'a>,
    /// 1, or 2 if an invalid first attempt is already stored.
    pub next_attempt: u32,
}

/// The trials that `earlier`, the folder being resumed, has not finished.
pub fn pending_trials<'a>(trials: &[Trial<'a>], earlier: Option<&Folder>) -> Vec<PendingTrial<'a>> {
    let mut is_finished = BTreeMap::new();
    for row in earlier.iter().flat_map(|folder| &folder.summary) {
        is_finished.insert(row.get(column::TRIAL), row.is_final());
    }
    let mut pending = Vec::new();
    for &trial in trials {
        match is_finished.get(&Some(trial.number.into())) {
            None => pending.push(PendingTrial { trial, next_attempt: 1 }),
            Some(false) => pending.push(PendingTrial { trial, next_attempt: 2 }),
            Some(true) => {}
        }
    }
    pending
}

/// New trials are merged with the earlier ones, so both must be measured on the same hosts.
pub(crate) fn check_same_hosts(earlier: &Folder, now: &RunInfo) -> Result<(), Diagnostic> {
    let RunInfo { backend, shaper, hosts, tool_version, .. } = &earlier.run;
    let refuse = |how: String, flags: &str| {
        let cause = format!("{} was run {how}", earlier.path.display());
        Err(Diagnostic::new(cause, format!("resume it with the same {flags}, or start a new run")))
    };
    if (backend, shaper) != (&now.backend, &now.shaper) {
        return refuse(
            format!("on {backend} with the {shaper} shaper"),
            "`--backend` and `--shaper`",
        );
    }
    // Containers and pods get new addresses each time.
    let keeps_addresses =
        Backend::named(backend).is_some_and(|backend| backend.reach == HostLocation::Machines);
    for (old, new) in hosts.iter().zip(&now.hosts) {
        if old.placement != new.placement {
            let how = format!("with {} placed otherwise: [{}]", old.name, old.placement.join(", "));
            return refuse(how, "`--context` and `--inventory`");
        }
        let [old_ip, new_ip] =
            [old, new].map(|host| host.address.rsplit_once(':').unwrap_or_default().0);
        // A host with a placement may be another machine on each network.
        if keeps_addresses && old.placement.is_empty() && old_ip != new_ip {
            return refuse(format!("with {} at {old_ip}, not {new_ip}", old.name), "`--inventory`");
        }
    }
    if *tool_version != now.tool_version {
        return refuse(format!("by version {tool_version}"), "version of paddlebench");
    }
    Ok(())
}
