use paddlebench_netcode::Time;
use paddlebench_netem::{Counters, Error, Shaper};

use crate::control::LinkCounters;

/// A trial's shaper, and its counters as read before connecting, at both ends of the window,
/// and at last.
pub(super) struct Shaping {
    pub(super) shaper: Shaper,
    readings: Vec<Result<Vec<Counters>, Error>>,
    /// When the readings that are still to come are due.
    appointments: Vec<Time>,
}

impl Shaping {
    pub(super) fn new(shaper: Shaper) -> Self {
        Self { shaper, readings: Vec::new(), appointments: Vec::new() }
    }

    pub(super) fn read_at(&mut self, window: [Time; 2]) {
        self.appointments = window.to_vec();
    }

    pub(super) fn next_reading(&self) -> Option<Time> {
        self.appointments.first().copied()
    }

    pub(super) async fn read(&mut self) {
        self.appointments.drain(..self.appointments.len().min(1));
        self.readings.push(self.shaper.read().await);
    }

    pub(super) async fn conclude(&mut self) -> Result<Vec<LinkCounters>, Error> {
        while self.readings.len() < 4 {
            self.read().await;
        }
        let readings: Vec<Vec<Counters>> = self.readings.drain(..).collect::<Result<_, _>>()?;
        let between =
            |path: usize, from: usize, to: usize| readings[to][path].since(readings[from][path]);
        let counters =
            |path| LinkCounters { window: between(path, 1, 2), whole: between(path, 0, 3) };
        Ok((0..readings[0].len()).map(counters).collect())
    }
}
