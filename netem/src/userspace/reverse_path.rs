//! `rp_filter`, which drops a packet that comes in by another device than its answer would leave by.

use rtnetlink::LinkUnspec;
use rtnetlink::packet_core::DefaultNla;
use rtnetlink::packet_route::link::LinkAttribute;

use super::failed;
use crate::netlink::push_attribute;
use crate::{Error, Netlink};

const STRICT: u32 = 1;
pub(super) const LOOSE: u32 = 2;

/// The interface's own setting, if the filter is strict there. The higher of two settings holds.
pub(super) fn own_if_strict(interface: &str) -> Option<u32> {
    let read = |name: &str| {
        let text = std::fs::read_to_string(format!("/proc/sys/net/ipv4/conf/{name}/rp_filter"));
        text.ok()?.trim().parse::<u32>().ok()
    };
    read(interface).filter(|own| read("all").max(Some(*own)) == Some(STRICT))
}

/// Through netlink, since a container cannot write to /proc/sys.
pub(super) async fn set(netlink: &Netlink, interface: u32, value: u32) -> Result<(), Error> {
    const IFLA_AF_SPEC: u16 = 26;
    const IFLA_INET_CONF: u16 = 1;
    const DEVCONF_RP_FILTER: u16 = 8;
    let mut bytes = value.to_ne_bytes().to_vec();
    for kind in [DEVCONF_RP_FILTER, IFLA_INET_CONF, libc::AF_INET as u16] {
        let inner = std::mem::take(&mut bytes);
        push_attribute(&mut bytes, kind, &inner);
    }
    let setting = LinkAttribute::Other(DefaultNla::new(IFLA_AF_SPEC, bytes));
    let link = LinkUnspec::new_with_index(interface).append_extra_attribute(setting);
    netlink.handle().link().set(link.build()).execute().await.map_err(failed("set rp_filter"))
}
