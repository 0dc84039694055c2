//! Compares the players' games with each other, and their screens with the server's game.

use std::collections::BTreeMap;

use paddlebench_control::{GaugeStats, Slice};
use paddlebench_netcode::{Checksum, Frame, HostId, Layout, Tick};
use paddlebench_scenario::{Trial, units};

use crate::{Row, column};

const REPLAY_SECONDS: f64 = 4.0;
const MAX_REPLAY_FRAMES: usize = 240;

pub(super) struct GameComparison<'a> {
    trial: &'a Trial<'a>,
    first_player: HostId,
    /// The authoritative server, if there is one.
    server: Option<HostId>,
    /// The current second's checksums, by step.
    checksums: BTreeMap<Tick, Vec<Checksum>>,
    screens: Vec<(HostId, Tick, [i16; 2])>,
    true_balls: BTreeMap<Tick, [i16; 2]>,
    /// The number of steps at which games differed in positions only, and in the score. Those of
    /// the warm-up count too, since a game that loses inputs falls behind and may never reach the
    /// window's steps.
    diverged: Option<[u64; 2]>,
    began: Option<Tick>,
    ball_error: GaugeStats,
    replay: Vec<Frame>,
}

impl<'a> GameComparison<'a> {
    pub(super) fn new(trial: &'a Trial<'a>, layout: &Layout) -> Self {
        Self {
            trial,
            first_player: layout.players[0],
            server: layout.hub.filter(|hub| layout.seat(*hub).is_none()),
            checksums: BTreeMap::new(),
            screens: Vec::new(),
            true_balls: BTreeMap::new(),
            diverged: None,
            began: None,
            ball_error: GaugeStats::default(),
            replay: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, host: HostId, slice: &Slice) {
        for (step, sum) in slice.checksums.iter() {
            self.checksums.entry(*step).or_default().push(*sum);
        }
        let balls = slice.frames.iter().map(|(tick, frame)| (*tick, frame.ball));
        if Some(host) == self.server {
            self.true_balls.extend(balls)
        } else {
            self.screens.extend(balls.map(|(tick, ball)| (host, tick, ball)))
        }
        if host == self.first_player && self.trial.repeat == 1 {
            let most =
                MAX_REPLAY_FRAMES.min((REPLAY_SECONDS * self.trial.tick_rate().hertz()) as usize);
            self.replay.extend(
                slice.frames.iter().map(|(_, frame)| *frame).take(most - self.replay.len()),
            );
        }
    }

    pub(super) fn end_second(&mut self) {
        for (step, sums) in
            std::mem::take(&mut self.checksums).into_iter().filter(|(_, sums)| sums.len() > 1)
        {
            let counts = self.diverged.get_or_insert_default();
            if sums.iter().any(|sum| *sum != sums[0]) {
                self.began.get_or_insert(step);
                counts[usize::from(sums.iter().any(|sum| sum.score != sums[0].score))] += 1;
            }
        }
        for (host, tick, seen) in std::mem::take(&mut self.screens) {
            // The server has taken this tick's step only if its phase is the earlier.
            let is_behind =
                self.server.is_some_and(|server| self.trial.phase(server) > self.trial.phase(host));
            if let Some(truth) = self.true_balls.get(&Tick(tick.0.wrapping_sub(is_behind.into()))) {
                let [x, y] = [0, 1].map(|axis| f64::from(seen[axis]) - f64::from(truth[axis]));
                self.ball_error.add((x * x + y * y).sqrt());
            }
        }
        self.true_balls = self.true_balls.pop_last().into_iter().collect();
    }

    /// Sets the summary's columns, and returns the rows of `replay.csv`.
    pub(super) fn finish(self, key: &Row, summary: &mut Row) -> Vec<Row> {
        if let Some([trivial, score]) = self.diverged {
            summary.set(column::DIVERGENCE_TRIVIAL, trivial);
            summary.set(column::DIVERGENCE_SCORE, score);
        }
        let ms = |tick| units::millis(self.trial.tick_rate().offset(tick));
        summary.set(column::DIVERGENCE_BEGAN_MS, self.began.map(ms));
        if self.ball_error.count > 0 {
            summary.set(column::BALL_ERROR_MEAN_PX, self.ball_error.mean());
            summary.set(column::BALL_ERROR_MAX_PX, self.ball_error.max);
        }
        let row = |(number, frame): (usize, &Frame)| {
            let mut row = key.clone();
            row.set(column::FRAME, number as u64);
            row.set(column::BALL_X, f64::from(frame.ball[0]));
            row.set(column::BALL_Y, f64::from(frame.ball[1]));
            for (column, x) in
                crate::folder::columns::PADDLES.into_iter().zip(frame.paddles.iter().flatten())
            {
                row.set(column, f64::from(*x));
            }
            row
        };
        self.replay.iter().enumerate().map(row).collect()
    }
}
