//! Each workload's leading time by percentile.

use std::collections::BTreeSet;

use maud::Markup;
use paddlebench_model::Series;
use paddlebench_results::Cell;

use super::chart::{self, Plot, Stroke, Trace};
use crate::text::series_name;
use crate::text::shortfall::ShortfallText;

/// What each of the times in [`by_percentile`] is.
pub(super) fn meanings(cells: &[Cell]) -> BTreeSet<&'static str> {
    let meaning = |cell: &Cell| {
        Some(match cell.leading_series()? {
            _ if !cell.point.kind.is_programs() => {
                "From when an input was due until another player's game applied it"
            }
            Series::Latency | Series::Own => {
                "Latency runs from when a message was due until it was delivered"
            }
            Series::RoundTrip => {
                "A round trip runs from when a message was due until it was confirmed"
            }
            Series::Response => {
                "A response time runs from a TCP request's first byte to its reply's last byte, at the client"
            }
            Series::Call => "A call time runs from when the command was due until it exited",
            Series::PacketDelay => {
                "A packet's delay runs from its sender's kernel to its receiver's"
            }
            Series::PacketGap => "A gap is the time between two arrivals on a flow",
        })
    };
    cells.iter().filter_map(meaning).collect()
}

/// On HdrHistogram's axis, where each step to the right adds a nine.
pub(super) fn by_percentile(cells: &[Cell]) -> Vec<Markup> {
    const STEPS: [&str; 7] = ["0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "99.9999%"];
    const PER_NINE: u32 = 16;
    const MAX_CHARTS: usize = 100;
    let trace = |cell: &Cell, timing: Series, colour: usize| {
        let (count, at_rank) = cell.percentiles(timing)?;
        let count = count as f64;
        let nines = (0..=6 * PER_NINE).map(|step| f64::from(step) / f64::from(PER_NINE));
        let at = |nines: f64| {
            Some((nines, at_rank((count * (1.0 - 0.1f64.powf(nines))).ceil().max(1.0) as u64)))
                .filter(|(_, ms)| ms.is_finite())
        };
        let points = nines.take_while(|nines| *nines <= count.log10()).filter_map(at).collect();
        Some(Trace {
            name: cell.network.label() + &cell.shortfall(timing).as_suffix(),
            colour,
            stroke: Stroke::Line,
            points,
        })
    };
    let plot = |group: &[Cell]| {
        let timing = group.iter().find_map(Cell::leading_series)?;
        // With more networks than colours, it shows some from the first to the last.
        let count = group.len().min(chart::SERIES.len());
        let shown = (0..count).map(|index| &group[index * (group.len() - 1) / (count - 1).max(1)]);
        let mut traces: Vec<Trace> = shown
            .zip(chart::SERIES)
            .filter_map(|(cell, colour)| trace(cell, timing, colour))
            .collect();
        let some = if count < group.len() {
            format!(", {count} of {} networks", group.len())
        } else {
            String::new()
        };
        let farthest = traces
            .iter()
            .filter_map(|trace| trace.points.last())
            .fold(1.0, |far, point| point.0.max(far));
        let budgets =
            super::sweeps::budget_lines(&Vec::from_iter(group), |it| it.series() == Some(timing));
        traces.extend(budgets.into_iter().map(|(name, limit)| Trace {
            name,
            colour: chart::GREY,
            stroke: Stroke::Limit,
            points: vec![(0.0, limit), (farthest.ceil(), limit)],
        }));
        let steps =
            STEPS.iter().take(farthest.ceil() as usize + 1).map(|step| step.to_string()).collect();
        Plot {
            title: group[0].point.label.clone() + &some,
            x: "percentile",
            y: &format!("{} (ms)", series_name(timing)),
            steps,
            traces,
        }
        .render_with_fitting_scales()
    };
    cells.chunk_by(|a, b| a.point.name == b.point.name).filter_map(plot).take(MAX_CHARTS).collect()
}
