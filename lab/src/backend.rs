use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::{BoxFuture, LocalBoxFuture};
use paddlebench_scenario::Inventory;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{ClusterOptions, Error};

/// Every back end that `--backend` can name.
pub static BACKENDS: &[&Backend] =
    &[&crate::netns::BACKEND, &crate::docker::BACKEND, &crate::ssh::BACKEND, &crate::k8s::BACKEND];

type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;

/// Where a back end's hosts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// They see this machine's files and programs.
    ThisMachine,
    /// On one machine, and a network of our own.
    OneDaemon,
    /// The inventory's machines, which outlive a run.
    Machines,
    /// It is contacted only when it is asked for by name.
    Cluster,
}

pub struct Backend {
    pub name: &'static str,
    pub reach: Reach,
    /// Its hosts are containers, so they can hold an image of the user's.
    pub has_images: bool,
    /// Whether `auto` should take it.
    pub(crate) volunteers: fn() -> LocalBoxFuture<'static, bool>,
    pub(crate) settle: fn(&mut Order) -> Pending<Option<String>>,
    pub(crate) start: fn(&Order) -> Pending<Site>,
    pub(crate) sweep: fn(&Order) -> Pending<Vec<String>>,
    /// What its janitor does.
    pub(crate) remove_run: fn(&str) -> Pending<()>,
}

impl Backend {
    /// A back end whose hosts are local and leave nothing behind.
    pub(crate) const PLAIN: Self = Self {
        name: "",
        reach: Reach::ThisMachine,
        has_images: false,
        settle: |_| Box::pin(async { Ok(None) }),
        volunteers: || Box::pin(async { false }),
        start: |_| Box::pin(async { Err(Error::Usage("this back end makes no hosts".to_owned())) }),
        sweep: |_| Box::pin(async { Ok(Vec::new()) }),
        remove_run: |_| Box::pin(async { Ok(()) }),
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        BACKENDS.iter().copied().find(|backend| backend.name == name)
    }

    /// Docker where a local daemon answers, else namespaces; and those too for programs that name
    /// no image, which can only be this machine's.
    pub async fn auto(needs_this_machine: bool) -> &'static Self {
        for backend in BACKENDS.iter().filter(|_| !needs_this_machine) {
            if (backend.volunteers)().await {
                return backend;
            }
        }
        &crate::netns::BACKEND
    }

    /// Whether its hosts are joined by a network that is not ours, with delays and firewalls of its own.
    pub fn has_real_paths(&self) -> bool {
        matches!(self.reach, Reach::Machines | Reach::Cluster)
    }

    /// Fixes what the order leaves to settings that may change during a run, and gives what the
    /// user should be told before anything is made.
    pub async fn settle(&self, order: &mut Order) -> Result<Option<String>, Error> {
        (self.settle)(order).await
    }

    /// Removes what dead runs left, and says what that was.
    pub async fn sweep(&self, order: &Order) -> Result<Vec<String>, Error> {
        (self.sweep)(order).await
    }
}

/// What a lab is to be made of.
#[derive(Clone, Debug)]
pub struct Order {
    pub hosts: Vec<String>,
    /// Agents get the privileges for shaping only if this is set.
    pub shaped: bool,
    pub runs_programs: bool,
    /// By host, where it is to hold more than the agent.
    pub images: BTreeMap<String, String>,
    pub ports: RangeInclusive<u16>,
    /// By default, this program is the agent too.
    pub agent_binary: Option<PathBuf>,
    pub inventory: Option<Inventory>,
    pub ssh_config: Option<PathBuf>,
    pub cluster: ClusterOptions,
    /// The longest that hosts may live, where something can see to that.
    pub lifetime: Duration,
}

impl Order {
    /// Where in a cluster the host was asked to be. Trials from two placements must not be pooled.
    pub fn placement(&self, host: &str) -> Vec<String> {
        let machine = self.inventory.as_ref().and_then(|all| all.machine(host).ok());
        let labels = machine.into_iter().flat_map(|machine| &machine.node_selector);
        let context = self.cluster.context.iter().map(|name| format!("context {name}"));
        context.chain(labels.map(|(label, value)| format!("{label}={value}"))).collect()
    }

    pub(crate) fn agent_binary(&self) -> Result<PathBuf, Error> {
        self.agent_binary.clone().map_or_else(own_binary, Ok)
    }
}

pub(crate) fn new_run_id() -> Result<String, Error> {
    Ok(format!("{:08x}", getrandom::u32().map_err(Error::cannot("name the run"))?))
}

pub(crate) fn own_binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(Error::cannot("find this program's own file"))
}

/// The hosts that a back end has made, in the order asked for.
pub(crate) struct Site {
    pub(crate) agents: Vec<Attached>,
    /// TCP ports by which the control channel crosses the hosts' own network.
    pub(crate) control_ports: Vec<u16>,
    /// Runs after the agents have been told to go, and removes whatever is left.
    pub(crate) teardown: LocalBoxFuture<'static, ()>,
}

/// An agent that has been started, and may not have greeted yet.
pub(crate) struct Attached<R = Box<dyn AsyncRead + Send + Unpin>> {
    /// Where the other hosts reach it.
    pub(crate) address: Ipv4Addr,
    /// The cluster's machine that it is on.
    pub(crate) node: Option<String>,
    pub(crate) stdout: R,
    pub(crate) stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Resolves once the agent has ended, to how it did. Dropping it abandons the agent.
    pub(crate) ending: BoxFuture<'static, String>,
}
