//! What a host's home router does besides shaping: NAT, a firewall, and other people's traffic.

use std::net::Ipv4Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::Way;

/// One host's router.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gateway {
    /// The NAT that the host is behind.
    pub nat: Option<NatSettings>,
    /// When that NAT forgets its mappings, counted like a schedule.
    pub rebinds: Vec<Duration>,
    /// Whether its firewall drops UDP in both directions.
    pub blocks_udp: bool,
    /// The bulk transfers that share the host's access links.
    pub cross_traffic: CrossTraffic,
}

impl Gateway {
    /// Whether it looks into packets.
    pub fn filters(&self) -> bool {
        self.nat.is_some() || self.blocks_udp
    }
}

/// Which of a host's access links carry a bulk TCP transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum CrossTraffic {
    /// Neither.
    #[default]
    None,
    /// The uplink.
    Upload,
    /// The downlink.
    Download,
    /// Both.
    Both,
}

impl CrossTraffic {
    /// The access links that it loads.
    pub fn ways(self) -> &'static [Way] {
        match self {
            Self::None => &[],
            Self::Upload => &[Way::Up],
            Self::Download => &[Way::Down],
            Self::Both => Way::VARIANTS,
        }
    }
}

/// How a NAT maps and filters, in the terms of RFC 4787.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum NatKind {
    /// Endpoint-independent mapping and filtering.
    FullCone,
    /// Endpoint-independent mapping, and address-dependent filtering.
    Restricted,
    /// Endpoint-independent mapping, and address- and port-dependent filtering.
    PortRestricted,
    /// Address- and port-dependent mapping and filtering.
    Symmetric,
}

/// One NAT's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NatSettings {
    /// Hosts whose NATs have the same name share one.
    pub name: Option<String>,
    /// How it maps and filters.
    pub kind: NatKind,
    /// A mapping expires if nothing has gone out through it for this long.
    pub timeout: Duration,
    /// The same for an established TCP connection.
    pub tcp_timeout: Duration,
    /// Whether hosts behind it can reach each other at its public address.
    pub hairpin: bool,
}

/// One NAT of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nat {
    /// How it behaves.
    pub settings: NatSettings,
    /// The address that each member's back end gave it, with its private one.
    pub members: Vec<(Ipv4Addr, Ipv4Addr)>,
}

impl Nat {
    /// The address that hosts outside see: that of the first member.
    pub fn public(&self) -> Ipv4Addr {
        self.members[0].0
    }
}

/// What one host has to know of the run's NATs and of its own firewall.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatewayPlan {
    /// The address that the host's back end gave it.
    pub me: Ipv4Addr,
    /// All of them, since it may send to any.
    pub nats: Vec<Nat>,
    /// Whether UDP is dropped in both directions.
    pub blocks_udp: bool,
    /// When its NAT forgets its mappings, counted like a schedule.
    pub rebinds: Vec<Duration>,
}

impl GatewayPlan {
    /// The host's NAT, and its position among the members.
    pub fn own_nat(&self) -> Option<(&Nat, usize)> {
        self.nats
            .iter()
            .find_map(|nat| Some((nat, nat.members.iter().position(|it| it.0 == self.me)?)))
    }
}
