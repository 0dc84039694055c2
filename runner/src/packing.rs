//! Choosing which hosts share an agent.

use paddlebench_lab::{Error, HostLocation, Packing};
use paddlebench_model::ShaperKind;
use paddlebench_netcode::HostId;
use paddlebench_scenario::Machine;

use crate::target::RunTarget;

/// Up to this many hosts, each gets a process of its own.
pub const SMALL_RUN: usize = 16;
/// A cluster has many cores, so it is packed only near the 110 pods that a node takes by default.
const SMALL_CLUSTER_RUN: usize = 100;
const HOSTS_PER_POD: usize = 64;
/// With more, the agent cannot keep time even beside programs that only sleep.
const PROGRAM_HOSTS_PER_CORE: usize = 200;

pub(crate) fn choose(target: &RunTarget) -> Result<Packing, Error> {
    let (reach, hosts) = (target.provider.reach(), target.spec.hosts.len());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runs_crowd = target.requirements.programs && target.requirements.hubs.is_some();
    let room = PROGRAM_HOSTS_PER_CORE * cores;
    if runs_crowd && hosts > room && reach == HostLocation::ThisMachine {
        return Err(Error::Usage(format!(
            "{hosts} hosts of programs are too many for this machine's cores, which can serve at most {room}; use fewer hosts or more machines"
        )));
    }
    let most = match (target.hosts_per_agent, obstacle(target)) {
        (Some(2..), Some(obstacle)) => {
            return Err(Error::Usage(format!(
                "hosts cannot share an agent here: {obstacle}; leave `--pack` out"
            )));
        }
        (Some(most), _) => most,
        (None, Some(_)) => 1,
        (None, None) => match reach {
            HostLocation::Machines if hosts > SMALL_RUN || target.spec.shaped => hosts,
            HostLocation::Cluster if hosts > SMALL_CLUSTER_RUN => HOSTS_PER_POD,
            HostLocation::ThisMachine | HostLocation::OneDaemon if hosts > SMALL_RUN => hosts,
            _ => 1,
        },
    };
    match reach {
        _ if most <= 1 => Ok(Packing::none(hosts)),
        HostLocation::ThisMachine => {
            Ok(Packing(Vec::from_iter(0..hosts).chunks(most).map(Vec::from).collect()))
        }
        HostLocation::Machines => over_machines(target, most),
        HostLocation::OneDaemon | HostLocation::Cluster => Ok(into_containers(target, most)),
    }
}

fn obstacle(RunTarget { provider, shaper, requirements, .. }: &RunTarget) -> Option<&'static str> {
    let shapes_datagrams = requirements.shaping && provider.reach() != HostLocation::ThisMachine;
    if requirements.hubs.is_none() {
        Some("only those of trials can")
    } else if requirements.programs && provider.reach() != HostLocation::ThisMachine {
        Some("programs need namespaces of their own, which only the back end `netns` gives them")
    } else if requirements.captures && provider.reach() != HostLocation::ThisMachine {
        Some("`--pcap` needs one for each")
    } else if shapes_datagrams && (requirements.gateways || requirements.mtus) {
        Some("they would share an address, and then have no NAT, firewall or MTU of their own")
    } else if shapes_datagrams && (requirements.tcp || requirements.cross_traffic) {
        Some("they would share an address, and then TCP cannot be shaped")
    } else if shapes_datagrams && *shaper == Some(ShaperKind::Netem) {
        Some("they would share an address, and then netem cannot tell them apart")
    } else {
        None
    }
}

/// A hub gets a container of its own, and only hosts that the inventory places alike share one.
fn into_containers(target: &RunTarget, most: usize) -> Packing {
    let mut agents: Vec<Vec<usize>> = Vec::new();
    for host in 0..target.spec.hosts.len() {
        let has_room = |others: &&mut Vec<usize>| {
            others.len() < most
                && !is_hub(target, others[0])
                && machine(target, others[0]) == machine(target, host)
        };
        match agents.iter_mut().filter(|_| !is_hub(target, host)).find(has_room) {
            Some(others) => others.push(host),
            None => agents.push(vec![host]),
        }
    }
    Packing(agents)
}

/// Each machine gets one agent. In a large run, or on request, the hosts that the inventory lacks
/// are dealt out to the machines that have no hub.
fn over_machines(target: &RunTarget, most: usize) -> Result<Packing, Error> {
    let hosts = target.spec.hosts.len();
    let (named, unnamed): (Vec<usize>, Vec<usize>) =
        (0..hosts).partition(|host| machine(target, *host).is_some());
    let may_deal = hosts > SMALL_RUN || target.hosts_per_agent.is_some();
    if named.is_empty() || !unnamed.is_empty() && !may_deal {
        return Ok(Packing::none(hosts));
    }
    let mut agents: Vec<Vec<usize>> = Vec::new();
    for host in named {
        match agents.iter_mut().find(|others| machine(target, others[0]) == machine(target, host)) {
            Some(others) => others.push(host),
            None => agents.push(vec![host]),
        }
    }
    for host in unnamed {
        let load = |others: &&mut Vec<usize>| {
            (others.len() >= most, others.iter().any(|it| is_hub(target, *it)), others.len())
        };
        agents.iter_mut().min_by_key(load).expect("a host is named").push(host);
    }
    let packing = Packing(agents);
    if packing.largest() > most {
        return Err(Error::Usage(format!(
            "a machine would get {} hosts, and `--pack` allows {most}; raise it, or add machines",
            packing.largest()
        )));
    }
    Ok(packing)
}

fn machine(target: &RunTarget, host: usize) -> Option<&Machine> {
    target.spec.inventory.as_ref()?.machine(&target.spec.hosts[host]).ok()
}

fn is_hub(target: &RunTarget, host: usize) -> bool {
    target.requirements.hubs.as_ref().is_some_and(|hubs| hubs.contains(&HostId(host as u16)))
}
