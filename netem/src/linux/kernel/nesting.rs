//! Whether this kernel's netem can hold another, as a bottleneck and a delay that dwells need.
//!
//! Before Linux 6.1.121, 6.6.67 and 6.12.6, a netem left its child's packets out of its queue
//! length. The htb above it then takes it for empty, and those packets stall. Distributions
//! backport the fix, so the behaviour is tried rather than the version read.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use paddlebench_model::{Bitrate, Bottleneck, Link, LinkScheduleCursor};
use rtnetlink::packet_route::tc::TcHandle;

use super::netem_stage::NetemStage;
use crate::linux::packet_socket::FrameSender;
use crate::linux::tc::{self, Qdisc};
use crate::{Error, Netlink};

/// `device` must be ours, and carry no traffic yet.
pub(super) async fn check(netlink: &Netlink, device: u32) -> Result<(), Error> {
    static WORKS: OnceLock<bool> = OnceLock::new();
    let works = match WORKS.get() {
        Some(works) => *works,
        None => counts_childs_packets(netlink, device).await?,
    };
    if *WORKS.get_or_init(|| works) {
        return Ok(());
    }
    let why = "this kernel's netem can stall under another, which Linux 6.1.121, 6.6.67 and \
               6.12.6 fixed. Upgrade it, or use `--shaper userspace`";
    Err(Error::os("limit bandwidth or vary a delay with netem", io::Error::other(why)))
}

async fn counts_childs_packets(netlink: &Netlink, device: u32) -> Result<bool, Error> {
    // At a byte a second, the frame stays in the child until the qdisc is deleted.
    let bottleneck =
        Bitrate::from_bits_per_second(8.0).map(|bandwidth| Bottleneck { bandwidth, queue: 10 });
    let mut netem_stage = NetemStage::new(
        device,
        TcHandle::ROOT,
        0,
        Default::default(),
        LinkScheduleCursor::default(),
    );
    netem_stage.set(netlink, Link { bottleneck, ..Link::default() }).await?;
    let sent = FrameSender::open(device, 0)?.send(&[0; 1000]);
    sent.map_err(|error| Error::os("send a frame through netem", error))?;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let qdiscs = Qdisc::all(netlink).await?;
    tc::delete_qdisc(netlink, netem_stage.place)
        .await
        .map_err(|error| error.context("remove a qdisc"))?;
    Ok(qdiscs.iter().any(|qdisc| qdisc.place == netem_stage.place && qdisc.queued > 0))
}
