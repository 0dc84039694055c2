//! One stage as the kernel runs it: a netem, and under it the bottleneck if there is one.

use paddlebench_model::{Link, LinkScheduleCursor, StageCounters};
use rtnetlink::packet_route::tc::TcHandle;

use super::bottleneck::{BottleneckQdiscs, Framing};
use super::payload::Netem;
use crate::linux::tc::{self, Qdisc, TcLocation};
use crate::{Error, Netlink};

const PATH_HANDLES: u16 = 0x1000;

/// The qdiscs of one stage, with the settings that each was last given.
pub(super) struct NetemStage {
    pub(super) cursor: LinkScheduleCursor,
    pub(super) place: TcLocation,
    framing: Framing,
    link: Option<Link>,
    bottleneck: Option<BottleneckQdiscs>,
    has_lost: bool,
}

impl NetemStage {
    pub(super) fn new(
        interface: u32,
        parent: TcHandle,
        number: u16,
        framing: Framing,
        cursor: LinkScheduleCursor,
    ) -> Self {
        let place = TcLocation { interface, parent, handle: tc::handle(PATH_HANDLES + number, 0) };
        Self { cursor, place, framing, link: None, bottleneck: None, has_lost: false }
    }

    pub(super) async fn set(&mut self, netlink: &Netlink, link: Link) -> Result<(), Error> {
        if link.needs_user_space() {
            return Err(Error::NeedsUserSpace);
        }
        let path = Netem::path(&link);
        self.has_lost |= path.loses();
        let options = path.encode(link.jitter_table().1, self.cursor.seed());
        let flags = if self.link.is_some() { tc::CHANGE } else { tc::CREATE };
        let set = tc::set_qdisc(netlink, self.place.message_for("netem", options), flags);
        set.await.map_err(|error| match error.code {
            libc::EINVAL if !link.duplicate.is_zero() => Error::NoDuplicates,
            _ => error.context("set a netem"),
        })?;
        let before = self.link.replace(link);

        if self.bottleneck.is_none() && link.bottleneck.is_some() {
            let number = self.place.handle.major - PATH_HANDLES;
            let is_paced =
                self.cursor.schedule().iter().any(|(_, it)| it.bottleneck != link.bottleneck);
            self.bottleneck =
                Some(BottleneckQdiscs::new(self.place, number, self.framing, is_paced));
        }
        let Some(bottleneck) = &mut self.bottleneck else { return Ok(()) };
        if link.is_cut() && before.is_some_and(|before| !before.is_cut()) {
            bottleneck.flush(netlink).await?;
        }
        bottleneck.set(netlink, link.bottleneck).await
    }

    /// Whether its queue has to be watched, because its bandwidth will change.
    pub(super) fn needs_watching(&self) -> bool {
        self.bottleneck.as_ref().is_some_and(BottleneckQdiscs::is_paced)
            && self.cursor.poll_timeout().is_some()
    }

    /// Adapts the bottleneck to the length of its queue.
    pub(super) async fn watch(&mut self, netlink: &Netlink, qdiscs: &[Qdisc]) -> Result<(), Error> {
        let (Some(bottleneck), Some(link)) = (&mut self.bottleneck, self.link) else {
            return Ok(());
        };
        bottleneck.observe(qdiscs);
        bottleneck.set(netlink, link.bottleneck).await
    }

    /// The stage's counters, or `None` if its qdiscs no longer have the settings that they were
    /// given.
    pub(super) fn read(&self, qdiscs: &[Qdisc]) -> Option<StageCounters> {
        let path = qdiscs.iter().find(|qdisc| qdisc.place == self.place)?;
        if Netem::decode(&path.raw_options())? != Netem::path(&self.link?) {
            return None;
        }
        let queue_drops = self.bottleneck.as_ref().map_or(Some(0), |it| it.drops(qdiscs))?;
        // One counter holds loss, overflow and the child's drops.
        let own_drops = path.dropped.saturating_sub(queue_drops);
        let (lost, overflow) = if self.has_lost { (own_drops, 0) } else { (0, own_drops) };
        Some(StageCounters {
            offered: path.sent + path.queued + path.dropped,
            lost,
            queue_drops,
            overflow,
            ..StageCounters::default()
        })
    }
}
