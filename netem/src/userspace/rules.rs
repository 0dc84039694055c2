//! The routing rules that send a scope's packets to our table.
//!
//! A mark rather than a port selects the data ports' traffic, because the reverse-path filter
//! ignores marks: under a rule that it can see, strict `rp_filter` drops the peers' packets.

use futures_util::TryStreamExt;
use rtnetlink::IpVersion;
use rtnetlink::packet_route::IpProtocol;
use rtnetlink::packet_route::route::RouteProtocol;
use rtnetlink::packet_route::rule::{RuleAction, RuleAttribute, RuleMessage, RulePortRange};

use super::failed;
use crate::netlink::Refusal;
use crate::{Error, Netlink, Scope};

/// The `SO_MARK` of sockets whose packets the user-space shaper takes. It avoids the bits that
/// Kubernetes and VPNs use.
pub const SOCKET_MARK: u32 = 0x3062;
/// That of the packets that it has released.
pub(super) const RELEASED_MARK: u32 = 0x3063;
pub(super) const TABLE: u32 = 0x7062;
/// Ahead of the rules of VPNs, which may carry the peers' traffic.
const PRIORITY: u32 = 99;
const OURS: RuleAttribute = RuleAttribute::Protocol(RouteProtocol::Other(0x70));

/// Says how many rules it took.
pub(super) async fn install(netlink: &Netlink, scope: &Scope) -> Result<usize, Error> {
    let (mut rules, mut taking) = (Vec::new(), vec![RuleAttribute::Table(TABLE)]);
    match scope {
        Scope::DataPort(_) => taking.push(RuleAttribute::FwMark(SOCKET_MARK)),
        Scope::AllBut(ports) => {
            let ends = ports.iter().map(|&port| RulePortRange { start: port, end: port }).flat_map(
                |port| {
                    [
                        RuleAttribute::SourcePortRange(port),
                        RuleAttribute::DestinationPortRange(port),
                    ]
                },
            );
            let spared = ends.map(|end| vec![RuleAttribute::IpProtocol(IpProtocol::Tcp), end]);
            rules.push((PRIORITY + 1, RuleAction::Nop, Vec::new()));
            for mut selector in spared.chain([vec![RuleAttribute::FwMark(RELEASED_MARK)]]) {
                selector.push(RuleAttribute::Goto(PRIORITY + 1));
                rules.push((PRIORITY - 1, RuleAction::Goto, selector));
            }
        }
    }
    rules.push((PRIORITY, RuleAction::ToTable, taking));
    let count = rules.len();
    for (priority, action, attributes) in rules {
        let mut rule = netlink.handle().rule().add().v4().action(action).priority(priority);
        rule.message_mut().header.table = 0;
        rule.message_mut().attributes.extend(attributes.into_iter().chain([OURS]));
        rule.execute().await.map_err(failed("add a routing rule"))?;
    }
    Ok(count)
}

pub(crate) async fn remove_rules(netlink: &Netlink) -> Result<Vec<String>, Error> {
    let mut rules = ours(netlink).await?;
    // What is spared stays so to the last.
    rules.sort_by_key(|rule| rule.header.action != RuleAction::ToTable);
    let removed = Vec::from_iter((!rules.is_empty()).then(|| "a routing rule".to_owned()));
    for rule in rules {
        netlink.handle().rule().del(rule).execute().await.map_err(failed("remove a rule"))?;
    }
    Ok(removed)
}

pub(super) async fn ours(netlink: &Netlink) -> Result<Vec<RuleMessage>, Error> {
    let rules = netlink.handle().rule().get(IpVersion::V4).execute().try_collect().await;
    let mut rules: Vec<RuleMessage> = match rules.map_err(Refusal::from) {
        // A kernel with no policy routing has no rule of ours.
        Err(no) if [libc::EOPNOTSUPP, libc::EAFNOSUPPORT].contains(&no.code) => Vec::new(),
        rules => rules.map_err(|no| no.to("list routing rules"))?,
    };
    let is_near = |attribute: &RuleAttribute| matches!(attribute, RuleAttribute::Priority(priority) if priority.abs_diff(PRIORITY) <= 1);
    rules.retain(|rule| rule.attributes.contains(&OURS) && rule.attributes.iter().any(is_near));
    Ok(rules)
}
