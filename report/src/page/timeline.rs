//! A trial's timeline, as lanes above one time axis. `page.js` zooms it, and reads the values back from
//! its paths.

use maud::{Markup, html};
use paddlebench_model::{Metric, Series, Unit};
use paddlebench_results::{Cell, Coincidence, Stretch, Timeline, TimelineEntry, Track};
use paddlebench_scenario::units::decimal;

use super::chart::{self, Axis, percent};
use super::sweeps::budget_lines;
use crate::figure;
use crate::text::series_name;
use crate::text::stretches::describe_silence;

/// A lane shows the lines with the highest peaks.
const MAX_LINES: usize = 4;
const MAX_LANES: usize = 12;
/// The most events or lines of output that get a label.
const MAX_LABELS: usize = 6;
/// Less waiting for a core than this, or a smaller change in memory than this share, is not drawn.
const NOTABLE: f64 = 0.1;

struct Lane {
    title: String,
    unit: String,
    /// Each with its subject, as steps and their values.
    lines: Vec<(String, Vec<(u32, f64)>)>,
    limit: Option<f64>,
}

/// `None` if the timeline has nothing to show. `metric` comes first.
pub(super) fn draw(
    cell: &Cell,
    timeline: &Timeline,
    metric: Option<&Metric>,
    slowest: &[Stretch],
) -> Option<Markup> {
    let lanes = Some(lanes(cell, timeline, metric)).filter(|lanes| !lanes.is_empty())?;
    let length_ms = timeline.length_ms();
    let at = |ms: f64| percent(ms / length_ms);
    let moments = |track| {
        timeline.track(track).flat_map(|(role, entries)| entries.iter().map(move |it| (role, it)))
    };
    let is_telling = |line: &TimelineEntry| {
        let mut all = slowest.iter().flat_map(|it| &it.coincidences);
        all.any(|it| matches!(it, Coincidence::Log { text, .. } if *text == line.text))
    };
    let events = moments(&Track::Event).map(|(_, it)| it).take(MAX_LABELS);
    let labelled = events
        .chain(moments(&Track::Log).map(|(_, it)| it).filter(|it| is_telling(it)).take(MAX_LABELS));
    let seconds = Axis::linear([length_ms / 1e3].into_iter());
    let picture = html! {
        div.scroller { div.lanes data-ms=(length_ms) {
            @for (role, it) in moments(&Track::Silence) {
                i.silence style={ "--at:" (at(it.time_ms)) ";width:" (at(it.value)) } data-from=(it.time_ms) data-ms=(it.value)
                    data-text=(describe_silence(role, it.value, it.text.parse().ok()).replace('`', "")) {}
            }
            @for (_, it) in moments(&Track::Event) { i.event style={ "--at:" (at(it.time_ms)) } data-from=(it.time_ms) data-text=(it.text) {} }
            @if moments(&Track::Log).chain(moments(&Track::Event)).next().is_some() {
                div.moments {
                    @for (role, it) in moments(&Track::Log) {
                        i style={ "--at:" (at(it.time_ms)) } data-from=(it.time_ms) data-text={ (role) ": " (it.text) } {}
                    }
                    @for it in labelled { span style={ "--at:" (at(it.time_ms)) } { (it.text) } }
                }
            }
            @for lane in &lanes { (lane.draw(length_ms / Timeline::step_ms())) }
            div.scale {
                @for ms in seconds.ticks.iter().flat_map(|(_, label)| label.parse::<f64>()).map(|it| 1e3 * it).filter(|ms| *ms < length_ms) {
                    span style={ "--at:" (at(ms)) } { (ms / 1e3) " s" }
                }
            }
        } }
    };
    let note = html! {
        "In steps of 100 ms. " @if moments(&Track::Silence).next().is_some() { "A role sent nothing in the shaded times. " }
        span.zoom hidden {
            "Drag to zoom. " button data-zoom="2" aria-label="Zoom in" { "+" } button data-zoom="0.5" aria-label="Zoom out" { "−" }
            button data-zoom="0" { "All" }
        }
    };
    Some(html! { div.timeline { (chart::figure("Timeline", note, picture)) } })
}

