//! How long after the start of a scheduled event a client's service is back for good.

use std::time::Duration;

use paddlebench_netcode::Time;
use serde::{Deserialize, Serialize};

/// Beyond this many successes, they are thinned out evenly in time.
const MAX_SUCCESSES: usize = 200_000;
/// Deliveries have failed if none was due for this many times their longest usual gap.
const GAP_FACTOR: f64 = 3.5;
const INSTANT: Duration = Duration::from_nanos(1);

/// The failover after one event. The greatest of several is the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Failover {
    /// The client asked for nothing from the event on.
    NotJudged,
    /// Service was back for good after this long.
    After(Duration),
    /// It was not back when the window ended.
    Never,
}

/// One client's calls, requests or deliveries, each as the times when it was due and when it ended.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    successes: Vec<(Time, Time)>,
    failures: Vec<(Time, Time)>,
    /// The least time between two successes that are kept.
    spacing: Duration,
}

impl Outcomes {
    /// Successes must be added roughly in the order in which they ended.
    pub fn add_success(&mut self, due: Time, ended: Time) {
        if self.successes.last().is_none_or(|last| ended.since(last.1) >= self.spacing) {
            self.successes.push((due, ended));
        }
        if self.successes.len() > MAX_SUCCESSES {
            let spacing = 2 * ended.since(self.successes[0].1) / MAX_SUCCESSES as u32;
            self.spacing = spacing.max(INSTANT);
            self.successes.dedup_by(|later, kept| later.1.since(kept.1) < self.spacing);
        }
    }

    /// Failures may be added in any order.
    pub fn add_failure(&mut self, due: Time, ended: Time) {
        self.failures.push((due, ended));
    }

    /// Those that were kept.
    pub fn successes(&self) -> &[(Time, Time)] {
        &self.successes
    }

    /// The failover after each event, given their starts in order. A failure belongs to the last
    /// event before its end, unless it was overtaken by a success before that event began.
    pub fn failovers(&self, starts: &[Time]) -> Vec<Failover> {
        let mut failovers = vec![Failover::NotJudged; starts.len()];
        let (mut next_start, mut next_failover) = (Time(i64::MAX), Failover::NotJudged);
        for (failover, &start) in failovers.iter_mut().zip(starts).rev() {
            let before_next = self.successes.iter().filter(|(_, ended)| *ended < next_start);
            let overtaken_until = before_next.map(|(due, _)| *due).max().unwrap_or(start);
            let is_ours = |(due, ended): &&(Time, Time)| {
                (start..next_start).contains(ended) || (start..overtaken_until).contains(due)
            };
            let last_failure = self.failures.iter().filter(is_ours).map(|(due, _)| *due).max();
            let run = last_failure.map_or(start, |due| start.max(due + INSTANT))..next_start;
            let successes = self.successes.iter().filter(|(due, _)| run.contains(due));
            *failover = match (successes.map(|(_, ended)| *ended).min(), next_failover) {
                (Some(back), _) => Failover::After(back.since(start)),
                // Service was still down when the next event began.
                (None, Failover::After(time)) => Failover::After(next_start.since(start) + time),
                // A client that waits for each reply may have begun its last request before the event.
                (None, Failover::NotJudged) if last_failure.is_none() => {
                    let last_end = self.successes.iter().map(|(_, ended)| *ended).max();
                    let waited = last_end.filter(|ended| *ended > start).map(|it| it.since(start));
                    waited.map_or(Failover::NotJudged, Failover::After)
                }
                (None, _) => Failover::Never,
            };
            (next_start, next_failover) = (start, *failover);
        }
        failovers
    }
}

/// The [`Outcomes`] of one sender's deliveries. A receiver is not told of a failure, so an unusual
/// gap stands for one. Only the deliveries that can end a failover are kept.
#[derive(Default)]
pub(crate) struct DeliveryOutcomes {
    outcomes: Outcomes,
    last_due: Option<Time>,
    /// The longest gap between due times before the first event.
    usual_gap: Duration,
}

impl DeliveryOutcomes {
    pub(crate) fn add(&mut self, starts: &[Time], due: Time, arrived: Time) {
        let Some(&first_start) = starts.first() else { return };
        let last_due = self.last_due.unwrap_or(due);
        self.last_due = Some(last_due.max(due));
        if due < first_start {
            self.usual_gap = self.usual_gap.max(due.since(last_due));
        } else if self.fail_if_silent(last_due, due)
            || starts.iter().any(|start| last_due < *start && *start <= due)
        {
            self.outcomes.add_success(due, arrived);
        }
    }

