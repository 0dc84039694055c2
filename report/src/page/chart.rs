//! Charts, drawn by plotters as inline SVG.
//!
//! They are drawn in placeholder colours, which then become the page's variables, so that one
//! drawing serves the light and the dark theme.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use paddlebench_model::Unit;
use paddlebench_scenario::units::decimal;
use plotters::coord::Shift;
use plotters::prelude::*;

pub(super) const SIZE: (u32, u32) = (520, 280);
pub(super) const INK: RGBColor = RGBColor(0, 0, 1);
pub(super) const RULE: RGBColor = RGBColor(0, 0, 2);
const COLOURS: usize = 8;
/// The colours for series, and the one for limits and events.
pub(super) const SERIES: [usize; 7] = [0, 1, 2, 3, 4, 5, 7];
pub(super) const GREY: usize = 6;
/// Values that are this many times apart get a logarithmic scale.
const WIDE: f64 = 60.0;
/// The most points of one trace that show their values on hover.
const MAX_HINTS: usize = 120;

/// Areas, by two corners, each with the text that it shows on hover.
pub(super) type Hints = Vec<([(i32, i32); 2], String)>;

pub(super) type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), Box<dyn std::error::Error>>;

pub(super) fn colour(index: usize) -> RGBColor {
    RGBColor(0, 1, (index % COLOURS) as u8)
}

pub(super) fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

pub(super) fn is_wide([least, most]: [f64; 2]) -> bool {
    least > 0.0 && most / least >= WIDE
}

pub(super) fn svg(size: (u32, u32), draw: impl FnOnce(&Canvas) -> Drawn) -> Markup {
    svg_with_hints(size, |canvas, _| draw(canvas))
}

pub(super) fn svg_with_hints(
    size: (u32, u32),
    draw: impl FnOnce(&Canvas, &mut Hints) -> Drawn,
) -> Markup {
    let (mut svg, mut hints) = (String::new(), Hints::new());
    let drawn = draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area(), &mut hints);
    if let Err(error) = drawn {
        return html! { p.soft { "This chart could not be drawn: " (error) } };
    }
    svg = svg.replace("\"#000001\"", "\"var(--ink)\"").replace("\"#000002\"", "\"var(--rule)\"");
    for index in 0..COLOURS {
        svg = svg.replace(&format!("\"#0001{index:02X}\""), &format!("\"var(--c{index})\""));
    }
    let hints = html! {
        g.hints {
            @for ([(left, top), (right, bottom)], text) in hints {
                rect x=(left) y=(top) width=(right - left) height=(bottom - top) { title { (text) } }
            }
        }
    };
    svg.insert_str(svg.rfind("</svg>").unwrap_or(0), &hints.into_string());
    PreEscaped(svg.replace(" opacity=\"1\"", "").replacen("<svg ", "<svg role=\"img\" ", 1))
}

pub(super) fn figure(title: &str, note: Markup, picture: Markup) -> Markup {
    html! { figure { figcaption { (title) small { (note) } } (picture) } }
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
}

pub(crate) struct Trace {
    pub(crate) name: String,
    pub(crate) colour: usize,
    pub(crate) stroke: Stroke,
    /// A y that is not a number leaves a gap in the line.
    pub(crate) points: Vec<(f64, f64)>,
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
    /// Nothing, if no trace has a point.
    pub(crate) fn render(self) -> Option<Markup> {
        self.render_scaled([false; 2])
    }

