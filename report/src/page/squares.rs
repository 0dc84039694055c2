//! A grid of squares, each shaded by its value.

use maud::{Markup, html};
use paddlebench_scenario::units::decimal;

use super::chart::percent;

/// With more columns or rows, only some are labelled, and the values show only on hover.
const MAX_LABELS: usize = 8;

pub(super) struct Square {
    /// Its column and its row, from the upper left corner.
    pub(super) place: [usize; 2],
    /// From 0 to 1.
    pub(super) heat: f64,
    pub(super) value: String,
    /// A symbol that has room where the value has none.
    pub(super) mark: String,
    pub(super) hint: Option<String>,
}

/// `labels` and `titles` are those of the columns, and then of the rows. `outline` is an SVG path in
/// units of squares.
pub(super) fn draw(
    labels: [Vec<String>; 2],
    titles: [&str; 2],
    squares: &[Square],
    outline: &str,
) -> Markup {
    let counts = labels.each_ref().map(Vec::len);
    let middle = |axis: usize, at: usize| percent((at as f64 + 0.5) / counts[axis] as f64);
    let labelled =
        |axis: usize| labels[axis].iter().enumerate().step_by(counts[axis].div_ceil(MAX_LABELS));
    let (most, view) = (counts[0].max(counts[1]), format!("0 0 {} {}", counts[0], counts[1]));
    html! {
        div.plot.squares { svg role="img" {
            svg viewBox=(view) preserveAspectRatio="none" {
                @for Square { place: [x, y], heat, hint, .. } in squares {
                    @let square = html! { rect x=(x) y=(y) width="1" height="1" fill-opacity=(decimal(0.05 + 0.85 * heat, 2)) {} };
                    @if let Some(hint) = hint { g { title { (hint) } (square) } } @else { (square) }
                }
                @if !outline.is_empty() { path d=(outline) {} }
            }
            @for Square { place: [x, y], value, mark, .. } in squares.iter().filter(|_| most <= 2 * MAX_LABELS) {
                text x=(middle(0, *x)) y=(middle(1, *y)) dy="4" text-anchor="middle" { @if most <= MAX_LABELS { (value) } (mark) }
            }
            @for (at, label) in labelled(0) { text x=(middle(0, at)) y="100%" dy="18" text-anchor="middle" { (label) } }
            @for (at, label) in labelled(1) { text x="-8" y=(middle(1, at)) dy="4" text-anchor="end" { (label) } }
            text.soft x="50%" y="100%" dy="36" text-anchor="middle" { (titles[0]) }
            text.soft x="-8" y="-8" text-anchor="end" { (titles[1]) }
        } }
    }
}
