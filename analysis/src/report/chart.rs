//! Charts, drawn by plotters as inline SVG.
//!
//! They are drawn in placeholder colours, which then become the page's variables, so that one
//! drawing serves the light and the dark theme.

use maud::{Markup, PreEscaped, html};
use plotters::coord::Shift;
use plotters::prelude::*;

pub(super) const SIZE: (u32, u32) = (520, 280);
pub(super) const INK: RGBColor = RGBColor(0, 0, 1);
pub(super) const RULE: RGBColor = RGBColor(0, 0, 2);
const COLOURS: usize = 8;

pub(super) type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), Box<dyn std::error::Error>>;

pub(super) fn colour(index: usize) -> RGBColor {
    RGBColor(0, 1, (index % COLOURS) as u8)
}

pub(super) fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

pub(super) fn svg(size: (u32, u32), draw: impl FnOnce(&Canvas) -> Drawn) -> Markup {
    let mut svg = String::new();
    let drawn = draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area());
    if let Err(error) = drawn {
        return html! { p.soft { "This chart could not be drawn: " (error) } };
    }
    svg = svg.replace("\"#000001\"", "\"var(--ink)\"").replace("\"#000002\"", "\"var(--rule)\"");
    for index in 0..COLOURS {
        svg = svg.replace(&format!("\"#0001{index:02X}\""), &format!("\"var(--c{index})\""));
    }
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
    pub(crate) fn render(mut self) -> Option<Markup> {
        self.traces.retain(|trace| trace.points.iter().any(|point| !point.1.is_nan()));
        self.traces.iter().find(|trace| trace.stroke != Stroke::Marks)?;
        let legend = html! {
            @for trace in &self.traces {
                span.key {
                    i.dashed[matches!(trace.stroke, Stroke::Dashed | Stroke::Marks)] style={ "color:var(--c" (trace.colour % COLOURS) ")" } {}
                    (trace.name)
                }
            }
        };
        Some(figure(&self.title, legend, svg(SIZE, |canvas| self.draw(canvas))))
    }

    fn draw(&self, canvas: &Canvas) -> Drawn {
        const MARKED_UP_TO: usize = 12;
        let all = || self.traces.iter().flat_map(|trace| &trace.points);
        let span = |values: &mut dyn Iterator<Item = f64>| {
            let (low, high) = values.fold((0.0, 0.0), |(low, high): (f64, f64), value| {
                (low.min(value), high.max(value))
            });
            low..if high > low { high * 1.04 } else { 1.0 }
        };
        let x = match self.steps.len() {
            0 => span(&mut all().map(|point| point.0)),
            steps => -0.2..steps as f64 - 0.8,
        };
        let y = span(&mut all().map(|point| point.1));
        // Starting a little below zero keeps a flat zero line clear of the axis.
        let y = y.start - 0.03 * y.end..y.end;
        let mut chart = ChartBuilder::on(canvas)
            .margin(8)
            .margin_right(18)
            .x_label_area_size(42)
            .y_label_area_size(60)
            .build_cartesian_2d(x, y.clone())?;
        let number = |value: &f64| paddlebench_scenario::units::decimal(*value, 4);
        let x_label = |x: &f64| match self.steps.get(x.round() as usize) {
            None if self.steps.is_empty() => number(x),
            Some(step) if (x - x.round()).abs() < 1e-6 => step.clone(),
            _ => String::new(),
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(RULE)
            .label_style(font())
            .x_labels(if self.steps.is_empty() { 7 } else { self.steps.len().min(10) })
            .y_labels(6)
            .x_label_formatter(&x_label)
            .y_label_formatter(&number)
            .x_desc(self.x)
            .y_desc(self.y)
            .draw()?;
        for Trace { colour: index, stroke, points, .. } in &self.traces {
            let pen = colour(*index).stroke_width(2);
            if *stroke == Stroke::Marks {
                for &(x, _) in points {
                    chart.draw_series(DashedLineSeries::new(
                        [(x, y.start), (x, y.end)],
                        3,
                        3,
                        pen,
                    ))?;
                }
                continue;
            }
            for stretch in points.split(|point| point.1.is_nan()).filter(|it| !it.is_empty()) {
                let line = stretch.iter().copied();
                if *stroke == Stroke::Line {
                    chart.draw_series(LineSeries::new(line.clone(), pen))?;
                } else if *stroke == Stroke::Dashed {
                    chart.draw_series(DashedLineSeries::new(line.clone(), 7, 5, pen))?;
                }
                if *stroke == Stroke::Dots || points.len() <= MARKED_UP_TO || stretch.len() == 1 {
                    chart.draw_series(
                        line.map(|point| Circle::new(point, 3, colour(*index).filled())),
                    )?;
                }
            }
        }
        Ok(())
    }
}
