use std::time::Duration;

use paddlebench_netcode::{
    OptionError, OptionKind, OptionSpec, Options, PLAYERS, Protocol, Rate, Value,
    require_two_players,
};

/// What a workload runs. Its `protocol` key chooses it.
#[derive(Clone, Copy, Debug)]
pub enum WorkloadKind {
    /// The agents play, as the peers of this protocol.
    Peers(&'static Protocol),
    /// The user's own programs.
    Programs,
}

const PROGRAM_OPTIONS: &[OptionSpec] = &[
    PLAYERS,
    OptionSpec {
        key: "reliable",
        kind: OptionKind::Switch,
        default: |_, _, _| Some(Value::Switch(false)),
    },
    OptionSpec {
        key: "ready_timeout",
        kind: OptionKind::Time,
        default: |_, _, _| Some(Value::Time(Duration::from_secs(30))),
    },
    OptionSpec {
        key: "hang_timeout",
        kind: OptionKind::Time,
        default: |_, _, _| Some(Value::Time(Duration::from_secs(5))),
    },
];

impl WorkloadKind {
    /// The built-in kinds, followed by the registered protocols.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::from_iter(Protocol::all().into_iter().map(Self::Peers));
        all.insert(paddlebench_netcode::PROTOCOLS.len(), Self::Programs);
        all
    }

    /// The value of the `protocol` key.
    pub fn name(self) -> &'static str {
        self.protocol().map_or("command", |protocol| protocol.name)
    }

    /// The peers' protocol.
    pub fn protocol(self) -> Option<&'static Protocol> {
        match self {
            Self::Peers(protocol) => Some(protocol),
            Self::Programs => None,
        }
    }

    /// Whether it runs the user's own programs.
    pub fn is_programs(self) -> bool {
        matches!(self, Self::Programs)
    }

    /// Whether inputs pass a receive queue, and have one total order.
    pub fn has_receive_queue(self) -> bool {
        self.protocol().is_some_and(|protocol| protocol.has_receive_queue)
    }

    /// Every option that its workloads take.
    pub fn options(self) -> std::vec::IntoIter<&'static OptionSpec> {
        match self {
            Self::Peers(protocol) => Vec::from_iter(protocol.options()).into_iter(),
            Self::Programs => Vec::from_iter(PROGRAM_OPTIONS).into_iter(),
        }
    }

    /// Fills in the defaults, and checks that the options go together.
    pub(super) fn resolve(
        self,
        given: Options,
        hosts: usize,
        tick_rate: Rate,
    ) -> Result<Options, OptionError> {
        if let Self::Peers(protocol) = self {
            return protocol.resolve(given, hosts, tick_rate);
        }
        let options = given.with_defaults(self.options(), hosts, tick_rate)?;
        require_two_players(&options, hosts, tick_rate).map(|()| options)
    }
}
