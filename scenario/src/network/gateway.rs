//! The keys of an access entry that describe a host's router.

use std::time::Duration;

use paddlebench_model::{CrossTraffic, Gateway, NatKind, NatSettings};
use serde_json::{Map, Value, json};
use strum::VariantNames;

use crate::fields::Fields;
use crate::problem::Problems;
use crate::units;
use crate::yaml::{Content, Node};

pub(crate) const KEYS: &[&str] = &["nat", "block", "cross_traffic"];
pub(crate) const NAT_KEYS: &[&str] = &["kind", "timeout", "tcp_timeout", "name", "hairpin"];
pub(crate) const BLOCKS: &[&str] = &["none", "udp"];
/// The least that RFC 4787 allows.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The least that RFC 5382 allows.
const DEFAULT_TCP_TIMEOUT: Duration = Duration::from_secs(124 * 60);

/// The keys that one entry gives. Those that it leaves out come from earlier entries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct GatewaySettings {
    nat: Option<Option<NatSettings>>,
    blocks_udp: Option<bool>,
    cross_traffic: Option<CrossTraffic>,
}

impl GatewaySettings {
    pub(super) fn read(fields: &Fields, problems: &mut Problems) -> Self {
        Self {
            nat: fields.get("nat").and_then(|node| read_nat(node, problems)),
            blocks_udp: fields.value("block", problems, |text| {
                Ok(units::keyword("protocol", text, BLOCKS)? == "udp")
            }),
            cross_traffic: fields
                .value("cross_traffic", problems, |text| units::variant("transfer", text)),
        }
    }

    pub(super) fn write(&self) -> Map<String, Value> {
        let Self { nat, blocks_udp, cross_traffic } = self;
        let write_nat = |nat: &Option<NatSettings>| {
            let Some(NatSettings { name, kind, timeout, tcp_timeout, hairpin }) = nat else {
                return json!("none");
            };
            let mut written = json!({ "kind": <&str>::from(kind), "timeout": units::show_time(*timeout), "hairpin": hairpin });
            written["tcp_timeout"] = units::show_time(*tcp_timeout).into();
            if let Some(name) = name {
                written["name"] = name.as_str().into();
            }
            written
        };
        let values = [
            nat.as_ref().map(write_nat),
            blocks_udp.map(|blocks| BLOCKS[usize::from(blocks)].into()),
            cross_traffic.map(|transfers| <&str>::from(transfers).into()),
        ];
        KEYS.iter().zip(values).filter_map(|(key, value)| Some((key.to_string(), value?))).collect()
    }

    pub(super) fn apply_to(&self, gateway: &mut Gateway) {
        let Self { nat, blocks_udp, cross_traffic } = self.clone();
        gateway.nat = nat.unwrap_or(gateway.nat.take());
        gateway.blocks_udp = blocks_udp.unwrap_or(gateway.blocks_udp);
        gateway.cross_traffic = cross_traffic.unwrap_or(gateway.cross_traffic);
    }
}

/// The kinds of NAT that a scenario can name.
pub(crate) fn nat_kinds() -> Vec<&'static str> {
    [NatKind::VARIANTS, &["none"]].concat()
}

fn read_nat(node: &Node, problems: &mut Problems) -> Option<Option<NatSettings>> {
    let kind = |text: &str| Ok(units::keyword("kind of NAT", text, &nat_kinds())?.parse().ok());
    if !matches!(node.content, Content::Map(_)) {
        let settings = |kind| NatSettings {
            name: None,
            kind,
            timeout: DEFAULT_TIMEOUT,
            tcp_timeout: DEFAULT_TCP_TIMEOUT,
            hairpin: false,
        };
        return Some(problems.record(node.value(kind))?.map(settings));
    }
    let fields = Fields::read(node, NAT_KEYS, problems)?;
    let kind =
        problems.record(fields.require("kind", "port-restricted").and_then(|it| it.value(kind)))?;
    let timeout =
        fields.value("timeout", problems, units::positive_time).unwrap_or(DEFAULT_TIMEOUT);
    let tcp_timeout =
        fields.value("tcp_timeout", problems, units::positive_time).unwrap_or(DEFAULT_TCP_TIMEOUT);
    let hairpin = fields.value("hairpin", problems, units::switch).unwrap_or_default();
    let name = fields.value("name", problems, units::name);
    Some(kind.map(|kind| NatSettings { name, kind, timeout, tcp_timeout, hairpin }))
}