    /// Like [`Self::render`], with a logarithmic scale on each axis whose values are far apart.
    pub(crate) fn render_with_fitting_scales(self) -> Option<Markup> {
        let is_log = |coordinate: fn(&(f64, f64)) -> f64| {
            let traces = self.traces.iter().filter(|trace| trace.stroke != Stroke::Band);
            let values = traces.flat_map(|trace| &trace.points).map(coordinate);
            is_wide([values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max)])
        };
        let scales = [is_log(|point| point.0) && self.steps.is_empty(), is_log(|point| point.1)];
        self.render_scaled(scales)
    }

    fn render_scaled(mut self, is_log: [bool; 2]) -> Option<Markup> {
        self.traces.retain(|trace| trace.points.iter().any(|point| !point.1.is_nan()));
        self.traces.iter().find(|trace| trace.stroke != Stroke::Marks)?;
        let legend = html! {
            @for trace in self.traces.iter().filter(|trace| trace.stroke != Stroke::Band) {
                span.key {
                    i.dashed[matches!(trace.stroke, Stroke::Dashed | Stroke::Marks)] style={ "color:var(--c" (trace.colour % COLOURS) ")" } {}
                    (trace.name)
                }
            }
        };
        Some(figure(
            &self.title,
            legend,
            svg_with_hints(SIZE, |canvas, hints| self.draw(canvas, hints, is_log)),
        ))
    }

    /// The range of one axis, and how many labels it gets. A logarithmic one is in powers of ten.
    fn span(&self, coordinate: fn(&(f64, f64)) -> f64, is_log: bool) -> (Range<f64>, usize) {
        let traces = self.traces.iter().filter(|trace| trace.stroke != Stroke::Band);
        let values = traces.flat_map(|trace| &trace.points).map(coordinate);
        let high = values.clone().fold(0.0, f64::max);
        if is_log {
            let (low, high) = (values.fold(high, f64::min).log10().floor(), high.log10().ceil());
            return (low..high, (high - low) as usize + 1);
        }
        let (low, high) = (values.fold(0.0, f64::min), if high > 0.0 { high * 1.04 } else { 1.0 });
        // Starting a little below zero keeps a flat zero line clear of the axis.
        (low - 0.02 * (high - low)..high, 6)
    }

    fn hint(&self, trace: &Trace, (x, y): (f64, f64)) -> String {
        let step = self.steps.get(x as usize).filter(|_| x.fract() == 0.0);
        let x = match step {
            Some(step) => step.clone(),
            // Between two labels of percentiles, each step adds a nine.
            None if !self.steps.is_empty() => {
                format!("{}%", decimal(100.0 - 100.0 * 0.1f64.powf(x), x as usize + 1))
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

    fn draw(&self, canvas: &Canvas, hints: &mut Hints, is_log: [bool; 2]) -> Drawn {
        const MARKED_UP_TO: usize = 16;
        let (x, x_labels) = match self.steps.len() {
            0 => self.span(|point| point.0, is_log[0]),
            steps => (-0.2..steps as f64 - 0.8, steps.min(10)),
        };
        let (y, y_labels) = self.span(|point| point.1, is_log[1]);
        let scale = |value: f64, axis: usize| {
            if is_log[axis] { value.max(f64::MIN_POSITIVE).log10() } else { value }
        };
        let place =
            |(across, up): &(f64, f64)| (scale(*across, 0), scale(*up, 1).clamp(y.start, y.end));
        let mut chart = ChartBuilder::on(canvas)
            .margin(8)
            .margin_right(18)
            .x_label_area_size(42)
            .y_label_area_size(60)
            .build_cartesian_2d(x, y.clone())?;
        let number = |value: f64, axis: usize| {
            decimal(if is_log[axis] { 10f64.powf(value) } else { value }, 4)
        };
        let x_label = |x: &f64| match self.steps.get(x.round() as usize) {
            None if self.steps.is_empty() => number(*x, 0),
            Some(step) if (x - x.round()).abs() < 1e-6 => step.clone(),
            _ => String::new(),
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(RULE)
            .label_style(font())
            .x_labels(x_labels)
            .y_labels(y_labels)
            .x_label_formatter(&x_label)
            .y_label_formatter(&|y| number(*y, 1))
            .x_desc(self.x)
            .y_desc(self.y)
            .draw()?;
        for trace @ Trace { colour: index, stroke, points, .. } in &self.traces {
            let (pen, fill) = (colour(*index).stroke_width(2), colour(*index).filled());
            for stretch in points.split(|point| point.1.is_nan()).filter(|it| !it.is_empty()) {
                let line = stretch.iter().map(place);
                match stroke {
                    Stroke::Line => _ = chart.draw_series(LineSeries::new(line.clone(), pen))?,
                    Stroke::Dashed => {
                        _ = chart.draw_series(DashedLineSeries::new(line.clone(), 7, 5, pen))?
                    }
                    Stroke::Dots => {}
                    Stroke::Crosses => {
                        _ = chart.draw_series(line.clone().map(|it| Cross::new(it, 4, pen)))?
                    }
                    Stroke::Band => {
                        let shade = colour(*index).mix(0.2);
                        chart.draw_series([Polygon::new(Vec::from_iter(line.clone()), shade)])?;
                    }
                    Stroke::Marks => {
                        for (x, _) in line.clone() {
                            chart.draw_series(DashedLineSeries::new(
                                [(x, y.start), (x, y.end)],
                                3,
                                3,
                                pen,
                            ))?;
                        }
                    }
                }
                let is_sparse =
                    *index != GREY && (points.len() <= MARKED_UP_TO || stretch.len() == 1);
                if *stroke == Stroke::Dots
                    || (is_sparse && matches!(stroke, Stroke::Line | Stroke::Dashed))
                {
                    chart.draw_series(line.map(|point| Circle::new(point, 3, fill)))?;
                }
            }
            let measured = points
                .iter()
                .filter(|it| !it.1.is_nan() && !matches!(stroke, Stroke::Band | Stroke::Marks));
            for point in measured.step_by(points.len().div_ceil(MAX_HINTS)) {
                let (x, y) = chart.backend_coord(&place(point));
                hints.push(([(x - 7, y - 7), (x + 7, y + 7)], self.hint(trace, *point)));
            }
        }
        Ok(())
    }
}
