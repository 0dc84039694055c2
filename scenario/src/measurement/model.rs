//! The links that reproduce a measurement, and the figures by which the two are compared.

use std::time::Duration;

use paddlebench_model::{Burst, DelaySamples, Link, Observation, Probability};

use super::Measurement;

/// Enough for a model's rare bursts to show.
const MODEL_PINGS: u32 = 200_000;

/// Losses in a row that last this long are a link that is down.
const OUTAGE: Duration = Duration::from_secs(10);

/// What a series of pings shows. A summary has no median, p99 or bursts.
pub struct Figures {
    /// How many were sent.
    pub count: u32,
    /// The fastest round trip.
    pub minimum: Duration,
    /// The median and the 99th percentile.
    pub percentiles: Option<[Duration; 2]>,
    /// The share that was lost.
    pub loss: f64,
    /// The mean number lost in a row.
    pub burst: Option<f64>,
}

impl Measurement {
    /// The link towards the host that was pinged, and the link back.
    pub fn links(&self) -> [Link; 2] {
        let either = self.either_way();
        let Some(directions) = &self.directions else { return self.split(either) };
        directions.ways.each_ref().map(|way| {
            let link = way.fit_loss(either).unwrap_or(either);
            let samples = DelaySamples::new(&way.delays()).filter(|_| directions.has_delays);
            samples.map_or(link, |samples| samples.applied_to(link))
        })
    }

    /// Like [`Self::links`], for a packet every `period`. A burst is counted in packets, so outages need longer
    /// ones than the pings saw.
    pub fn links_for(&self, period: Duration) -> [Link; 2] {
        let runs = self.round_trips.runs_of_losses();
        let in_outages: usize =
            runs.iter().filter(|run| self.spacing() * **run as u32 >= OUTAGE).sum();
        let has_outages = 2 * in_outages > runs.iter().sum();
        let scale =
            if has_outages { self.spacing().div_duration_f64(period).max(1.0) } else { 1.0 };
        let longer = |burst: Burst| Burst::new((burst.packets() * scale).min(Burst::LONGEST));
        self.links().map(|link| Link { burst: link.burst.and_then(longer), ..link })
    }

    /// Two directions that are each slow at times are at times slow together. If the log is slow too often
    /// for that to go unnoticed, only the way there varies.
    fn split(&self, either: Link) -> [Link; 2] {
        let Some(measured) = samples(&self.round_trips).filter(|_| either.dwells()) else {
            return [either; 2];
        };
        let [there, back] = [1, 2].map(|seed| {
            either.lossless().simulate(4096, 2 * either.dwell + either.longest_delay(), 0, seed)
        });
        let modelled = DelaySamples::new(&Vec::from_iter(
            there.iter().zip(back).map(|(there, back)| *there + back),
        ));
        let misses = |modelled: DelaySamples| {
            let ratio = |share| modelled.quantile(share).div_duration_f64(measured.quantile(share));
            ratio(0.5) > 1.05 || ratio(0.99) > 1.2
        };
        if !modelled.is_some_and(misses) {
            return [either; 2];
        }
        let steady = DelaySamples::new(&[measured.quantile(0.0) / 2]);
        [
            measured.without_way_back().applied_to(either),
            steady.map_or(either, |it| it.applied_to(either)),
        ]
    }

    /// The link that gives these round trips when it is taken both ways.
    pub(super) fn either_way(&self) -> Link {
        let Link { burst, duplicate, .. } =
            self.round_trips.fit_loss(Link::default()).unwrap_or_default();
        let link = Link {
            loss: Probability::new(1.0 - (1.0 - self.figures().loss).sqrt()).unwrap_or_default(),
            burst,
            duplicate: Probability::new(duplicate.fraction() / 2.0).unwrap_or_default(),
            ..Link::default()
        };
        let samples = samples(&self.round_trips)
            .or(self.statistics.map(|it| DelaySamples::of_statistics(it.0)));
        samples.map_or(link, |samples| samples.one_way().applied_to(link))
    }

    /// What the log shows.
    pub fn figures(&self) -> Figures {
        let mut figures = Figures::of(&self.round_trips);
        if let Some([sent, received]) = self.totals {
            (figures.count, figures.loss) = (sent, 1.0 - f64::from(received) / f64::from(sent));
        }
        if let Some(statistics) = self.statistics.filter(|_| figures.percentiles.is_none()) {
            figures.minimum = statistics.0[0];
        }
        figures
    }

    /// The time between two pings.
    pub fn spacing(&self) -> Duration {
        Some(self.round_trips.spacing).filter(|it| !it.is_zero()).unwrap_or(Duration::from_secs(1))
    }
}

impl Figures {
    /// What pings this far apart would show on these links.
    pub fn of_model([up, down]: &[Link; 2], spacing: Duration) -> Self {
        let requests = up.probe(MODEL_PINGS, spacing, 0, 1).first_arrivals();
        let replies = down.probe(requests.len() as u32, spacing, 0, 2);
        let round_trip = |&(reply, back): &(u32, Duration)| {
            let (number, there) = requests[reply as usize];
            (number, there + back)
        };
        let arrivals = replies.arrivals.iter().map(round_trip).collect();
        Self::of(&Observation { sent: MODEL_PINGS, spacing, arrivals })
    }

    fn of(pings: &Observation) -> Self {
        let (samples, (lost, runs)) = (samples(pings), pings.losses());
        Self {
            count: pings.sent,
            minimum: samples.as_ref().map(|it| it.quantile(0.0)).unwrap_or_default(),
            percentiles: samples.map(|samples| [0.5, 0.99].map(|share| samples.quantile(share))),
            loss: lost as f64 / f64::from(pings.sent),
            burst: (runs > 0).then(|| lost as f64 / runs as f64),
        }
    }
}

fn samples(pings: &Observation) -> Option<DelaySamples> {
    DelaySamples::new(&Vec::from_iter(pings.first_arrivals().into_iter().map(|(_, time)| time)))
}