    pub(crate) fn failovers(mut self, starts: &[Time], window_end: Time) -> Vec<Failover> {
        let Some(last_due) = self.last_due.filter(|_| !self.usual_gap.is_zero()) else {
            return Vec::new();
        };
        self.fail_if_silent(last_due, window_end);
        self.outcomes.failovers(starts)
    }

    /// Adds a failure at each end of the gap if it is too long, since an event may start within it.
    fn fail_if_silent(&mut self, from: Time, until: Time) -> bool {
        let overdue = from + self.usual_gap.mul_f64(GAP_FACTOR);
        let is_silent = overdue < until && !self.usual_gap.is_zero();
        if is_silent {
            self.outcomes.add_failure(overdue, overdue);
            self.outcomes.add_failure(until - INSTANT, until - INSTANT);
        }
        is_silent
    }
}

#[cfg(test)]
mod tests {
    use super::Failover::{Never, NotJudged};
    use super::*;

    fn at(ms: i64) -> Time {
        Time(ms * 1_000_000)
    }

    fn after(ms: u64) -> Failover {
        Failover::After(Duration::from_millis(ms))
    }

    /// A call is due every 100 ms for 10 s, and events start at 2 s and 6 s. `end` gives a call's
    /// end if it succeeds; otherwise it fails after 50 ms.
    fn of_calls(end: impl Fn(i64) -> Option<i64>) -> Vec<Failover> {
        let mut outcomes = Outcomes::default();
        for due in (0..10_000).step_by(100) {
            match end(due) {
                Some(end) => outcomes.add_success(at(due), at(end)),
                None => outcomes.add_failure(at(due), at(due + 50)),
            }
        }
        outcomes.failovers(&[at(2000), at(6000)])
    }

    fn failing(when: impl Fn(i64) -> bool) -> Vec<Failover> {
        of_calls(|due| (!when(due)).then_some(due + 10))
    }

    #[test]
    fn it_ends_with_the_first_success_that_no_failure_follows() {
        assert_eq!(failing(|_| false), [after(10), after(10)]);
        assert_eq!(failing(|due| (2000..2500).contains(&due) || due == 3000)[0], after(1110));
        assert_eq!(failing(|due| (2000..7000).contains(&due)), [after(5010), after(1010)]);
        assert_eq!(failing(|due| due >= 2300), [Never, Never]);
        assert_eq!(failing(|due| due >= 6300), [after(10), Never]);
    }

    #[test]
    fn calls_that_wait_for_the_service_count_until_they_end() {
        let held = |due: i64| Some(if due < 2000 { due + 10 } else { (due + 10).max(3234) });
        assert_eq!(of_calls(held)[0], after(1234));
        assert_eq!(Outcomes::default().failovers(&[at(1)]), [NotJudged]);
    }

    #[test]
    fn a_request_that_spans_the_event_and_a_timeout_that_outlasts_the_next_both_count() {
        let mut stalled = Outcomes::default();
        stalled.add_success(at(990), at(2500));
        assert_eq!(stalled.failovers(&[at(1000)]), [after(1500)]);

        let mut slow = Outcomes::default();
        for due in (0..9000).step_by(100) {
            if (2000..5000).contains(&due) && due % 200 == 0 {
                slow.add_failure(at(due), at(due + 5000));
            } else {
                slow.add_success(at(due), at(due + 10));
            }
        }
        assert_eq!(slow.failovers(&[at(2000), at(6000)]), [after(2910), after(10)]);
    }

    #[test]
    fn thinning_keeps_memory_bounded_and_the_time_close() {
        let mut outcomes = Outcomes::default();
        for due in (0..2_000_000).map(|step| Time(step * 10_000)) {
            outcomes.add_success(due, due + Duration::from_millis(1));
        }
        assert!(outcomes.successes().len() <= MAX_SUCCESSES);
        let failover = outcomes.failovers(&[at(1000)])[0];
        assert!((after(1)..after(2)).contains(&failover), "{failover:?}");
    }

    #[test]
    fn an_unusual_gap_in_deliveries_is_a_failure_and_a_single_loss_is_not() {
        let losing = |is_lost: fn(i64) -> bool| {
            let (mut deliveries, starts) = (DeliveryOutcomes::default(), [at(1000)]);
            for due in (0..3000).step_by(10).filter(|due| !is_lost(*due)) {
                deliveries.add(&starts, at(due), at(due + 20));
            }
            deliveries.failovers(&starts, at(3000))
        };
        assert_eq!(losing(|due| (1020..1500).contains(&due) || due == 2500), [after(520)]);
        assert_eq!(losing(|due| due >= 1020), [Never]);
    }
}
