//! One metric over two swept numbers, with the boundary between passing and not passing.

use std::collections::BTreeMap;

use maud::{Markup, html};
use paddlebench_model::{Metric, Unit};
use paddlebench_results::{Cell, Outcome};

use super::chart;
use super::squares::{self, Square};
use crate::figure;
use crate::sweep::{Axis, WorstChecks};
use crate::text::shortfall::{ShortfallText, shortfall_footnote, shortfall_mark};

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
        // The first row is at the bottom.
        let place = |cell: &Cell| Some([x.position(cell)?, y.values.len() - 1 - y.position(cell)?]);
        let places =
            BTreeMap::from_iter(cells.iter().filter_map(|cell| Some((place(cell)?, *cell))));
        let [least, most] = self.range.map(|value| figure(Some(value), self.metric.unit));
        let is_judged = cells.iter().any(|cell| self.checks.get(cell).is_some());
        let note = html! {
            "The faintest is " (least) ", the strongest " (most) (shortfall_footnote(cells)) "."
            @if is_judged { " A line borders the settings that pass" (self.checks.legend(cells)) "." }
        };
        let picture = squares::draw(
            [x.values.clone(), y.values.iter().rev().cloned().collect()],
            self.axes.map(|axis| axis.key.short_name()),
            &Vec::from_iter(places.iter().map(|(place, cell)| self.square(*place, cell))),
            &self.boundary(&places),
        );
        Some(chart::figure(
            &format!("{title}: {}", super::sweeps::metric_title(self.metric)),
            note,
            picture,
        ))
    }

    fn square(&self, place: [usize; 2], cell: &Cell) -> Square {
        let (value, check) = (cell.value(self.metric), self.checks.get(cell));
        let number = figure(
            value.map(|it| if self.metric.unit == Unit::Share { 100.0 * it } else { it }),
            Unit::Number,
        );
        let mark =
            check.map(|it| it.outcome).filter(|it| *it != Outcome::Passed).map_or("", crate::mark);
        let missing = cell.leading_shortfall().map(|it| it.as_suffix()).unwrap_or_default();
        let judged =
            check.map(|it| format!("\n{} {}: {}", crate::mark(it.outcome), it.budget, it.seen));
        let span = cell.span(self.metric);
        let is_infinite = span.is_some_and(|it| it.low.is_infinite());
        Square {
            place,
            heat: value.map_or(is_infinite.into(), |value| self.heat(value)),
            value: if is_infinite { "∞".to_owned() } else { number },
            mark: format!("{} {mark}", shortfall_mark(cell)),
            hint: Some(format!(
                "{}: {}{missing}{}",
                cell.title(),
                crate::text::span(span, self.metric.unit),
                judged.unwrap_or_default()
            )),
        }
    }

    /// From 0 to 1, by ratios if the values are far apart.
    fn heat(&self, value: f64) -> f64 {
        let scale = |it: f64| if chart::is_wide(self.range) { it.ln() } else { it };
        let [least, most] = self.range.map(scale);
        if most > least { (scale(value) - least) / (most - least) } else { 0.0 }
    }

    /// An SVG path along each edge between a square that passes and one that does not.
    fn boundary(&self, squares: &BTreeMap<[usize; 2], &Cell>) -> String {
        let passes =
            |place| Some(self.checks.get(squares.get(&place)?)?.outcome == Outcome::Passed);
        let mut path = String::new();
        for &[column, row] in squares.keys() {
            for neighbour @ [x, y] in [[column + 1, row], [column, row + 1]] {
                if passes([column, row]).zip(passes(neighbour)).is_some_and(|(a, b)| a != b) {
                    path += &format!("M{x} {y}L{} {}", column + 1, row + 1);
                }
            }
        }
        path
    }
}
