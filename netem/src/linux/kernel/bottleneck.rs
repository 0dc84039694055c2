//! A stage's bandwidth limit as the kernel runs it: a netem with a rate, under the stage's own.
//!
//! netem fixes a packet's departure when the packet arrives, so a queue would drain at the old rate
//! after a change. Where the bandwidth changes, a tbf therefore sits between the two netems. It
//! sets the pace while there is a queue, and netem does otherwise, since only netem delays a lone
//! packet by its sending time.

use std::time::Duration;

use paddlebench_model::{Bottleneck, Link};

use super::payload::{self, Netem};
use crate::linux::tc::{self, Qdisc, TcLocation};
use crate::{Error, Netlink};

const QUEUE_HANDLES: u16 = 0x3000;
const PACER_HANDLES: u16 = 0x5000;
/// With more packets than this at the bottleneck, the tbf takes over.
const SHORT_QUEUE: u64 = 2;

/// The sizes of the frames that a stage carries, in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Framing {
    /// What comes before the IP header.
    pub(super) header: u32,
    pub(super) mtu: u32,
}

pub(super) struct BottleneckQdiscs {
    framing: Framing,
    /// The tbf, and its options.
    pacer: Option<(TcLocation, Vec<u8>)>,
    queue: TcLocation,
    netem: Option<Netem>,
    /// The mean size of the queued frames, while the tbf sets the pace.
    queued_frame: Option<u64>,
    /// The drops of qdiscs that were deleted, with the packets that they held.
    earlier_drops: u64,
}

impl BottleneckQdiscs {
    /// It has no qdiscs until [`Self::set`].
    pub(super) fn new(stage: TcLocation, number: u16, framing: Framing, is_paced: bool) -> Self {
        let under = |parent: TcLocation, handles: u16| TcLocation {
            interface: stage.interface,
            parent: tc::handle(parent.handle.major, 1),
            handle: tc::handle(handles + number, 0),
        };
        let pacer = is_paced.then(|| under(stage, PACER_HANDLES));
        Self {
            framing,
            pacer: pacer.map(|place| (place, Vec::new())),
            queue: under(pacer.unwrap_or(stage), QUEUE_HANDLES),
            netem: None,
            queued_frame: None,
            earlier_drops: 0,
        }
    }

    pub(super) fn is_paced(&self) -> bool {
        self.pacer.is_some()
    }

    /// Decides from the length of the queue which qdisc is to set the pace.
    pub(super) fn observe(&mut self, qdiscs: &[Qdisc]) {
        match self.find(qdiscs).filter(|_| self.is_paced()) {
            Some(queue) if queue.queued > SHORT_QUEUE => {
                self.queued_frame.get_or_insert(queue.queued_bytes / queue.queued);
            }
            Some(queue) if queue.queued > 0 => {}
            _ => self.queued_frame = None,
        }
    }

    pub(super) async fn set(
        &mut self,
        netlink: &Netlink,
        bottleneck: Option<Bottleneck>,
    ) -> Result<(), Error> {
        let Framing { header, mtu } = self.framing;
        let mut netem = Netem::bottleneck(bottleneck, -(header as i32));
        if let Some((place, options)) = &mut self.pacer {
            let bytes_per_second = bottleneck.zip(self.queued_frame).map(|(bottleneck, frame)| {
                // tbf counts the link's header too, and bandwidth does not.
                let packet = frame.saturating_sub(header.into()).max(1);
                bottleneck.bandwidth.bits_per_second() / 8 * frame / packet
            });
            if bytes_per_second.is_some() {
                netem = netem.without_rate();
            }
            let wanted = payload::tbf_pacer(bytes_per_second, mtu + header);
            if *options != wanted {
                let flags = if options.is_empty() { tc::CREATE } else { tc::CHANGE };
                let set = tc::set_qdisc(netlink, place.message_for("tbf", wanted.clone()), flags);
                set.await.map_err(|error| match error.code {
                    libc::ENOENT => Error::MissingQdisc("tbf"),
                    _ => error.context("set a tbf"),
                })?;
                *options = wanted;
            }
        }
        if self.netem != Some(netem) {
            let flags = if self.netem.is_some() { tc::CHANGE } else { tc::CREATE };
            let message = self.queue.message_for("netem", netem.encode(&[], 0));
            let set = tc::set_qdisc(netlink, message, flags);
            set.await.map_err(|error| error.context("set a netem"))?;
            self.netem = Some(netem);
        }
        Ok(())
    }

    /// Drops the queued packets, by deleting the qdiscs. [`Self::set`] creates them again.
    pub(super) async fn flush(&mut self, netlink: &Netlink) -> Result<(), Error> {
        let qdiscs = Qdisc::all(netlink).await?;
        let Some(queue) = self.find(&qdiscs).filter(|queue| queue.queued > 0) else {
            return Ok(());
        };
        self.earlier_drops += queue.dropped + queue.queued;
        let top = self.pacer.as_ref().map_or(self.queue, |(place, _)| *place);
        tc::delete_qdisc(netlink, top).await.map_err(|error| error.context("empty a queue"))?;
        (self.netem, self.queued_frame) = (None, None);
        if let Some((_, options)) = &mut self.pacer {
            options.clear();
        }
        Ok(())
    }

    /// The packets that it dropped, or `None` if its netem no longer has its settings.
    pub(super) fn drops(&self, qdiscs: &[Qdisc]) -> Option<u64> {
        let queue = self.find(qdiscs)?;
        (Netem::decode(&queue.raw_options()) == self.netem)
            .then_some(self.earlier_drops + queue.dropped)
    }

    /// How long the packets that are queued take to send over `link`.
    pub(super) fn wait(&self, qdiscs: &[Qdisc], link: Link) -> Duration {
        let bytes =
            |it: &Qdisc| it.queued_bytes.saturating_sub(it.queued * u64::from(self.framing.header));
        link.sending_time(self.find(qdiscs).map_or(0, bytes) as usize)
    }

    fn find<'a>(&self, qdiscs: &'a [Qdisc]) -> Option<&'a Qdisc> {
        qdiscs.iter().find(|qdisc| qdisc.place == self.queue)
    }
}
