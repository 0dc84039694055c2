use std::time::Duration;

use crate::options::COMMON_OPTIONS;
use crate::{
    HostId, Layout, OptionError, OptionSpec, Options, Peer, Rate, Setup, TransportKind, Value,
};

/// The one-way delay from one host to another.
pub type Delays<'a> = &'a dyn Fn(HostId, HostId) -> Duration;

/// A protocol that scenarios can name: its options, its layout, and how to create its peers.
#[derive(Debug)]
pub struct Protocol {
    /// The name that a workload's `protocol` key gives.
    pub name: &'static str,
    /// Whether inputs pass a receive queue and have one total order, which `Event::Ordered`
    /// reports.
    pub has_receive_queue: bool,
    /// Whether every other player echoes each input, and a player does not deliver its own.
    pub echoes: bool,
    /// Every input arrives in the end even over a lossy transport.
    pub(crate) repairs_loss: bool,
    /// Why the protocol needs reliable ordered links, if it does.
    pub(crate) needs_order: Option<&'static str>,
    pub(crate) options: &'static [OptionSpec],
    pub(crate) extra_options: &'static [OptionSpec],
    pub(crate) check: fn(&Options, hosts: usize, Rate) -> Result<(), OptionError>,
    pub(crate) layout: fn(&Options, hosts: usize, Delays) -> Layout,
    /// The longest time for which it holds an input back on purpose, over all hops.
    pub(crate) longest_hold: fn(&Setup) -> Duration,
    pub(crate) build: fn(&Setup) -> Box<dyn Peer>,
}

impl Protocol {
    /// The defaults of every field.
    pub(crate) const DEFAULTS: Self = Self {
        name: "",
        has_receive_queue: false,
        echoes: false,
        repairs_loss: false,
        needs_order: None,
        options: &[],
        extra_options: &[],
        check: |_, _, _| Ok(()),
        layout: mesh,
        longest_hold: |_| Duration::ZERO,
        build: |_| unreachable!("every protocol builds its own peers"),
    };

    /// Declares a protocol whose peers are made by `build`.
    ///
    /// By default every host plays, each is connected to every other, and any transport is allowed.
    /// The workload gets the options `transport`, `congestion`, `input_size` and `players`.
    pub const fn new(name: &'static str, build: fn(&Setup) -> Box<dyn Peer>) -> Self {
        Self {
            name,
            build,
            options: &[crate::PLAYERS],
            check: require_two_players,
            ..Self::DEFAULTS
        }
    }

    /// Adds options. Each becomes a workload key that can be swept, and a column of the results.
    pub const fn with_options(self, options: &'static [OptionSpec]) -> Self {
        Self { extra_options: options, ..self }
    }

    /// Replaces the check that a workload's options go together, which by default only requires two
    /// players. It is given the options, the number of hosts and the tick rate.
    pub const fn with_check(
        self,
        check: fn(&Options, usize, Rate) -> Result<(), OptionError>,
    ) -> Self {
        Self { check, ..self }
    }

    /// Replaces the full mesh. `layout` is given the options, the number of hosts and their delays.
    pub const fn with_layout(self, layout: fn(&Options, usize, Delays) -> Layout) -> Self {
        Self { layout, ..self }
    }

    /// States the longest time for which the protocol holds an input back on purpose, so that the
    /// drain waits for it.
    pub const fn with_longest_hold(self, longest_hold: fn(&Setup) -> Duration) -> Self {
        Self { longest_hold, ..self }
    }

    /// Refuses transports that can lose or reorder messages. `reason` is shown to the user.
    pub const fn needing_order(self, reason: &'static str) -> Self {
        Self { needs_order: Some(reason), ..self }
    }

    /// States that every input arrives in the end, even over a lossy transport. Budgets then count
    /// a missing input as infinitely late.
    pub const fn repairing_loss(self) -> Self {
        Self { repairs_loss: true, ..self }
    }

    /// Every option that its workloads take.
    pub fn options(&self) -> impl Iterator<Item = &'static OptionSpec> + use<> {
        COMMON_OPTIONS.iter().chain(self.options).chain(self.extra_options)
    }

    /// Fills in the defaults and checks that the options go together.
    pub fn resolve(
        &self,
        options: Options,
        hosts: usize,
        tick_rate: Rate,
    ) -> Result<Options, OptionError> {
        let options = options.with_defaults(self.options(), hosts, tick_rate)?;
        self.check_transport(&options)?;
        (self.check)(&options, hosts, tick_rate)?;
        Ok(options)
    }

    /// Who plays and who talks to whom, given resolved options.
    pub fn layout(&self, options: &Options, hosts: usize, delays: Delays) -> Layout {
        (self.layout)(options, hosts, delays)
    }

    /// Creates the peer of one host.
    pub fn build(&self, setup: &Setup) -> Box<dyn Peer> {
        (self.build)(setup)
    }

    /// The longest time for which it holds an input back on purpose.
    pub fn longest_hold(&self, setup: &Setup) -> Duration {
        (self.longest_hold)(setup)
    }

    /// The largest size that its options pad a message to.
    pub fn largest_padding(&self, options: &Options) -> usize {
        self.sizes().map(|spec| options.count(spec.key)).max().unwrap_or(0)
    }

    /// Whether every input reaches every player in the end, on this transport.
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
                let help = format!("use {limit} bytes at most, or a stream transport");
                return Err(OptionError::new(spec.key, cause, help));
            }
        }
        Ok(())
    }
}

pub(crate) fn every_host(_: &Options, hosts: usize, _: Rate) -> Option<Value> {
    Some(Value::Count(hosts as u64))
}

/// The check of a workload in which every player sends to others.
pub fn require_two_players(options: &Options, _: usize, _: Rate) -> Result<(), OptionError> {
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
