//! One stage as the kernel runs it: a netem, and under it the bottleneck if there is one.
//!
//! A delay that dwells is set anew for each draw. Every change ends a netem's burst of loss, so such a
//! delay has a netem of its own, between the two.

use std::time::Duration;

use paddlebench_model::{Draw, Link, LinkScheduleCursor, StageCounters};
use rtnetlink::packet_route::tc::TcHandle;

use super::bottleneck::{BottleneckQdiscs, Framing};
use super::payload::Netem;
use crate::linux::tc::{self, Qdisc, TcLocation};
use crate::{Error, Netlink};

const PATH_HANDLES: u16 = 0x1000;
const DELAY_HANDLES: u16 = 0x7000;

/// The qdiscs of one stage, with the settings that each was last given.
pub(super) struct NetemStage {
    pub(super) cursor: LinkScheduleCursor,
    pub(super) place: TcLocation,
    framing: Framing,
    link: Option<Link>,
    /// The netem that only delays, if there is one.
    delay_place: Option<TcLocation>,
    draw: Option<Draw>,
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
        Self {
            cursor,
            place,
            framing,
            link: None,
            delay_place: None,
            draw: None,
            bottleneck: None,
            has_lost: false,
        }
    }

    pub(super) async fn set(&mut self, netlink: &Netlink, link: Link) -> Result<(), Error> {
        if link.needs_user_space() {
            return Err(Error::NeedsUserSpace);
        }
        let number = self.place.handle.major - PATH_HANDLES;
        if self.link.is_none() && link.dwells() {
            let (parent, handle) =
                (tc::handle(self.place.handle.major, 1), tc::handle(DELAY_HANDLES + number, 0));
            self.delay_place = Some(TcLocation { parent, handle, ..self.place });
        }
        let flags = if self.link.is_some() { tc::CHANGE } else { tc::CREATE };
        self.draw = self.draw.filter(|_| link.dwells());
        self.has_lost |= Netem::path(&link).loses();
        for netem in self.netems(link) {
            self.send(netlink, netem, flags).await?;
        }
        let before = self.link.replace(link);

        if self.bottleneck.is_none() && link.bottleneck.is_some() {
            let is_paced =
                self.cursor.schedule().iter().any(|(_, it)| it.bottleneck != link.bottleneck);
            self.bottleneck = Some(BottleneckQdiscs::new(
                self.delay_place.unwrap_or(self.place),
                number,
                self.framing,
                is_paced,
            ));
        }
        let Some(bottleneck) = &mut self.bottleneck else { return Ok(()) };
        if link.is_cut() && before.is_some_and(|before| !before.is_cut()) {
            bottleneck.flush(netlink).await?;
        }
        bottleneck.set(netlink, link.bottleneck).await
    }

    /// When its link or its delay next changes.
    pub(super) fn poll_timeout(&self) -> Option<Duration> {
        self.cursor.poll_timeout().into_iter().chain(self.draw.map(|draw| draw.end)).min()
    }

    /// Makes the changes that are due, and returns whether the link itself changed.
    pub(super) async fn handle_timeout(
        &mut self,
        netlink: &Netlink,
        now: Duration,
    ) -> Result<bool, Error> {
        let change = self.cursor.poll_change(now);
        let Some(link) = change.or(self.link) else { return Ok(false) };
        let draw = self.cursor.draw(&link, now);
        let is_new_draw = std::mem::replace(&mut self.draw, draw) != draw;
        if change.is_some() {
            self.set(netlink, link).await?;
        } else if let Some(netem) = self.netems(link).pop().filter(|_| is_new_draw) {
            self.send(netlink, netem, tc::CHANGE).await?;
        }
        Ok(change.is_some())
    }

    /// Each netem above the bottleneck, from the top, with the part of `link` that it applies.
    fn netems(&self, link: Link) -> Vec<(TcLocation, Link)> {
        let link = link.during(self.draw);
        let Some(below) = self.delay_place else { return vec![(self.place, link)] };
        let at_once = Link { delay: Duration::ZERO, jitter: Duration::ZERO, ..link };
        vec![(self.place, at_once), (below, link.lossless())]
    }

    async fn send(
        &self,
        netlink: &Netlink,
        (place, link): (TcLocation, Link),
        flags: u16,
    ) -> Result<(), Error> {
        // A change reseeds the netem, and the same seed would repeat the same losses.
        let seed = self.cursor.seed() ^ self.draw.map_or(0, |draw| (draw.number as u64) << 16);
        let options = Netem::path(&link).encode(link.jitter_table().1, seed);
        let set = tc::set_qdisc(netlink, place.message_for("netem", options), flags);
        set.await.map_err(|error| match error.code {
            libc::EINVAL if !link.duplicate.is_zero() => Error::NoDuplicates,
            _ => error.context("set a netem"),
        })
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
        let find = |place| qdiscs.iter().find(|qdisc| qdisc.place == place);
        for (place, link) in self.netems(self.link?) {
            if Netem::decode(&find(place)?.raw_options())? != Netem::path(&link) {
                return None;
            }
        }
        let path = find(self.place)?;
        let queue_drops = self.bottleneck.as_ref().map_or(Some(0), |it| it.drops(qdiscs))?;
        // One counter holds loss, overflow and the child's drops.
        let own_drops = path.dropped.saturating_sub(queue_drops);
        let (lost, overflow) = if self.has_lost { (own_drops, 0) } else { (0, own_drops) };
        let queue_wait = self.bottleneck.as_ref().zip(self.link);
        let queue_wait = queue_wait.map(|(bottleneck, link)| bottleneck.wait(qdiscs, link));
        Some(StageCounters {
            offered: path.sent + path.queued + path.dropped,
            bytes: path.sent_bytes.saturating_sub(path.sent * u64::from(self.framing.header)),
            lost,
            queue_drops,
            overflow,
            queue_wait: queue_wait.unwrap_or_default(),
            ..StageCounters::default()
        })
    }
}
