use std::collections::VecDeque;

use super::message::{FromServer, Moves, Snapshot};
use crate::bot::{Bot, View};
use crate::game::{Ball, Keys, Paddle};
use crate::peer::decode;
use crate::{Event, HostId, InputId, Malformed, Outbox, Peer, Rate, Setup, Tick, Time};

/// The most inputs that one packet repeats, which keeps it within a datagram.
const MOST_REPEATED: usize = 1000;
/// No snapshot confirms more inputs of one player than this at once.
const MOST_CONFIRMED: u32 = 1 << 20;

pub(super) struct Client {
    server: HostId,
    players: Vec<HostId>,
    seat: usize,
    bot: Bot,
    tick_rate: Rate,
    input_size: usize,
    repeats_inputs: bool,
    predicts: bool,
    interpolates: bool,
    /// The inputs from `latest`'s first missing one on.
    unconfirmed: VecDeque<Keys>,
    predicted: Paddle,
    latest: Snapshot,
    latest_arrival: Time,
    previous: Snapshot,
    /// Snapshots and events from before this server step are stale.
    newest_step: Tick,
}

impl Client {
    pub(super) fn new(setup: &Setup, seat: usize) -> Self {
        let seats = vec![(Paddle::HOME, Tick(0)); setup.layout.players.len()];
        let opening = Snapshot { step: Tick(0), score: [0, 0], ball: Ball::HOME, seats };
        Self {
            server: setup.options.host("server"),
            players: setup.layout.players.clone(),
            seat,
            bot: Bot::new(setup.seed, seat),
            tick_rate: setup.tick_rate,
            input_size: setup.options.count("input_size"),
            repeats_inputs: !setup.options.transport().is_ordered(),
            predicts: setup.options.is_on("prediction"),
            interpolates: setup.options.is_on("interpolation"),
            unconfirmed: VecDeque::new(),
            predicted: Paddle::HOME,
            previous: opening.clone(),
            latest: opening,
            latest_arrival: Time(0),
            newest_step: Tick(0),
        }
    }

    /// The screen. Interpolation glides from the previous snapshot to the latest over the
    /// time between them, which puts it one snapshot behind.
    fn view(&self, now: Time) -> View {
        let (from, to) = (&self.previous, &self.latest);
        let span = self.tick_rate.offset(Tick(to.step.0 - from.step.0)).as_nanos() as i128;
        let elapsed = now.since(self.latest_arrival).as_nanos() as i128;
        let glides = self.interpolates && elapsed < span && from.score == to.score;
        let between = |from: i32, to: i32| match glides {
            true => {
                (i128::from(from) + (i128::from(to) - i128::from(from)) * elapsed / span) as i32
            }
            false => to,
        };
        let confirmed = between(from.seats[self.seat].0.centre(), to.seats[self.seat].0.centre());
        View {
            paddle: if self.predicts { self.predicted.centre() } else { confirmed },
            ball: Ball {
                x: between(from.ball.x, to.ball.x),
                y: between(from.ball.y, to.ball.y),
                ..to.ball
            },
        }
    }

    fn handle_snapshot(
        &mut self,
        now: Time,
        snapshot: Snapshot,
        out: &mut Outbox,
    ) -> Result<(), Malformed> {
        let mut news = Vec::with_capacity(self.players.len());
        for ((_, before), (_, after)) in self.latest.seats.iter().zip(&snapshot.seats) {
            let count = after.0.checked_sub(before.0).filter(|count| *count <= MOST_CONFIRMED);
            news.push(before.0..before.0 + count.ok_or(Malformed)?);
        }
        if snapshot.seats.len() != self.players.len()
            || news[self.seat].len() > self.unconfirmed.len()
        {
            return Err(Malformed);
        }

        let mut tied = false;
        for (&origin, ticks) in self.players.iter().zip(&news) {
            for tick in ticks.clone().map(Tick) {
                out.report(Event::Delivered { id: InputId { origin, tick }, forced: false, tied });
                tied = true;
            }
        }
        for tick in news[self.seat].clone().map(Tick) {
            self.unconfirmed.pop_front();
            out.report(Event::Confirmed(tick));
        }

        self.predicted = snapshot.seats[self.seat].0;
        for keys in &self.unconfirmed {
            self.predicted.step(*keys);
        }
        self.previous = std::mem::replace(&mut self.latest, snapshot);
        self.latest_arrival = now;
        Ok(())
    }

