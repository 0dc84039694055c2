//! Charts as inline SVG. Everything is placed in percent, so a chart fills any width and its text keeps
//! its size.

use maud::{Markup, html};
use paddlebench_model::Unit;
use paddlebench_scenario::units::decimal;

/// The colours for series, and the one for limits and events.
pub(super) const SERIES: [usize; 7] = [0, 1, 2, 3, 4, 5, 7];
pub(super) const GREY: usize = 6;
/// Values that are this many times apart get a logarithmic scale.
const WIDE: f64 = 60.0;
/// The most points of one trace that show their values on hover, and that are drawn as dots on a line.
const MAX_HINTS: usize = 120;
const MAX_DOTS: usize = 16;
/// The most labels along an axis.
const MAX_LABELS: usize = 6;

pub(super) fn colour(index: usize) -> String {
    format!("var(--c{index})")
}

pub(super) fn percent(share: f64) -> String {
    decimal(100.0 * share, 3) + "%"
}

pub(super) fn is_wide([least, most]: [f64; 2]) -> bool {
    least > 0.0 && most / least >= WIDE
}

pub(super) fn figure(title: &str, note: Markup, picture: Markup) -> Markup {
    html! { figure { figcaption { (title) small { (note) } } (picture) } }
}

/// An entry of a legend.
pub(super) fn key(name: &str, colour: &str, is_dashed: bool) -> Markup {
    html! { span.key { i.dashed[is_dashed] style={ "color:" (colour) } {} (name) } }
}

/// Maps values to shares of an axis's length.
pub(super) struct Axis {
    /// On a logarithmic axis, these are exponents.
    ends: [f64; 2],
    is_log: bool,
    /// Each label, with its share.
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero or below, to a little past the highest value.
    pub(super) fn linear(values: impl Iterator<Item = f64> + Clone) -> Self {
        let [low, high] = [f64::min, f64::max]
            .map(|pick| values.clone().filter(|it| it.is_finite()).fold(0.0, pick));
        let high = if high > low { high + 0.04 * (high - low) } else { low + 1.0 };
        let power = 10f64.powf(((high - low) / MAX_LABELS as f64).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|it| it * power);
        let step = steps
            .into_iter()
            .find(|step| (high - low) / step < MAX_LABELS as f64)
            .unwrap_or(10.0 * power);
        let round =
            ((low / step).ceil() as i64..=(high / step) as i64).map(|count| count as f64 * step);
        Self::with_ticks([low, high], false, round.map(|value| (value, decimal(value, 6))))
    }

    fn logarithmic([least, most]: [f64; 2]) -> Self {
        let ends = [least.log10().floor(), most.log10().ceil()];
        let powers = (ends[0] as i32..=ends[1] as i32).map(|exponent| 10f64.powi(exponent));
        Self::with_ticks(ends, true, powers.map(|value| (value, decimal(value, 6))))
    }

    fn named(names: &[String]) -> Self {
        let labelled = (0..)
            .map(f64::from)
            .zip(names.iter().cloned())
            .step_by(names.len().div_ceil(MAX_LABELS));
        Self::with_ticks([-0.2, names.len() as f64 - 0.8], false, labelled)
    }

    fn with_ticks(
        ends: [f64; 2],
        is_log: bool,
        labels: impl Iterator<Item = (f64, String)>,
    ) -> Self {
        let axis = Self { ends, is_log, ticks: Vec::new() };
        Self { ticks: labels.map(|(value, text)| (axis.share(value), text)).collect(), ..axis }
    }

    /// A value beyond either end is put there.
    pub(super) fn share(&self, value: f64) -> f64 {
        let ([low, high], value) =
            (self.ends, if self.is_log { value.max(f64::MIN_POSITIVE).log10() } else { value });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stroke {
    Line,
    Dashed,
    Dots,
    Crosses,
    /// A shaded polygon, such as the interval around a line. It has no key of its own.
    Band,
    /// An upright line at each x.
    Marks,
    /// A dashed line that shows a limit, and no measurement.
    Limit,
}

pub(crate) struct Trace {
    pub(crate) name: String,
    pub(crate) colour: usize,
    pub(crate) stroke: Stroke,
    /// A y that is not a number leaves a gap in the line.
    pub(crate) points: Vec<(f64, f64)>,
}

impl Trace {
    fn is_measured(&self) -> bool {
        !matches!(self.stroke, Stroke::Band | Stroke::Marks | Stroke::Limit)
    }
}

/// Traces on two axes. Each axis title carries its unit.
pub(crate) struct Plot<'a> {
    pub(crate) title: String,
    pub(crate) x: &'a str,
    pub(crate) y: &'a str,
    /// Labels for x = 0, 1, 2 and so on, in place of numbers.
    pub(crate) steps: Vec<String>,
    pub(crate) traces: Vec<Trace>,
}

impl Plot<'_> {
    /// Nothing, if all that was measured is zero.
    pub(crate) fn render(self) -> Option<Markup> {
        self.render_scaled(false)
    }

