//! Fits a link's settings to what happened to a stream of probes.

use std::time::Duration;

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use crate::{Burst, DelaySamples, Link, Probability};

/// A smaller spread of the middle 80%, with a smaller spike, is taken to be the hosts' own noise,
/// which a replay will have too.
const LEAST_SPREAD: Duration = Duration::from_micros(200);
const LEAST_SPIKE: Duration = Duration::from_millis(5);
/// A link that lets a smaller share of probes be overtaken is taken to keep their order.
const LEAST_REORDERING: f64 = 0.01;
/// Losses are bursts if independent ones would fall into so few runs with a lower chance than this.
const BURST_SIGNIFICANCE: f64 = 0.005;

/// What became of evenly spaced probes.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// How many probes were sent.
    pub sent: u32,
    /// The time between two of them.
    pub spacing: Duration,
    /// The number, from 0, and the delay of each probe that arrived, in the order of arrival.
    pub arrivals: Vec<(u32, Duration)>,
}

impl Observation {
    /// The link that has the probes' delays, order, loss and duplication.
    pub fn fit(&self) -> Link {
        let (numbers, delays): (Vec<u32>, Vec<Duration>) =
            self.first_arrivals().into_iter().unzip();
        let link = self.fit_loss(Link::default()).zip(DelaySamples::new(&delays));
        let Some((link, samples)) = link else { return Link::default().cut() };
        let [low, median, high, most] = [0.1, 0.5, 0.9, 1.0].map(|share| samples.quantile(share));
        if high - low < LEAST_SPREAD && most - median < LEAST_SPIKE {
            return Link { delay: median, ..link };
        }
        let overtaken = numbers.windows(2).filter(|two| two[0] > two[1]).count();
        if overtaken as f64 >= LEAST_REORDERING * numbers.len() as f64 {
            // No packet waits for another there, so each can draw its own delay.
            return Link { reorder: true, dwell: Duration::ZERO, ..samples.applied_to(link) };
        }
        samples.applied_to(link)
    }

    /// `link` with the loss, the bursts and the duplication that the probes had.
    pub fn fit_loss(&self, link: Link) -> Option<Link> {
        let (sent, (lost, runs)) = (u64::from(self.sent), self.losses());
        // The number of runs that independent losses fall into is hypergeometric. Its sum is slow
        // for long logs, and not needed unless there are fewer runs than expected.
        let is_bursty = runs * sent < lost * (sent - lost + 1)
            && Hypergeometric::new(sent, sent - lost + 1, lost)
                .is_ok_and(|independent| independent.cdf(runs) < BURST_SIGNIFICANCE);
        let copies = self.arrivals.len() as f64 / (sent - lost) as f64 - 1.0;
        Some(Link {
            loss: Probability::new(lost as f64 / sent as f64)?,
            burst: Burst::new((lost as f64 / runs as f64).min(Burst::LONGEST))
                .filter(|_| is_bursty),
            duplicate: Probability::new(copies.min(1.0))?,
            ..link
        })
    }

    /// How many probes were lost, and in how many runs.
    pub fn losses(&self) -> (u64, u64) {
        let runs = self.runs_of_losses();
        (runs.iter().sum::<usize>() as u64, runs.len() as u64)
    }

    /// The length of each run of lost probes.
    pub fn runs_of_losses(&self) -> Vec<usize> {
        let mut is_lost = vec![true; self.sent as usize];
        for (number, _) in self.first_arrivals() {
            is_lost[number as usize] = false;
        }
        is_lost.chunk_by(|a, b| a == b).filter(|run| run[0]).map(<[bool]>::len).collect()
    }

    /// The delay of every arrival.
    pub fn delays(&self) -> Vec<Duration> {
        self.arrivals.iter().map(|(_, delay)| *delay).collect()
    }

    /// The arrivals without duplicates.
    pub fn first_arrivals(&self) -> Vec<(u32, Duration)> {
        let mut seen = vec![false; self.sent as usize];
        let is_first = |(number, _): &&(u32, Duration)| {
            seen.get_mut(*number as usize).is_some_and(|seen| !std::mem::replace(seen, true))
        };
        self.arrivals.iter().filter(is_first).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Jitter;

    const MS: Duration = Duration::from_millis(1);

    fn observe(link: Link, seed: u64) -> Observation {
        link.probe(6000, 10 * MS, 0, seed)
    }

    #[test]
    fn a_link_is_found_again_from_its_probes() {
        for (seed, distribution) in (0..12).zip(Jitter::NAMED.into_iter().cycle()) {
            let link = Link {
                delay: 50 * MS,
                jitter: 8 * MS,
                distribution,
                reorder: seed % 2 == 0,
                loss: Probability::new(0.05).unwrap(),
                burst: Burst::new(4.0).filter(|_| seed % 4 < 2),
                ..Link::default()
            };
            let found = observe(link, seed).fit();
            let [wanted, replayed] = [link, found]
                .map(|it| DelaySamples::new(&observe(it, seed + 50).delays()).unwrap());
            for share in [0.05, 0.5, 0.95] {
                let error = replayed.quantile(share).abs_diff(wanted.quantile(share));
                assert!(error < wanted.quantile(share) / 10, "seed {seed}: {error:?} at {share}");
            }
            assert!((found.loss.fraction() - 0.05).abs() < 0.025, "seed {seed}: {found:?}");
            assert_eq!(
                (found.reorder, found.burst.is_some()),
                (link.reorder, link.burst.is_some())
            );
            assert_eq!(found.dwells(), !link.reorder);
        }
    }

    #[test]
    fn a_steady_link_gets_no_jitter_and_a_dead_one_no_fit() {
        let link = Link { delay: 20 * MS, ..Link::default() };
        assert_eq!(observe(link, 1).fit(), link);
        assert_eq!(observe(link.cut(), 1).fit(), Link::default().cut());
    }
}
