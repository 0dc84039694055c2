use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::future::{BoxFuture, LocalBoxFuture, join_all};
use paddlebench_control::{
    ChannelError, Credentials, HostFacts, Inbound, Membership, Outbound, Reply, Request, Tunnel,
};
use paddlebench_model::{HostAddresses, IpVersions, RunAddresses};
use paddlebench_netcode::HostId;
use tokio::io::{AsyncRead, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::backend::{Backend, HostLocation};
use crate::error::Error;
use crate::greeting;
use crate::packing::Packing;
use crate::provisioned::{AgentProcess, ProvisionedHosts};
use crate::spec::LabSpec;
use crate::start_options::StartOptions;

const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a back end may take to find out why an agent closed its channel.
const EXIT_REASON_TIMEOUT: Duration = Duration::from_secs(8);
/// How long an agent may take to exit once it is told to.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

type AgentMessage = (HostId, Result<Reply, String>);

/// One host of a [`Lab`].
pub struct Host {
    /// Its name in the scenario.
    pub name: String,
    /// The Kubernetes node that it is on.
    pub node: Option<String>,
    /// What its agent reported about it.
    pub facts: HostFacts,
    /// What a dead run had left here, and is now removed.
    pub cleaned: Vec<String>,
}

/// Where the back end has put a host.
struct Place {
    address: HostAddresses,
    node: Option<String>,
    /// The first host of its agent.
    first: HostId,
}

/// A way to one host for tunnels, on which they wait for nothing that the controller does.
pub struct TunnelChannel {
    /// It does not keep the host's channel open.
    pub requests: mpsc::WeakUnboundedSender<Request>,
    /// Each with its tunnel's number.
    pub messages: mpsc::UnboundedReceiver<(u32, Tunnel)>,
}

/// Hosts with an agent on each, all joined to one run.
pub struct Lab {
    names: Vec<String>,
    hosts: Vec<Host>,
    addresses: RunAddresses,
    control_ports: Vec<u16>,
    /// For each host, the channel to its agent, and its position there if that serves several.
    requests: BTreeMap<HostId, (Outbound<Request>, Option<u16>)>,
    messages: mpsc::UnboundedReceiver<AgentMessage>,
    /// Records that arrived while replies were awaited.
    pending_records: VecDeque<(HostId, Reply)>,
    tunnel_messages: Option<mpsc::UnboundedReceiver<(u32, Tunnel)>>,
    listeners: JoinSet<()>,
    local_agents: Vec<u32>,
    teardown: LocalBoxFuture<'static, ()>,
}

impl Lab {
    /// Creates the hosts, starts their agents and tells each where the others are.
    pub async fn open(
        backend: &Backend,
        spec: &LabSpec,
        options: &StartOptions,
    ) -> Result<Self, Error> {
        crate::process::raise_file_limit(spec.hosts.len())?;
        tracing::info!(backend = backend.name, hosts = spec.hosts.len(), agent = ?spec.agent_binary()?, "creating hosts");
        let packing = options.packing.clone().unwrap_or(Packing::none(spec.hosts.len()));
        let of_agents = packing.spec_of_agents(backend, spec)?;
        let ProvisionedHosts { agents, local_agents, control_ports, teardown } =
            (backend.start)(&of_agents, options).await?;
        let mut places = BTreeMap::new();
        for (agent, hosts) in agents.iter().zip(&packing.0) {
            let first = HostId(hosts[0] as u16);
            for host in hosts.iter().map(|host| HostId(*host as u16)) {
                let address =
                    backend.address_of_host.map_or(agent.address, |address| address(host.0));
                places.insert(host, Place { address, node: agent.node.clone(), first });
            }
        }
        let (sender, messages) = mpsc::unbounded_channel();
        let (tunnels, tunnel_messages) = mpsc::unbounded_channel();
        let mut lab = Self {
            tunnel_messages: Some(tunnel_messages),
            names: spec.hosts.clone(),
            hosts: Vec::new(),
            control_ports,
            requests: BTreeMap::new(),
            addresses: RunAddresses { ip: options.ip, hosts: Vec::new() },
            messages,
            pending_records: VecDeque::new(),
            listeners: JoinSet::new(),
            local_agents,
            teardown,
        };
        let mut outcome = Ok(());
        for (hosts, greeted) in packing.0.iter().zip(join_all(agents.into_iter().map(greet)).await)
        {
            let hosts = Vec::from_iter(hosts.iter().map(|host| HostId(*host as u16)));
            let (host, is_shared) = (hosts[0], hosts.len() > 1);
            match greeted {
                Ok((inbound, requests, ending)) => {
                    if is_shared {
                        let _ = requests.send(Request::ServeHosts(hosts.len() as u16));
                    }
                    for (position, host) in (0..).zip(&hosts) {
                        lab.requests
                            .insert(*host, (requests.clone(), is_shared.then_some(position)));
                    }
                    lab.listeners.spawn(listen(
                        hosts,
                        inbound,
                        ending,
                        sender.clone(),
                        tunnels.clone(),
                    ));
                }
                Err(cause) => {
                    outcome = outcome.and(Err(Error::Start { host: lab.name(host), cause }))
                }
            }
        }
        if outcome.is_ok() {
            outcome = lab.join(places, backend, &of_agents).await;
        }
        match outcome {
            Ok(()) => Ok(lab),
            Err(error) => {
                lab.close().await;
                Err(error)
            }
        }
    }

    /// The hosts, in the order of the spec.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// The hosts' addresses.
    pub fn addresses(&self) -> &RunAddresses {
        &self.addresses
    }

    /// The TCP ports that carry the control channel, and so must not be shaped.
    pub fn control_ports(&self) -> &[u16] {
        &self.control_ports
    }

    /// The lab's one channel for tunnels. `None` once it is taken, or if the host shares its agent.
    pub fn take_tunnel_channel(&mut self, host: HostId) -> Option<TunnelChannel> {
        let (requests, None) = &self.requests[&host] else { return None };
        Some(TunnelChannel {
            requests: requests.downgrade(),
            messages: self.tunnel_messages.take()?,
        })
    }

    /// Sends a request that gets no reply.
    pub fn tell(&self, host: HostId, request: Request) {
        // If the agent is gone, its listener says why.
        let (channel, position) = &self.requests[&host];
        for message in position.map(Request::NextIsFor).into_iter().chain([request]) {
            let _ = channel.send(message);
        }
    }

    /// Sends each host its request, and waits for all the replies.
    pub async fn ask(
        &mut self,
        requests: impl IntoIterator<Item = (HostId, Request)>,
    ) -> Result<BTreeMap<HostId, Reply>, Error> {
        let mut asked = 0;
        for (host, request) in requests {
            self.tell(host, request);
            asked += 1;
        }
        let mut replies = BTreeMap::new();
        while replies.len() < asked {
            match self.receive().await? {
                record if record.1.is_record() => self.pending_records.push_back(record),
                (host, reply) => drop(replies.insert(host, reply)),
            }
        }
        Ok(replies)
    }

    /// Sends each of `hosts` the same request, and waits for all the replies.
    pub async fn ask_each(
        &mut self,
        hosts: &[HostId],
        request: Request,
    ) -> Result<BTreeMap<HostId, Reply>, Error> {
        self.ask(hosts.iter().map(|host| (*host, request.clone()))).await
    }

    /// Waits for the next message that an agent sends unasked. It is safe to cancel.
    pub async fn next_record(&mut self) -> Result<(HostId, Reply), Error> {
        match self.pending_records.pop_front() {
            Some(record) => Ok(record),
            None => self.receive().await,
        }
    }

    /// Takes the records that arrived while replies were awaited.
    pub fn take_records(&mut self) -> VecDeque<(HostId, Reply)> {
        std::mem::take(&mut self.pending_records)
    }

    /// Closes the control channels, which makes each agent undo its changes and exit, and removes
    /// the hosts.
    pub async fn close(mut self) {
        tracing::info!("removing the hosts");
        self.requests.clear();
        crate::process::kill_programs_of(&self.local_agents);
        let _ =
            timeout(EXIT_TIMEOUT, async { while self.listeners.join_next().await.is_some() {} })
                .await;
        self.listeners.shutdown().await;
        self.teardown.await;
    }

    async fn join(
        &mut self,
        places: BTreeMap<HostId, Place>,
        backend: &Backend,
        spec: &LabSpec,
    ) -> Result<(), Error> {
        let everyone = Vec::from_iter(places.keys().copied());
        let firsts =
            Vec::from_iter(everyone.iter().copied().filter(|host| places[host].first == *host));
        // A machine that is examined alone has no peer to agree with.
        if places.len() == 1 && places.values().all(|place| place.address.v4.is_none()) {
            self.addresses.ip = IpVersions::V6;
        }
        let ip = self.addresses.ip;
        for (host, Place { address, .. }) in &places {
            address.check(ip).map_err(|cause| Error::Start {
                host: self.name(*host),
                cause: cause.to_owned(),
            })?;
        }
        let is_borrowed = backend.reach == HostLocation::Machines;
        let inspect = |host: &HostId| {
            (*host, Request::Inspect(places[host].address.v4.filter(|_| is_borrowed)))
        };
        let facts = self.ask(firsts.iter().map(inspect)).await?;
        // A dead run's qdisc would shape this run too, even on an unshaped network.
        let networks = if backend.address_of_host.is_some() { &everyone } else { &firsts };
        let mut cleaned = self.ask_each(networks, Request::Clean { is_borrowed }).await?;
        let ports = self.ask_each(&everyone, Request::Bind(ip, spec.ports.clone())).await?;
        for ((host, Place { address, node, first }), port) in
            places.into_iter().zip(ports.into_values())
        {
            let cleaned = cleaned.remove(&host).unwrap_or(Reply::Cleaned(Vec::new()));
            let (Some(Reply::Facts(facts)), Reply::Bound(port), Reply::Cleaned(cleaned)) =
                (facts.get(&first).cloned(), port, cleaned)
            else {
                return Err(Error::Start {
                    host: self.name(host),
                    cause: ChannelError::Garbled.to_string(),
                });
            };
            self.addresses.hosts.push(HostAddresses {
                port,
                interface_v4: facts.interface_v4,
                ..address
            });
            let address = self.addresses.data_socket(host);
            tracing::info!(host = self.name(host), %address, kernel = facts.kernel, "the agent is ready");
            self.hosts.push(Host { name: self.name(host), node, facts, cleaned });
        }
        let credentials = Credentials::generate().map_err(Error::cannot("make the run's keys"))?;
        let addresses = self.addresses.clone();
        let join = |me| {
            let (addresses, credentials) = (addresses.clone(), credentials.clone());
            (me, Request::Join(Membership { me, addresses, credentials }))
        };
        self.ask(everyone.into_iter().map(join)).await.map(drop)
    }

    async fn receive(&mut self) -> Result<(HostId, Reply), Error> {
        match self.messages.recv().await {
            Some((host, Ok(Reply::Failed(cause)))) => {
                Err(Error::Refused { host: self.name(host), cause })
            }
            Some((host, Err(cause))) => {
                tracing::warn!(host = self.name(host), cause, "the agent died");
                Err(Error::Died { host: self.name(host), cause })
            }
            Some((host, Ok(reply))) => Ok((host, reply)),
            None => Err(Error::Environment("every agent is gone".to_owned())),
        }
    }

    fn name(&self, host: HostId) -> String {
        self.names[host.index()].clone()
    }
}

type Stream = BufReader<Box<dyn AsyncRead + Send + Unpin>>;
type Ending = BoxFuture<'static, String>;

async fn greet(
    agent: AgentProcess,
) -> Result<(Inbound<Stream, Reply>, Outbound<Request>, Ending), String> {
    let mut stdout = BufReader::new(agent.stdout);
    match timeout(GREETING_TIMEOUT, greeting::expect_agent(&mut stdout)).await {
        Ok(Some(version)) => version?,
        Ok(None) => return Err(explain_exit(agent.ending, ChannelError::Closed).await),
        Err(_) => return Err(format!("it did not answer within {} s", GREETING_TIMEOUT.as_secs())),
    }
    let (inbound, requests) = paddlebench_control::open(stdout, agent.stdin);
    Ok((inbound, requests, agent.ending))
}

async fn listen(
    hosts: Vec<HostId>,
    mut inbound: Inbound<Stream, Reply>,
    ending: Ending,
    sender: mpsc::UnboundedSender<AgentMessage>,
    tunnels: mpsc::UnboundedSender<(u32, Tunnel)>,
) {
    let mut host = hosts[0];
    let cause = loop {
        match inbound.receive().await {
            Ok(Reply::NextIsFrom(position)) => match hosts.get(usize::from(position)) {
                Some(next) => host = *next,
                None => break ChannelError::Garbled.to_string(),
            },
            Ok(Reply::Tunnel(number, message)) => drop(tunnels.send((number, message))),
            Ok(reply) => drop(sender.send((host, Ok(reply)))),
            Err(broken @ (ChannelError::Silent | ChannelError::Garbled)) => {
                break broken.to_string();
            }
            Err(broken) => break explain_exit(ending, broken).await,
        }
    };
    let _ = sender.send((hosts[0], Err(cause)));
}

async fn explain_exit(ending: Ending, broken: ChannelError) -> String {
    timeout(EXIT_REASON_TIMEOUT, ending).await.unwrap_or_else(|_| broken.to_string())
}
