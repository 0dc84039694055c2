//! The columns of `summary.csv` and `comparison.csv` that hold the worst edge.

use std::collections::BTreeMap;

use paddlebench_model::{Kind, Metric, Statistic};
use paddlebench_scenario::{EdgeSelector, Point, Scenario};

use super::{EdgeKey, Ranked, Tally, statistic};
use crate::{Row, column};

/// Each edge's samples and counts, in one trial or in several.
pub(crate) type Pooled<'a> = BTreeMap<&'a EdgeKey, Vec<(Ranked<'a>, Tally)>>;

/// Sets each statistic of what arrived, and each share of failures, from the edge where it is worst.
pub(crate) fn set_worst(row: &mut Row, mut edges: Pooled, point: &Point, scenario: &Scenario) {
    edges.retain(|key, _| key.is_covered(&EdgeSelector::default(), point));
    let edges = Vec::from_iter(edges.into_iter().map(|(key, repeats)| {
        let (samples, tallies): (Vec<Ranked>, Vec<Tally>) = repeats.into_iter().unzip();
        (key, samples, tallies.into_iter().sum::<Tally>())
    }));
    let mut names = Vec::new();
    for alike in edges.chunk_by(|a, b| a.0.kind == b.0.kind) {
        let (metrics, is_low_bad) = match &alike[0].0.kind {
            Kind::Time(series) => {
                let tallies = alike.iter().map(|(.., tally)| *tally);
                let worst = tallies
                    .max_by(|a, b| a.failed_share().total_cmp(&b.failed_share()))
                    .unwrap_or_default();
                if *series != paddlebench_model::Series::PacketGap {
                    row.set_share(series.counts().failed_share, worst.failed, worst.known());
                }
                (Statistic::ALL.map(|(_, it)| Metric::of_series(*series, it)), false)
            }
            Kind::Custom(name) => {
                let [_, statistics @ ..] = Metric::of_custom(name);
                (statistics, scenario.is_better_when_larger(name))
            }
            Kind::Stage(_) | Kind::Traffic | Kind::Resources => continue,
        };
        for (metric, (_, which)) in metrics.into_iter().zip(Statistic::ALL) {
            let takes_lowest =
                which == Statistic::Min || (is_low_bad && which != Statistic::PerMille(1000));
            let values = alike.iter().filter_map(|(_, samples, _)| statistic(samples, which));
            row.set_by_name(
                metric.column,
                values.reduce(if takes_lowest { f64::min } else { f64::max }),
            );
        }
        let badness = |(_, samples, tally): &(_, Vec<Ranked>, Tally)| {
            let tail = statistic(samples, Statistic::PerMille(if is_low_bad { 10 } else { 990 }))
                .unwrap_or_default();
            (tally.failed_share().max(0.01), if is_low_bad { -tail } else { tail })
        };
        let worst = alike.iter().max_by(|a, b| {
            badness(a).partial_cmp(&badness(b)).unwrap_or(std::cmp::Ordering::Equal)
        });
        if let Some((key, ..)) = worst.filter(|_| point.role_names().len() > 1 || alike.len() > 1) {
            names.push(format!("{}: {key}", metrics[0].name().trim_end_matches("_mean")));
        }
    }
    row.set_text(column::WORST_EDGE, names.join("; "));
}
