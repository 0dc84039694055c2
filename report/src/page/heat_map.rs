//! One metric over two swept numbers, with the boundary between passing and not passing.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::{Metric, Unit};
use paddlebench_results::{Cell, Outcome};
use plotters::style::colors::colormaps::ViridisRGB;

use super::chart;
use crate::figure;
use crate::sweep::{Axis, WorstChecks};
use crate::text::shortfall::{ShortfallText, shortfall_footnote, shortfall_mark};

const LEFT: f64 = 84.0;
const WIDTH: f64 = 428.0;
const HEIGHT: f64 = 230.0;
/// With more columns or rows, only some are labelled, and the values show only on hover.
const MAX_LABELS: usize = 8;

pub(super) struct HeatMap<'a> {
    axes: [&'a Axis; 2],
    metric: &'static Metric,
    /// The lowest and the highest value of all the maps that share these colours.
    range: [f64; 2],
    checks: &'a WorstChecks<'a>,
}

impl<'a> HeatMap<'a> {
    pub(super) fn new(
        axes: [&'a Axis; 2],
        metric: &'static Metric,
        values: impl Iterator<Item = f64> + Clone,
        checks: &'a WorstChecks<'a>,
    ) -> Self {
        let range = [f64::min, f64::max].map(|pick| values.clone().reduce(pick).unwrap_or(0.0));
        Self { axes, metric, range, checks }
    }

    /// `None` if no cell has the metric.
    pub(super) fn render(&self, title: &str, cells: &[&Cell]) -> Option<Markup> {
        cells.iter().find_map(|cell| cell.span(self.metric))?;
        let [x, y] = self.axes;
        let squares: BTreeMap<(usize, usize), &Cell> = cells
            .iter()
            .filter_map(|cell| Some(((x.position(cell)?, y.position(cell)?), *cell)))
            .collect();
        let boundary = self.boundary(&squares);
        let [least, most] = self.range.map(|value| figure(Some(value), self.metric.unit));
        let is_judged = cells.iter().any(|cell| self.checks.get(cell).is_some());
        let note = html! {
            "Dark is " (least) ", yellow " (most) (shortfall_footnote(cells)) "."
            @if is_judged { " A line borders the settings that pass" (self.checks.legend(cells)) "." }
        };
        let labelled = |axis: &'a Axis| {
            axis.values.iter().enumerate().step_by(axis.values.len().div_ceil(MAX_LABELS))
        };
        let picture = html! {
            svg role="img" viewBox="0 0 520 280" font-size="15" text-anchor="middle" fill="var(--ink)" {
                @for (&place, cell) in &squares { (self.square(place, cell)) }
                @for (stroke, width) in [("#fff", 7), ("#000", 3)] {
                    path d=(boundary) fill="none" stroke=(stroke) stroke-width=(width) stroke-linecap="square" pointer-events="none" {}
                }
                @for (column, value) in labelled(x) { text x=(self.point(column as f64 + 0.5, 0.0).0) y=(HEIGHT + 22.0) { (value) } }
                @for (row, value) in labelled(y) {
                    text x=(LEFT - 6.0) y=(self.point(0.0, row as f64 + 0.5).1 + 5.0) text-anchor="end" { (value) }
                }
                text x=(LEFT + WIDTH / 2.0) y=(HEIGHT + 44.0) { (x.key.short_name()) }
                text transform={ "translate(14," (HEIGHT / 2.0) ") rotate(-90)" } { (y.key.short_name()) }
            }
        };
        Some(chart::figure(
            &format!("{title}: {}", super::sweeps::metric_title(self.metric)),
            note,
            picture,
        ))
    }

    fn square(&self, (column, row): (usize, usize), cell: &Cell) -> Markup {
        let (value, check) = (cell.value(self.metric), self.checks.get(cell));
        let (fill, ink) = match value.map(|value| self.heat(value)) {
            Some(heat) => {
                let colour = ViridisRGB::get_color(heat);
                (
                    format!("rgb({},{},{})", colour.0, colour.1, colour.2),
                    if heat > 0.5 { "#000" } else { "#fff" },
                )
            }
            None => ("var(--panel)".to_owned(), "var(--ink)"),
        };
        let (left, top) = self.point(column as f64, row as f64 + 1.0);
        let (right, bottom) = self.point(column as f64 + 1.0, row as f64);
        let number = figure(
            value.map(|it| if self.metric.unit == Unit::Share { 100.0 * it } else { it }),
            Unit::Number,
        );
        let mark =
            check.map(|it| it.outcome).filter(|it| *it != Outcome::Passed).map_or("", crate::mark);
        let has_room = |most: usize| self.axes.iter().all(|axis| axis.values.len() <= most);
        let missing = cell.leading_shortfall().map(|it| it.as_suffix());
        html! {
            g {
                title {
                    (cell.title()) ": " (crate::text::span(cell.span(self.metric), self.metric.unit)) (missing.unwrap_or_default())
                    @if let Some(check) = check { "\n" (crate::verdict::mark(check.outcome)) " " (check.budget) ": " (check.seen) }
                }
                rect x=(left) y=(top) width=(right - left) height=(bottom - top) fill=(fill) shape-rendering="crispEdges" {}
                @if has_room(2 * MAX_LABELS) {
                    text x=(left.midpoint(right)) y=(top.midpoint(bottom) + 5.0) fill=(ink) font-size="14" {
                        @if has_room(MAX_LABELS) { (number) } (shortfall_mark(cell)) " " (mark)
                    }
                }
            }
        }
    }

    /// From 0 to 1, by ratios if the values are far apart.
    fn heat(&self, value: f64) -> f64 {
        let scale = |it: f64| if chart::is_wide(self.range) { it.ln() } else { it };
        let [least, most] = self.range.map(scale);
        if most > least { (scale(value) - least) / (most - least) } else { 0.0 }
    }

    /// An SVG path along each edge between a square that passes and one that does not.
    fn boundary(&self, squares: &BTreeMap<(usize, usize), &Cell>) -> String {
        let passes =
            |place| Some(self.checks.get(squares.get(&place)?)?.outcome == Outcome::Passed);
        let mut path = String::new();
        for &(column, row) in squares.keys() {
            for neighbour in [(column + 1, row), (column, row + 1)] {
                if passes((column, row)).zip(passes(neighbour)).is_some_and(|(a, b)| a != b) {
                    let from = self.point(neighbour.0 as f64, neighbour.1 as f64);
                    let to = self.point(column as f64 + 1.0, row as f64 + 1.0);
                    path += &format!("M{} {}L{} {}", from.0, from.1, to.0, to.1);
                }
            }
        }
        path
    }

    /// The pixel at this many squares from the lower left corner.
    fn point(&self, columns: f64, rows: f64) -> (f64, f64) {
        let [across, down] = self.axes.map(|axis| axis.values.len() as f64);
        ((LEFT + WIDTH * columns / across).round(), (4.0 + HEIGHT * (1.0 - rows / down)).round())
    }
}
