//! Fits a link's settings to what happened to a stream of probes.

use std::time::Duration;

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use crate::{Burst, DelaySamples, Jitter, Link, Probability};

/// A smaller spread is taken to be the hosts' own noise, which a replay will have too.
const MIN_JITTER: f64 = 100e-6;
/// Losses are bursts if independent ones would fall into so few runs with a lower chance than this.
const BURST_SIGNIFICANCE: f64 = 0.005;
const MODEL_PACKETS: u32 = 4000;
const PERCENTILES: [usize; 9] = [2, 10, 25, 40, 50, 60, 75, 90, 98];
/// With fewer probes, the jitter distributions cannot be told apart.
const MIN_PROBES_TO_FIT_DISTRIBUTION: usize = 200;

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
    /// The link that best explains the probes. It has one of the named distributions, unless that
    /// would deliver faster than any probe.
    pub fn fit(&self) -> Link {
        let link = self.fit_named().unwrap_or(Link::default().cut());
        let model = DelaySamples::new(&link.lossless().simulate(MODEL_PACKETS, self.spacing, 0, 1));
        match DelaySamples::new(&self.delays()).zip(model) {
            Some((measured, model))
                if model.quantile(0.01) < measured.quantile(0.0) && !link.jitter.is_zero() =>
            {
                measured.applied_to(link)
            }
            _ => link,
        }
    }

    /// `None` if no probe arrived.
    fn fit_named(&self) -> Option<Link> {
        let firsts = self.first_arrivals();
        let measured = quantiles(firsts.iter().map(|(_, delay)| *delay).collect())?;
        let reorder = !firsts.is_sorted_by_key(|(number, _)| *number);

        let shaped = |distribution| {
            self.fit_delay(Link { distribution, reorder, ..Link::default() }, &measured)
        };
        let mut best = shaped(Jitter::Normal);
        for other in [Jitter::Uniform, Jitter::Pareto]
            .into_iter()
            .filter(|_| firsts.len() >= MIN_PROBES_TO_FIT_DISTRIBUTION)
        {
            let other = shaped(other);
            // Normal is the default, so another distribution has to fit clearly better.
            if other.1 < 0.6 * best.1 {
                best = other;
            }
        }

        self.fit_loss(best.0)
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
        let mut is_lost = vec![true; self.sent as usize];
        for (number, _) in self.first_arrivals() {
            is_lost[number as usize] = false;
        }
        let runs = Vec::from_iter(is_lost.chunk_by(|a, b| a == b).filter(|run| run[0]));
        (runs.iter().map(|run| run.len() as u64).sum(), runs.len() as u64)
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

    /// Fits the delay and the jitter, and also returns the distance of the fit from the measured
    /// quantiles. Keeping packets in order raises the delay and narrows its spread, so the settings
    /// are found by running the model repeatedly.
    fn fit_delay(&self, mut link: Link, measured: &[f64; 9]) -> (Link, f64) {
        let (median, spread) = (|it: &[f64; 9]| it[4], |it: &[f64; 9]| it[7] - it[1]);
        let seconds = |value: f64| Duration::from_secs_f64(value.clamp(0.0, 60.0));
        link.delay = seconds(median(measured));
        if spread(measured) < 2.0 * MIN_JITTER {
            return (Link { delay: link.delay, ..Link::default() }, 0.0);
        }
        link.jitter = seconds(spread(measured) / 2.5);
        let mut distance = 0.0;
        for _ in 0..8 {
            let model =
                quantiles(link.simulate(MODEL_PACKETS, self.spacing, 0, 1)).unwrap_or_default();
            distance = model.iter().zip(measured).map(|(a, b)| (a - b).abs()).sum();
            link.delay = seconds(link.delay.as_secs_f64() + median(measured) - median(&model));
            let jitter = link.jitter.as_secs_f64() * spread(measured) / spread(&model).max(1e-9);
            link.jitter = seconds(jitter).min(link.delay).min(link.distribution.max_jitter());
        }
        (link, distance)
    }
}

/// In seconds.
fn quantiles(mut delays: Vec<Duration>) -> Option<[f64; 9]> {
    delays.sort();
    let last = delays.len().checked_sub(1)?;
    Some(PERCENTILES.map(|share| delays[(last * share + 50) / 100].as_secs_f64()))
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let found = observe(link, seed).fit_named().unwrap();
            assert!(found.delay.abs_diff(link.delay) < MS, "seed {seed}: {found:?}");
            assert!(found.jitter.abs_diff(link.jitter) < MS, "seed {seed}: {found:?}");
            assert!((found.loss.fraction() - 0.05).abs() < 0.025, "seed {seed}: {found:?}");
            assert_eq!(
                (found.reorder, found.burst.is_some()),
                (link.reorder, link.burst.is_some())
            );
            if link.reorder || distribution != Jitter::Uniform {
                assert_eq!(found.distribution, distribution, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_steady_link_gets_no_jitter_and_a_dead_one_no_fit() {
        let link = Link { delay: 20 * MS, ..Link::default() };
        assert_eq!(observe(link, 1).fit_named(), Some(link));
        assert_eq!(observe(link.cut(), 1).fit_named(), None);
    }
}