fn lanes(cell: &Cell, timeline: &Timeline, metric: Option<&Metric>) -> Vec<Lane> {
    let first = metric.and_then(|it| cell.track_of(it)).map(|(track, _)| track);
    let mut tracks = Vec::from_iter(timeline.lines.keys().map(|(track, _)| track));
    tracks.dedup();
    tracks.sort_by_key(|track| first.as_ref() != Some(track));
    let lane = |track: &Track| {
        let is_first = first.as_ref() == Some(track);
        let (title, unit) = match track {
            Track::Time(Series::Own | Series::RoundTrip) if !is_first => return None,
            Track::Time(series) => (format!("highest {}", series_name(*series)), "ms"),
            Track::Custom(name) => (
                format!("highest {name}"),
                cell.folder.scenario.custom_unit(name).unwrap_or_default(),
            ),
            // The links' own drops say the same, and where.
            Track::Failed(Series::PacketDelay)
                if timeline.track(&Track::Drops).next().is_some() =>
            {
                return None;
            }
            Track::Failed(series) => {
                (format!("{}: {}", series_name(*series), crate::text::shortfall::word(*series)), "")
            }
            Track::Drops => ("packets dropped".to_owned(), ""),
            Track::Queue => ("wait in a queue".to_owned(), "ms"),
            Track::Cpu => ("CPU".to_owned(), "cores"),
            Track::CpuWait => ("waiting for a core".to_owned(), "cores"),
            Track::Memory => ("memory".to_owned(), "MB"),
            Track::Silence | Track::Event | Track::Log => return None,
        };
        let value = |it: &TimelineEntry| {
            if matches!(track, Track::Time(_) | Track::Custom(_)) { it.max } else { it.value }
        };
        let steps = |entries: &[TimelineEntry]| {
            Vec::from_iter(
                entries.iter().map(|it| ((it.time_ms / Timeline::step_ms()) as u32, value(it))),
            )
        };
        let mut lines = Vec::from_iter(
            timeline.track(track).map(|(subject, entries)| (subject.to_owned(), steps(entries))),
        );
        lines.retain(|(_, steps)| match track {
            Track::CpuWait => highest(steps) >= NOTABLE,
            Track::Queue => highest(steps) >= 1.0,
            Track::Memory => steps.iter().any(|(_, it)| *it < (1.0 - NOTABLE) * highest(steps)),
            _ => steps.iter().any(|(_, it)| *it != 0.0),
        });
        if *track == Track::Drops && lines.len() > MAX_LINES {
            let mut totals = std::collections::BTreeMap::new();
            lines
                .iter()
                .flat_map(|(_, steps)| steps)
                .for_each(|(step, count)| *totals.entry(*step).or_default() += count);
            lines = vec![(format!("{} links", lines.len()), totals.into_iter().collect())];
        }
        lines.sort_by(|a, b| highest(&b.1).total_cmp(&highest(&a.1)));
        lines.truncate(MAX_LINES);
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        let limits = budget_lines(&[cell], |it| {
            it.series().is_some_and(|series| *track == Track::Time(series))
        });
        let limit = limits.into_iter().map(|(_, limit)| limit).reduce(f64::max);
        (!lines.is_empty()).then(|| Lane { title, unit: unit.to_owned(), lines, limit })
    };
    tracks.into_iter().filter_map(lane).take(MAX_LANES).collect()
}

fn highest(steps: &[(u32, f64)]) -> f64 {
    steps.iter().map(|(_, value)| *value).fold(0.0, f64::max)
}

impl Lane {
    fn draw(&self, steps: f64) -> Markup {
        let values = self.lines.iter().flat_map(|(_, line)| line).map(|(_, value)| *value);
        let [low, peak] = [f64::min, f64::max].map(|pick| values.clone().fold(0.0, pick));
        let top = 1.05 * self.limit.unwrap_or(0.0).max(peak);
        // Up is negative. Each step is `V` and its value, and `M` has the place of one after a gap.
        let is_filled = self.lines.len() == 1;
        let path = |line: &[(u32, f64)]| {
            let stretches = line.chunk_by(|a, b| a.0 + 1 == b.0).map(|stretch| {
                let steps = stretch.iter().map(|(_, value)| format!("V{}h1", decimal(-value, 3)));
                let (start, end) = if is_filled { (0.0, "V0") } else { (-stretch[0].1, "") };
                format!("M{} {}{}{end}", stretch[0].0, decimal(start, 3), String::from_iter(steps))
            });
            String::from_iter(stretches)
        };
        let colours = chart::SERIES.map(chart::colour);
        html! {
            div.lane data-title=(self.title) data-unit=(self.unit) {
                div.head {
                    b { (self.title) } span.soft { ", up to " (figure(Some(peak), if peak.fract() == 0.0 { Unit::Count } else { Unit::Number })) " " (self.unit) }
                    @for ((subject, _), colour) in self.lines.iter().zip(&colours) { @if !subject.is_empty() { (chart::key(subject, colour, false)) } }
                    @if self.limit.is_some() { (chart::key("budget", "var(--ink)", true)) }
                }
                svg role="img" viewBox={ "0 " (-top) " " (steps) " " (top - low) } preserveAspectRatio="none" {
                    @for ((subject, line), colour) in self.lines.iter().zip(&colours) {
                        path.filled[is_filled] data-subject=(subject) style={ "color:" (colour) } d=(path(line)) {}
                    }
                    @if let Some(limit) = self.limit { path.dashed d={ "M0 " (-limit) "h" (steps) } {} }
                }
            }
        }
    }
}
