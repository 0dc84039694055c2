//! Results in words and tables, whatever they are then shown on.

pub mod overview;
mod warnings;

use paddlebench_netem::Link;
use paddlebench_scenario::{Unit, units};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub columns: Vec<(String, Align)>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The first `labels` columns hold words, the rest figures.
    pub fn new(titles: &[&str], labels: usize) -> Self {
        let align = |index| if index < labels { Align::Left } else { Align::Right };
        let columns =
            titles.iter().enumerate().map(|(index, title)| (title.to_string(), align(index)));
        Self { columns: columns.collect(), rows: Vec::new() }
    }
}

/// A figure with its unit, to the three digits that histograms keep.
pub fn figure(value: Option<f64>, unit: Unit) -> String {
    let digits = |value: f64| {
        let places = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
        format!("{value:.*}", places.clamp(0.0, 4.0) as usize)
    };
    match (value, unit) {
        (None, _) => "-".to_owned(),
        (Some(value), _) if value.is_infinite() => "∞".to_owned(),
        (Some(value), Unit::Millis) => digits(value) + " ms",
        (Some(value), Unit::Share) => digits(value * 100.0) + "%",
        (Some(value), Unit::Count) => units::decimal(value, 1),
        (Some(value), Unit::Kbps) => digits(value) + " kbit/s",
    }
}

pub fn link_in_words(link: &Link) -> String {
    let parts = [
        (!link.delay.is_zero()).then(|| format!("{} one way", units::show_time(link.delay))),
        (!link.jitter.is_zero()).then(|| format!("jitter {}", units::show_time(link.jitter))),
        (link.reorder && !link.jitter.is_zero()).then(|| "reordering".to_owned()),
        (!link.loss.is_zero()).then(|| format!("loss {}", units::show_probability(link.loss))),
        link.bottleneck
            .map(|neck| format!("{} (queue {})", units::show_bitrate(neck.bandwidth), neck.queue)),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "unshaped".to_owned() } else { parts.join(", ") }
}
