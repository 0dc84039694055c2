use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::options::SHARED;
use crate::{HostId, OptionError, OptionSpec, Options, Peer, Rate, Setup, TransportKind, Value};

/// Every protocol that a scenario can name.
pub static PROTOCOLS: &[&Protocol] = &[
    &crate::probe::PROTOCOL,
    &crate::arrow::PROTOCOL,
    &crate::client_server::PROTOCOL,
    &crate::baselines::sequencer::PROTOCOL,
    &crate::baselines::flood::PROTOCOL,
    &crate::baselines::lockstep::PROTOCOL,
    &crate::command::PROTOCOL,
];

/// The one-way delay from one host to another.
pub type Delays<'a> = &'a dyn Fn(HostId, HostId) -> Duration;

/// What the harness needs to know of a protocol.
#[derive(Debug)]
pub struct Protocol {
    pub name: &'static str,
    /// Inputs pass a receive queue and have one total order, told by `Event::Ordered`.
    pub has_receive_queue: bool,
    /// Every other player confirms each input, and a player's own are not delivered to it.
    pub echoes: bool,
    /// The user's programs play, over transports of their own.
    pub runs_programs: bool,
    /// Every input arrives in the end even over a lossy transport.
    pub(crate) repairs_loss: bool,
    /// Why the protocol needs reliable ordered links, if it does.
    pub(crate) needs_order: Option<&'static str>,
    pub(crate) options: &'static [OptionSpec],
    pub(crate) check: fn(&Options, hosts: usize, Rate) -> Result<(), OptionError>,
    pub(crate) layout: fn(&Options, hosts: usize, Delays) -> Layout,
    /// The longest that it keeps an input back on purpose, on its whole way.
    pub(crate) longest_hold: fn(&Setup) -> Duration,
    pub(crate) build: fn(&Setup) -> Box<dyn Peer>,
}

impl Protocol {
    /// What most protocols have in common.
    pub(crate) const PLAIN: Self = Self {
        name: "",
        has_receive_queue: false,
        echoes: false,
        runs_programs: false,
        repairs_loss: false,
        needs_order: None,
        options: &[],
        check: |_, _, _| Ok(()),
        layout: mesh,
        longest_hold: |_| Duration::ZERO,
        build: |_| unreachable!("every protocol builds its own peers"),
    };

    pub fn named(name: &str) -> Option<&'static Self> {
        PROTOCOLS.iter().copied().find(|protocol| protocol.name == name)
    }

    pub fn options(&self) -> impl Iterator<Item = &'static OptionSpec> + use<> {
        if self.runs_programs { &[] } else { SHARED }.iter().chain(self.options)
    }

    /// Fills in the defaults and checks that the options go together.
    pub fn resolve(
        &self,
        mut options: Options,
        hosts: usize,
        tick_rate: Rate,
    ) -> Result<Options, OptionError> {
        for spec in self.options() {
            match (spec.default)(&options, hosts, tick_rate) {
                None => options.remove(spec.key),
                Some(default) if options.get(spec.key).is_none() => options.set(spec.key, default),
                Some(_) => {}
            }
        }
        self.check_transport(&options)?;
        if options.count("players") > hosts {
            let cause =
                format!("{} players need more than {hosts} hosts", options.count("players"));
            return Err(OptionError::new("players", cause, "add hosts, or lower `players`"));
        }
        (self.check)(&options, hosts, tick_rate)?;
        Ok(options)
    }

    /// Who plays and who talks to whom, given resolved options.
    pub fn layout(&self, options: &Options, hosts: usize, delays: Delays) -> Layout {
        (self.layout)(options, hosts, delays)
    }

    pub fn build(&self, setup: &Setup) -> Box<dyn Peer> {
        (self.build)(setup)
    }

    pub fn longest_hold(&self, setup: &Setup) -> Duration {
        (self.longest_hold)(setup)
    }

    /// The most that any message is padded to.
    pub fn largest_padding(&self, options: &Options) -> usize {
        self.sizes().map(|spec| options.count(spec.key)).max().unwrap_or(0)
    }

    /// Whether waiting long enough brings every input to every player.
    pub fn delivers_everything(&self, transport: TransportKind) -> bool {
        self.repairs_loss || transport.is_reliable()
    }

    fn sizes(&self) -> impl Iterator<Item = &'static OptionSpec> {
        self.options().filter(|spec| spec.kind == crate::OptionKind::Bytes)
    }

    fn check_transport(&self, options: &Options) -> Result<(), OptionError> {
        let transport = options.transport();
        if let Some(reason) = self.needs_order.filter(|_| !transport.is_ordered()) {
            let (protocol, transport) = (self.name, transport.name());
            let cause = format!("{protocol} cannot run over {transport}: {reason}");
            return Err(OptionError::new("transport", cause, "use `quic` or `tcp`"));
        }
        let limit = TransportKind::DATAGRAM_LIMIT;
        for spec in self.sizes() {
            let size = options.count(spec.key);
            if size > limit && !transport.is_reliable() {
                let cause = format!("{size} bytes do not fit one {} packet", transport.name());
                let mend = format!("use {limit} bytes at most, or a stream transport");
                return Err(OptionError::new(spec.key, cause, mend));
            }
        }
        Ok(())
    }
}

pub(crate) fn every_host(_: &Options, hosts: usize, _: Rate) -> Option<Value> {
    Some(Value::Count(hosts as u64))
}

pub(crate) fn needs_company(options: &Options, _: usize, _: Rate) -> Result<(), OptionError> {
    match options.count("players") {
        1 => Err(OptionError::new(
            "players",
            "one player has nobody to send to".into(),
            "use 2 or more",
        )),
        _ => Ok(()),
    }
}

/// Every player talks to every other.
pub(crate) fn mesh(options: &Options, _: usize, _: Delays) -> Layout {
    Layout::mesh(HostId::all(options.count("players")).collect())
}

/// Who plays, and which hosts talk to each other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// In ascending order.
    pub players: Vec<HostId>,
    pub edges: Vec<(HostId, HostId)>,
    /// The server, or the root of the tree.
    pub hub: Option<HostId>,
    /// The longest delay between two hosts along the tree, where there is one.
    pub tmax: Option<Duration>,
}

impl Layout {
    /// `players` are in ascending order.
    pub fn mesh(players: Vec<HostId>) -> Self {
        let edges =
            players.iter().enumerate().flat_map(|(at, b)| players[..at].iter().map(|a| (*a, *b)));
        Self { edges: edges.collect(), players, hub: None, tmax: None }
    }

    pub fn neighbours(&self, host: HostId) -> Vec<HostId> {
        self.directions().filter(|(from, _)| *from == host).map(|(_, to)| to).collect()
    }

    /// Both directions of every edge.
    pub fn directions(&self) -> impl Iterator<Item = (HostId, HostId)> + '_ {
        self.edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)])
    }

    /// Players, relays and servers, in ascending order.
    pub fn hosts(&self) -> Vec<HostId> {
        let mut hosts: Vec<HostId> = self.directions().map(|(from, _)| from).collect();
        hosts.extend(&self.players);
        hosts.sort();
        hosts.dedup();
        hosts
    }

    /// Tmax under other delays than those that the tree was made for.
    pub fn tmax_under(&self, delays: Delays) -> Option<Duration> {
        self.tmax.and_then(|_| crate::arrow::tree::tmax(&self.edges, delays))
    }

    /// Which paddle a host plays.
    pub fn seat(&self, host: HostId) -> Option<usize> {
        self.players.binary_search(&host).ok()
    }
}
