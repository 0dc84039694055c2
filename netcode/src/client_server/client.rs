use std::collections::VecDeque;
use std::time::Duration;

use super::message::{FromClient, FromServer, Snapshot};
use super::parts::Reassembly;
use super::screen::Screen;
use crate::bot::{Bot, View};
use crate::game::Keys;
use crate::peer::decode;
use crate::{Controls, Event, HostId, InputId, Malformed, Outbox, Peer, Setup, Tick, Time};

/// The most inputs that one packet repeats, which keeps it within a datagram.
const MAX_REPEATED: usize = 1000;
const MAX_CHANGES_REPEATED: usize = 170;
/// A snapshot that advances a player by more ticks than this is malformed.
const MAX_TICKS_PER_SNAPSHOT: u32 = 1 << 20;

pub(super) struct Client {
    server: HostId,
    players: Vec<HostId>,
    seat: usize,
    bot: Bot,
    /// A person's keys, which take the bot's place.
    manual_keys: Option<Keys>,
    screen: Screen,
    input_size: usize,
    repeats_inputs: bool,
    sends_changes: bool,
    last_keys: Option<Keys>,
    unconfirmed: VecDeque<(Tick, Keys)>,
    /// For each player, the first tick whose input no snapshot has included yet.
    awaited: Vec<Tick>,
    /// Events from before this server step are stale.
    newest_step: Tick,
    parts: Reassembly,
}

impl Client {
    pub(super) fn new(setup: &Setup, seat: usize) -> Self {
        Self {
            server: setup.options.host("server"),
            players: setup.layout.players.clone(),
            seat,
            bot: Bot::new(setup.seed, seat),
            manual_keys: None,
            screen: Screen::new(setup, seat),
            input_size: setup.options.count("input_size"),
            repeats_inputs: !setup.options.transport().is_ordered(),
            sends_changes: setup.options.word("send") == "on-change",
            last_keys: None,
            unconfirmed: VecDeque::new(),
            awaited: vec![Tick(0); setup.layout.players.len()],
            newest_step: Tick(0),
            parts: Reassembly::default(),
        }
    }

    fn send(&self, is_new: bool, out: &mut Outbox) {
        let count = if self.repeats_inputs { self.unconfirmed.len() } else { is_new.into() };
        let inputs =
            self.unconfirmed.range(self.unconfirmed.len() - count..).copied().take(MAX_REPEATED);
        let Some((first, _)) = inputs.clone().next() else { return };
        let message = if self.sends_changes {
            FromClient::Changes(inputs.take(MAX_CHANGES_REPEATED).collect())
        } else {
            FromClient::Held { first, keys: inputs.map(|(_, keys)| keys).collect() }
        };
        out.send([self.server], &message, self.input_size);
    }

    fn handle_snapshot(
        &mut self,
        now: Time,
        mut snapshot: Snapshot,
        out: &mut Outbox,
    ) -> Result<(), Malformed> {
        if snapshot.seats.len() != self.players.len() {
            return Err(Malformed);
        }
        // Each entry is a player's position, and the ticks of its inputs that are new in this
        // snapshot.
        let mut new_inputs = Vec::new();
        if self.sends_changes {
            new_inputs.extend(
                snapshot
                    .changes
                    .drain(..)
                    .map(|(seat, tick)| (usize::from(seat), tick.0..tick.next().0)),
            );
        } else {
            new_inputs.extend(
                snapshot
                    .seats
                    .iter()
                    .zip(&self.awaited)
                    .map(|((_, until), from)| from.0..until.0)
                    .enumerate(),
            );
        }
        self.screen.handle_snapshot(now, snapshot);

        let mut tied = false;
        for (seat, ticks) in new_inputs {
            let awaited = self.awaited.get_mut(seat).ok_or(Malformed)?;
            if ticks.end.saturating_sub(awaited.0) > MAX_TICKS_PER_SNAPSHOT {
                return Err(Malformed);
            }
            let first = std::mem::replace(awaited, Tick(ticks.end).max(*awaited));
            let origin = self.players[seat];
            let (id, applied) =
                (|tick| InputId { origin, tick: Tick(tick) }, first.0.max(ticks.start)..ticks.end);
            (first.0..applied.start).for_each(|tick| out.report(Event::Skipped(id(tick))));
            if !applied.is_empty() {
                let (count, tied) = (applied.len() as u32, std::mem::replace(&mut tied, true));
                out.report(Event::DeliveredTogether { first: id(applied.start), count, tied });
            }
            if seat == self.seat {
                applied.for_each(|tick| self.confirm(id(tick), out));
            }
        }
        Ok(())
    }

    fn confirm(&mut self, id: InputId, out: &mut Outbox) {
        self.unconfirmed.retain(|(tick, _)| *tick > id.tick);
        out.report(Event::Confirmed(id.tick));
        if !self.screen.predicts {
            out.report(Event::Shown { tick: id.tick, after: self.screen.lag() });
        }
    }

    fn is_current(&mut self, step: Tick) -> bool {
        self.newest_step = self.newest_step.max(step);
        step == self.newest_step
    }
}

impl Peer for Client {
    fn handle_tick(&mut self, now: Time, tick: Tick, out: &mut Outbox) {
        let view = View {
            paddle: self.screen.paddle(now, self.seat).unwrap_or(0),
            ball: self.screen.ball(now),
        };
        let keys = self.manual_keys.unwrap_or_else(|| self.bot.play(view));
        let frame = self.screen.draw(now, tick, keys, out);
        out.report(Event::Frame(tick, frame));

        let is_new = self.last_keys.replace(keys) != Some(keys) || !self.sends_changes;
        if is_new {
            self.unconfirmed.push_back((tick, keys));
            out.report(Event::Sent(InputId { origin: self.players[self.seat], tick }));
            if self.screen.predicts {
                out.report(Event::Shown { tick, after: Duration::ZERO });
            }
        }
        self.send(is_new, out);
    }

    fn handle_message(
        &mut self,
        now: Time,
        _: HostId,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Result<(), Malformed> {
        match decode(bytes)? {
            FromServer::Connected { seat } if usize::from(seat) != self.seat => {
                return Err(Malformed);
            }
            FromServer::Scored { step, score } if self.is_current(step) => {
                self.screen.handle_score(score)
            }
            FromServer::BallReleased { step, ball } if self.is_current(step) => {
                self.screen.latest.ball = ball
            }
            FromServer::Sync(snapshot) if self.is_current(snapshot.step) => {
                self.handle_snapshot(now, snapshot, out)?
            }
            FromServer::SyncPart(part) => {
                if let Some(snapshot) = self.parts.add(part)?
                    && self.is_current(snapshot.step)
                {
                    self.handle_snapshot(now, snapshot, out)?
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_controls(&mut self, controls: Controls) {
        self.manual_keys = Some(controls.keys);
        (self.screen.predicts, self.screen.interpolates) =
            (controls.prediction, controls.interpolation);
    }
}
