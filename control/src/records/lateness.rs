//! Whether a host kept time well enough for its trial to be valid.

use std::time::Duration;

use paddlebench_model::{Statistic, Validity};

use crate::HostRecord;

/// How a host broke a trial's limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lateness {
    /// It was once late by this many milliseconds.
    Stall(f64),
    /// Its ticks were this late at p99.
    Ticks(f64),
    /// Its shaper released packets this late at p99.
    Releases(f64),
}

impl HostRecord {
    /// `None` if this host kept the limits.
    pub fn lateness(&self, limits: Validity) -> Option<Lateness> {
        let over_p99 = |times: &crate::Distribution| {
            times.get(Statistic::PerMille(990)).filter(|p99| *p99 > millis(limits.late_p99))
        };
        let stall = Some(self.worst_lateness_ms()).filter(|worst| *worst > millis(limits.late_max));
        stall
            .map(Lateness::Stall)
            .or_else(|| over_p99(&self.tick_lateness).map(Lateness::Ticks))
            .or_else(|| over_p99(&self.release_lateness).map(Lateness::Releases))
    }

    /// The longest delay of any tick, packet release or timer.
    pub fn worst_lateness_ms(&self) -> f64 {
        let max =
            |lateness: &crate::Distribution| lateness.get(Statistic::PerMille(1000)).unwrap_or(0.0);
        millis(self.stall).max(max(&self.tick_lateness)).max(max(&self.release_lateness))
    }
}

fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

#[cfg(test)]
mod tests {

    use super::*;

    const MS: Duration = Duration::from_millis(1);
    const LIMITS: Validity = Validity {
        late_p99: Duration::from_millis(4),
        late_max: Duration::from_millis(100),
        link_tolerance: MS,
    };

    fn host(on_time: u32, late: u32, by: Duration) -> HostRecord {
        let mut record = HostRecord::default();
        for tick in 0..on_time + late {
            record.tick_lateness.record(if tick < late { by } else { MS });
        }
        record
    }

    #[test]
    fn one_long_pause_counts_however_long_the_trial() {
        let lateness = host(100_000, 1, 500 * MS).lateness(LIMITS);
        assert!(matches!(lateness, Some(Lateness::Stall(500.0..501.0))), "{lateness:?}");
    }

    #[test]
    fn small_lateness_counts_only_past_one_percent() {
        assert_eq!(host(990, 10, 20 * MS).lateness(LIMITS), None);
        assert!(matches!(
            host(989, 11, 20 * MS).lateness(LIMITS),
            Some(Lateness::Ticks(20.0..20.1))
        ));
    }
}
