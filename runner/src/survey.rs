//! Examines an existing network before the first trial: which hosts can reach each other, their
//! delays, and how their clocks drift.

use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_netcode::{HostId, Layout, Options, Seed, Setup, Value};
use paddlebench_scenario::Scenario;

use crate::error::{Error, TrialError};
use crate::target::{Notice, RunTarget};
use crate::testbed::Testbed;
use crate::{connect, probing};

/// The user is told of any wait that is longer than this.
const SILENT_WAIT: Duration = Duration::from_secs(3);

/// Examines only the hosts and the transports that the selected trials use.
pub(crate) async fn survey(
    testbed: &mut Testbed,
    scenario: &Scenario,
    target: &RunTarget,
) -> Result<(), Error> {
    match probe_network(testbed, scenario, target).await {
        Err(TrialError::Invalid(cause)) => Err(Error::Environment(format!(
            "{cause}; open that port in its firewall, or check its `address`"
        ))),
        outcome => Ok(outcome?),
    }
}

async fn probe_network(
    testbed: &mut Testbed,
    scenario: &Scenario,
    target: &RunTarget,
) -> Result<(), TrialError> {
    tracing::info!("probing the network between the hosts");
    let requirements = &target.requirements;
    let is_used =
        |host: &HostId| requirements.hosts.as_ref().is_none_or(|used| used.contains(host));
    // Hosts that share an agent have the same paths, so the first stands for all.
    let used_of = |hosts: &Vec<usize>| {
        Vec::from_iter(hosts.iter().map(|host| HostId(*host as u16)).filter(is_used))
    };
    let by_first = BTreeMap::from_iter(
        testbed.packing.0.iter().map(used_of).filter_map(|hosts| Some((*hosts.first()?, hosts))),
    );
    let hosts = Vec::from_iter(by_first.keys().copied());
    let mesh = tcp_mesh(scenario, hosts.clone());
    let measured = probing::unshaped(testbed, &hosts, &mesh.layout.edges).await?;
    // Whole milliseconds, so that noise does not pick another tree for each run.
    let rounded = |median: f64| Duration::from_millis(median.round() as u64);
    for ((from, to), path) in measured {
        for (from, to) in
            by_first[&from].iter().flat_map(|from| by_first[&to].iter().map(|to| (*from, *to)))
        {
            testbed.paths.insert((from, to), rounded(path.median));
        }
    }

    if requirements.tcp {
        connect::connect(testbed, &hosts, Some("probe"), &mesh, false, Duration::ZERO).await?;
        testbed.hosts.ask_each(&hosts, paddlebench_control::Request::Reset).await?;
    }
    // Wait, so that the first trial's probes are far enough from these to show the clocks' drift.
    if !testbed.clocks.pairs_to_probe(&hosts).is_empty() {
        // The drift is extrapolated over a whole trial, so the wait grows with the trial's length.
        let watch = requirements.longest_measurement / 10;
        if watch > SILENT_WAIT {
            (target.notify)(Notice::Info(&format!(
                "Watching the clocks drift for {} s.",
                watch.as_secs()
            )));
        }
        tokio::time::sleep(watch).await;
    }
    Ok(())
}

fn tcp_mesh(scenario: &Scenario, hosts: Vec<HostId>) -> Setup {
    let mut options = Options::default();
    options.set("transport", Value::word("tcp"));
    options.set("players", Value::Count(hosts.len() as u64));
    let layout = Layout::mesh(hosts);
    let Scenario { tick_rate, warmup, countdown, .. } = *scenario;
    Setup { me: HostId(0), layout, options, seed: Seed(0), tick_rate, warmup, countdown }
}
