//! A resumed run's trials are pooled with the earlier ones, so they must measure the same thing.

use paddlebench_lab::{Backend, Reach};
use paddlebench_results::{Folder, RunInfo};
use paddlebench_scenario::Fault;

use crate::terminal;

pub(super) fn check_same_rig(folder: &Folder, now: &RunInfo) -> Result<(), Fault> {
    let RunInfo { backend, shaper, hosts, tool_version, .. } = &folder.run;
    let refuse = |how: String, flags: &str| {
        let cause = format!("{} was run {how}", folder.path.display());
        Err(Fault::new(cause, format!("resume it with the same {flags}, or start a new run")))
    };
    if (backend, shaper) != (&now.backend, &now.shaper) {
        return refuse(
            format!("on {backend} with the {shaper} shaper"),
            "`--backend` and `--shaper`",
        );
    }
    // Containers and pods get new addresses each time.
    let keeps_addresses = Backend::named(backend).is_some_and(|it| it.reach == Reach::Machines);
    for (then, now) in hosts.iter().zip(&now.hosts) {
        if then.placement != now.placement {
            let how =
                format!("with {} placed otherwise: [{}]", then.name, then.placement.join(", "));
            return refuse(how, "`--context` and `--inventory`");
        }
        let [was, is] = [then, now].map(|host| host.address.split(':').next().unwrap_or_default());
        if keeps_addresses && was != is {
            return refuse(format!("with {} at {was}, not {is}", then.name), "`--inventory`");
        }
    }
    if *tool_version != now.tool_version {
        terminal::warn(&format!(
            "version {tool_version} ran the earlier trials, and they will be pooled with this one's."
        ));
    }
    Ok(())
}