    /// Like [`Self::render`], with a logarithmic scale on each axis whose values are far apart.
    pub(crate) fn render_with_fitting_scales(self) -> Option<Markup> {
        self.render_scaled(true)
    }

    fn render_scaled(mut self, may_be_log: bool) -> Option<Markup> {
        self.traces.retain(|trace| trace.points.iter().any(|point| !point.1.is_nan()));
        self.traces
            .iter()
            .find(|it| it.is_measured() && it.points.iter().any(|point| point.1.abs() > 0.0))?;
        let axis = |coordinate: fn(&(f64, f64)) -> f64| {
            let traces = self.traces.iter().filter(|trace| trace.stroke != Stroke::Band);
            let values = traces.flat_map(|trace| &trace.points).map(coordinate);
            let ends =
                [values.clone().fold(f64::MAX, f64::min), values.clone().fold(0.0, f64::max)];
            if may_be_log && is_wide(ends) { Axis::logarithmic(ends) } else { Axis::linear(values) }
        };
        let x =
            if self.steps.is_empty() { axis(|point| point.0) } else { Axis::named(&self.steps) };
        let y = axis(|point| point.1);
        let legend = html! {
            @for trace in self.traces.iter().filter(|it| it.stroke != Stroke::Band && !it.name.is_empty()) {
                (key(&trace.name, &colour(trace.colour), matches!(trace.stroke, Stroke::Dashed | Stroke::Marks | Stroke::Limit)))
            }
        };
        let picture = html! {
            div.plot { svg role="img" {
                @for (share, label) in &y.ticks {
                    line.rule x2="100%" y1=(percent(1.0 - share)) y2=(percent(1.0 - share)) {}
                    text x="-8" y=(percent(1.0 - share)) dy="4" text-anchor="end" { (label) }
                }
                @for (share, label) in &x.ticks { text x=(percent(*share)) y="100%" dy="18" text-anchor="middle" { (label) } }
                text.soft x="-44" y="-12" { (self.y) }
                text.soft x="50%" y="100%" dy="36" text-anchor="middle" { (self.x) }
                @for trace in &self.traces { (self.draw(trace, |(across, up)| (x.share(across), 1.0 - y.share(up)))) }
            } }
        };
        Some(figure(&self.title, legend, picture))
    }

    /// `place` gives a point's shares of the width and of the height, from the upper left corner.
    fn draw(
        &self,
        trace @ Trace { stroke, points, .. }: &Trace,
        place: impl Fn((f64, f64)) -> (f64, f64),
    ) -> Markup {
        let stretches = || points.split(|point| point.1.is_nan()).filter(|it| !it.is_empty());
        let corners = |stretch: &[(f64, f64)]| {
            let shares = stretch.iter().map(|point| place(*point));
            Vec::from_iter(shares.map(|(x, y)| format!("{x:.4},{y:.4}"))).join(" ")
        };
        let hinted = points.iter().filter(|it| !it.1.is_nan() && trace.is_measured());
        let has_dots = |stretch: &[_]| match stroke {
            Stroke::Line | Stroke::Dashed => {
                trace.colour != GREY && (points.len() <= MAX_DOTS || stretch.len() == 1)
            }
            _ => *stroke == Stroke::Dots,
        };
        html! {
            g style={ "color:" (colour(trace.colour)) } {
                svg viewBox="0 0 1 1" preserveAspectRatio="none" {
                    @for stretch in stretches() {
                        @match stroke {
                            Stroke::Line => polyline points=(corners(stretch)) {},
                            Stroke::Dashed | Stroke::Limit => polyline.dashed points=(corners(stretch)) {},
                            Stroke::Band => polygon points=(corners(stretch)) {},
                            Stroke::Marks => { @for point in stretch { path.dashed d={ "M" (place(*point).0) " 0v1" } {} } },
                            Stroke::Dots | Stroke::Crosses => {},
                        }
                    }
                }
                @for stretch in stretches() {
                    @for (x, y) in stretch.iter().map(|point| place(*point)) {
                        @if has_dots(stretch) { circle.dot cx=(percent(x)) cy=(percent(y)) r="4" {} }
                        @if *stroke == Stroke::Crosses { text.dot x=(percent(x)) y=(percent(y)) dy="4" text-anchor="middle" { "✕" } }
                    }
                }
                @for &point in hinted.step_by(points.len().div_ceil(MAX_HINTS)) {
                    circle.hint cx=(percent(place(point).0)) cy=(percent(place(point).1)) r="9" { title { (self.hint(trace, point)) } }
                }
            }
        }
    }

    fn hint(&self, trace: &Trace, (x, y): (f64, f64)) -> String {
        let x = match self.steps.get(x as usize).filter(|_| x.fract() == 0.0) {
            Some(step) => step.clone(),
            // Between two labels of percentiles, each step adds a nine.
            None if !self.steps.is_empty() => {
                decimal(100.0 - 100.0 * 0.1f64.powf(x), x as usize + 1) + "%"
            }
            None => decimal(x, 4),
        };
        format!(
            "{}\n{}: {x}\n{}: {}",
            trace.name,
            self.x,
            self.y,
            crate::figure(Some(y), Unit::Number)
        )
    }
}
