use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::receive_queue::{Flush, Left, ReceiveQueue};
use super::tree;
use crate::bot::{Bot, View};
use crate::game::{Keys, Replica, World};
use crate::peer::decode;
use crate::{Event, HostId, InputId, Layout, Malformed, Outbox, Peer, Setup, Tick, Time};

#[derive(Serialize, Deserialize)]
enum Message {
    Find {
        id: InputId,
        keys: Keys,
    },
    /// The first message of all has no predecessor.
    Flood {
        id: InputId,
        keys: Keys,
        predecessor: Option<InputId>,
    },
}

pub(super) struct ArrowPeer {
    me: HostId,
    neighbours: Vec<HostId>,
    /// The arrow: a neighbour, or this peer when the order ends here.
    link: HostId,
    last: Option<InputId>,
    size: usize,
    /// A mere relay has no game, and so no queue.
    player: Option<Player>,
}

struct Player {
    layout: Layout,
    seat: usize,
    bot: Bot,
    game: Replica,
    queue: ReceiveQueue<InputId, Keys>,
    /// The true order, pieced together for the record; it never affects a delivery.
    chain_end: Option<InputId>,
    successors: BTreeMap<Option<InputId>, InputId>,
}

impl ArrowPeer {
    pub(super) fn new(setup: &Setup) -> Self {
        let options = &setup.options;
        let flush = if options.word("flush") == "stale" { Flush::Stale } else { Flush::All };
        let player = setup.layout.seat(setup.me).map(|seat| Player {
            layout: setup.layout.clone(),
            seat,
            bot: Bot::new(setup.seed, seat),
            game: Replica::new(World::for_trial(setup)),
            queue: ReceiveQueue::new(
                options.time("flush_timeout"),
                flush,
                options.count("queue_limit"),
            ),
            chain_end: None,
            successors: BTreeMap::new(),
        });
        Self {
            me: setup.me,
            neighbours: setup.layout.neighbours(setup.me),
            link: tree::toward_root(&setup.layout, setup.me),
            last: None,
            size: options.count("input_size"),
            player,
        }
    }

    fn find(&mut self, now: Time, from: HostId, id: InputId, keys: Keys, out: &mut Outbox) {
        if self.link == self.me {
            self.flood(now, self.me, (id, keys, self.last), out);
        } else {
            out.send([self.link], &Message::Find { id, keys }, self.size);
        }
        self.link = from;
    }

    fn flood(
        &mut self,
        now: Time,
        from: HostId,
        (id, keys, predecessor): (InputId, Keys, Option<InputId>),
        out: &mut Outbox,
    ) {
        let onward = self.neighbours.iter().copied().filter(|host| *host != from);
        out.send(onward, &Message::Flood { id, keys, predecessor }, self.size);
        if let Some(player) = &mut self.player {
            player.extend_chain(id, predecessor, out);
            player.queue.handle_arrival(now, id, predecessor, keys);
            player.apply(out);
        }
    }
}

impl Player {
    fn extend_chain(&mut self, id: InputId, predecessor: Option<InputId>, out: &mut Outbox) {
        self.successors.insert(predecessor, id);
        while let Some(next) = self.successors.remove(&self.chain_end) {
            out.report(Event::Ordered(next));
            self.chain_end = Some(next);
        }
    }

    fn apply(&mut self, out: &mut Outbox) {
        while let Some((id, keys, left)) = self.queue.poll_departure() {
            if left == Left::Discarded {
                out.report(Event::Discarded(id));
            } else if let Some(seat) = self.layout.seat(id.origin) {
                self.game.apply(seat, keys);
                out.report(Event::Delivered { id, forced: left == Left::Forced, tied: false });
            }
        }
    }
}

impl Peer for ArrowPeer {
    fn handle_tick(&mut self, now: Time, tick: Tick, out: &mut Outbox) {
        let Some(player) = &mut self.player else { return };
        let keys = player.bot.play(View::of(&player.game.world, player.seat));
        let id = InputId { origin: self.me, tick };
        out.report(Event::Sent(id));
        self.find(now, self.me, id, keys, out);
        self.last = Some(id);
    }

    fn handle_message(
        &mut self,
        now: Time,
        from: HostId,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Result<(), Malformed> {
        match decode(bytes)? {
            Message::Find { id, keys } => self.find(now, from, id, keys, out),
            Message::Flood { id, keys, predecessor } => {
                self.flood(now, from, (id, keys, predecessor), out);
            }
        }
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.player.as_ref()?.queue.poll_timeout()
    }

    fn handle_timeout(&mut self, now: Time, out: &mut Outbox) {
        if let Some(player) = &mut self.player {
            player.queue.handle_timeout(now);
            player.apply(out);
        }
    }
}
