use super::message::{FromServer, Moves, Snapshot};
use crate::game::{Happening, World};
use crate::peer::decode;
use crate::{HostId, Layout, Malformed, Outbox, Peer, Rate, Setup, Tick, Time};

pub(super) struct Server {
    layout: Layout,
    world: World,
    /// Per seat, the first input that has not arrived.
    awaited: Vec<Tick>,
    tick_rate: Rate,
    snapshot_rate: Rate,
    snapshot_size: usize,
}

impl Server {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            layout: setup.layout.clone(),
            world: World::for_trial(setup),
            awaited: vec![Tick(0); setup.layout.players.len()],
            tick_rate: setup.tick_rate,
            snapshot_rate: setup.options.rate("snapshot_rate").unwrap_or(setup.tick_rate),
            snapshot_size: setup.options.count("snapshot_size"),
        }
    }
}

impl Peer for Server {
    fn handle_tick(&mut self, _: Time, step: Tick, out: &mut Outbox) {
        let everyone = || self.layout.players.iter().copied();
        if step == Tick(0) {
            for (seat, player) in (0..).zip(everyone()) {
                out.send([player], &FromServer::Connected { seat }, 0);
            }
            out.send(everyone(), &FromServer::Started, 0);
        }
        let happening = self.world.step();
        let World { ball, score, .. } = self.world;
        match happening {
            Some(Happening::Released) => {
                out.send(everyone(), &FromServer::BallReleased { step, ball }, 0);
            }
            Some(Happening::Scored { .. }) => {
                out.send(everyone(), &FromServer::Scored { step, score }, 0);
            }
            None => {}
        }
        if self.snapshot_rate.falls_on(step, self.tick_rate) {
            let seats = self.world.paddles.iter().copied().zip(self.awaited.iter().copied());
            let snapshot = Snapshot { step, score, ball, seats: seats.collect() };
            out.send(everyone(), &FromServer::Sync(snapshot), self.snapshot_size);
        }
    }

    fn handle_message(
        &mut self,
        _: Time,
        from: HostId,
        bytes: &[u8],
        _: &mut Outbox,
    ) -> Result<(), Malformed> {
        let seat = self.layout.seat(from).ok_or(Malformed)?;
        let moves: Moves = decode(bytes)?;
        // Clients repeat from their oldest unconfirmed input, so there is never a gap.
        let known = self.awaited[seat].0.checked_sub(moves.first.0).ok_or(Malformed)?;
        for keys in moves.keys.into_iter().skip(known as usize) {
            self.world.keys[seat] = keys;
            self.awaited[seat] = self.awaited[seat].next();
        }
        Ok(())
    }
}