    fn is_news(&mut self, step: Tick) -> bool {
        self.newest_step = self.newest_step.max(step);
        step == self.newest_step
    }
}

impl Peer for Client {
    fn handle_tick(&mut self, now: Time, tick: Tick, out: &mut Outbox) {
        let keys = self.bot.play(self.view(now));
        self.predicted.step(keys);
        self.unconfirmed.push_back(keys);
        let moves = if self.repeats_inputs {
            let keys = self.unconfirmed.iter().copied().take(MOST_REPEATED).collect();
            Moves { first: self.latest.seats[self.seat].1, keys }
        } else {
            Moves { first: tick, keys: vec![keys] }
        };
        out.report(Event::Sent(InputId { origin: self.players[self.seat], tick }));
        out.send([self.server], &moves, self.input_size);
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
            FromServer::Scored { step, score } if self.is_news(step) => {
                (self.latest.score, self.latest.ball) = (score, Ball::HOME);
                self.predicted = Paddle::HOME;
            }
            FromServer::BallReleased { step, ball } if self.is_news(step) => {
                self.latest.ball = ball
            }
            FromServer::Sync(snapshot) if snapshot.step >= self.latest.step => {
                self.is_news(snapshot.step);
                self.handle_snapshot(now, snapshot, out)?;
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Options, Seed, Value};

    fn client(option: &str, on: bool) -> Client {
        let (protocol, tick_rate) = (&super::super::PROTOCOL, Rate::whole(60));
        let mut options = Options::default();
        options.set(option, Value::Switch(on));
        let options = protocol.resolve(options, 2, tick_rate).unwrap();
        let layout = protocol.layout(&options, 2, &|_, _| Duration::ZERO);
        let (warmup, countdown) = (Duration::ZERO, Duration::ZERO);
        let setup =
            Setup { me: HostId(1), layout, options, seed: Seed(1), tick_rate, warmup, countdown };
        Client::new(&setup, 0)
    }

    fn snapshot(step: u32, ball_x: i32, confirmed: u32) -> Snapshot {
        let ball = Ball { x: ball_x, ..Ball::HOME };
        let seats = vec![(Paddle::HOME, Tick(confirmed))];
        Snapshot { step: Tick(step), score: [0, 0], ball, seats }
    }

    #[test]
    fn interpolation_glides_between_snapshots_50_ms_behind() {
        for (on, expected) in [(true, [1000, 1500, 2000, 2000]), (false, [2000; 4])] {
            let mut client = client("interpolation", on);
            let out = &mut Outbox::default();
            client.handle_snapshot(Time(0), snapshot(3, 1000, 0), out).unwrap();
            client.handle_snapshot(Time(50_000_000), snapshot(6, 2000, 0), out).unwrap();
            let seen = [50, 75, 100, 200].map(|ms| client.view(Time(ms * 1_000_000)).ball.x);
            assert_eq!(seen, expected);
        }
    }

    #[test]
    fn prediction_replays_the_inputs_that_a_snapshot_lacks() {
        for (on, moved) in [(true, 80 + 160), (false, 0)] {
            let mut client = client("prediction", on);
            client.unconfirmed.extend([Keys::Left, Keys::Right, Keys::Right]);
            client.handle_snapshot(Time(0), snapshot(3, 0, 1), &mut Outbox::default()).unwrap();
            assert_eq!(client.view(Time(0)).paddle - Paddle::HOME.centre(), moved);
        }
    }
}
