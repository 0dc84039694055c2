//! The answers of `explain`, as bars.

use maud::{Markup, html};
use paddlebench_results::{CauseKind, Explanation};

use super::glance::{self, Bar};
use super::with_code;
use crate::text::explanation::{ExplanationText, unit_of};

pub(super) fn section(explanation: &Explanation) -> Markup {
    let text = ExplanationText::of(explanation);
    let bar = |(position, (amount, figure, phrase)): (usize, &(f64, String, String))| {
        let class = match explanation.causes.get(position) {
            Some(cause) if cause.cause == CauseKind::Program => "program",
            Some(cause) if !cause.is_within_noise => "",
            _ => "slight",
        };
        let (value, text, class) = (amount.max(0.0), figure.clone(), class.to_owned());
        Bar {
            label: with_code(phrase),
            value,
            text,
            hint: phrase.clone(),
            class,
            median: None,
            limit: None,
        }
    };
    let bars = text.parts.iter().enumerate().map(bar).collect();
    html! {
        div.lead { (super::charts(glance::draw(&text.title, unit_of(explanation), bars).as_slice())) }
        @for note in &text.notes { p.soft { (note) } }
    }
}
