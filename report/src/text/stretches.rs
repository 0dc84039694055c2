//! A trial's slowest stretches, and what coincided with them, as sentences.

use paddlebench_model::{Metric, Unit};
use paddlebench_results::{
    Cell, Coincidence, Outcome, RoleState, Stretch, Timeline, Track, column,
};

use super::series_name;
use crate::sweep::WorstChecks;
use crate::{Verdict, figure};

/// How many stretches of a trial are described, and how many cells in a terminal.
const LISTED: usize = 3;

/// The slowest stretches of what `metric` is taken from.
pub(crate) fn slowest(cell: &Cell, timeline: &Timeline, metric: &Metric) -> Vec<Stretch> {
    let all = cell.track_of(metric).map(|(track, to_ms)| timeline.stretches(&track, to_ms));
    all.into_iter()
        .flatten()
        .filter(|it| it.stands_out() || !it.coincidences.is_empty())
        .take(LISTED)
        .collect()
}

/// For a terminal: the slowest stretches of the cells that fail a budget, or whose programs stalled or
/// queued. Each line of a stretch is indented.
pub fn slow_stretches(cells: &[Cell], verdict: &Verdict) -> Vec<String> {
    let checks = WorstChecks::of(verdict);
    let has_failed = |cell: &Cell| checks.get(cell).is_some_and(|it| it.outcome == Outcome::Failed);
    let is_trouble =
        |it: &Coincidence| matches!(it, Coincidence::Silent { .. } | Coincidence::Queue { .. });
    let lines = |cell: &Cell| {
        let metric = checks.metric_of(cell)?;
        let trial = cell.worst_repeat(metric)?;
        let stretches = slowest(cell, &cell.folder.timeline_of(trial).ok()?, metric);
        stretches.iter().find(|it| has_failed(cell) || it.coincidences.iter().any(is_trouble))?;
        let name = match cell.track_of(metric)?.0 {
            Track::Time(series) => series_name(series).to_owned(),
            other => other.name(),
        };
        let title = format!(
            "The highest {name} of {}, in trial {}:",
            cell.title(),
            trial.cell(column::TRIAL)
        );
        Some(Vec::from_iter(
            [title]
                .into_iter()
                .chain(stretches.iter().map(|it| format!("  {}", describe(cell, it)))),
        ))
    };
    let mut shown = Vec::from_iter(
        cells.iter().filter(|cell| has_failed(cell) || cell.point.kind.is_programs()),
    );
    shown.sort_by_key(|cell| !has_failed(cell));
    let mut all = shown.into_iter().filter_map(lines);
    let listed = Vec::from_iter(all.by_ref().take(LISTED).flatten());
    listed
        .into_iter()
        .chain(all.next().map(|_| "The report has those of the other trials.".to_owned()))
        .collect()
}

pub(crate) fn describe(cell: &Cell, stretch: &Stretch) -> String {
    let (time, name) =
        (|ms| figure(Some(ms), Unit::Millis), |host| cell.folder.scenario.hosts.name(host));
    let place = match stretch.hosts {
        [Some(from), Some(to)] => format!(" from {} to {}", name(from), name(to)),
        [Some(host), None] => format!(" on {}", name(host)),
        _ => String::new(),
    };
    let what = if stretch.stands_out() {
        let [start, end] = [stretch.span.start, stretch.span.end].map(|ms| ms / 1e3);
        format!(
            "{start:.1} to {end:.1} s: {}{place}, against {} in calm steps",
            time(stretch.peak_ms),
            time(stretch.usual_ms)
        )
    } else {
        format!("Throughout: up to {}{place}", time(stretch.peak_ms))
    };
    let phrase = |coincidence: &Coincidence| match coincidence {
        Coincidence::Silent { role, host, ms, state, .. } => {
            let host =
                host.map(name).filter(|host| host != role).map(|host| format!("on {host}, "));
            host.unwrap_or_default() + &describe_silence(role, *ms, *state)
        }
        Coincidence::Saturated { role, state } => {
            format!("`{role}` was {}", describe_state(*state))
        }
        Coincidence::Queue { link, ms } => {
            format!("packets queued for up to {} ({link})", time(*ms))
        }
        Coincidence::Drops { links, packets } => {
            let links = if links.len() > LISTED {
                format!("on {} links", links.len())
            } else {
                links.join(", ")
            };
            format!(
                "{packets} {} dropped ({links})",
                if *packets == 1.0 { "packet was" } else { "packets were" }
            )
        }
        Coincidence::Event(name) => format!("the schedule had \"{name}\""),
        Coincidence::Log { role, text } => {
            format!("`{role}` logged \"{}\"", text.replace('`', "'"))
        }
    };
    // Several silences of one stretch would say much the same.
    let mut found = Vec::from_iter(&stretch.coincidences);
    found.dedup_by(|a, b| std::mem::discriminant(*a) == std::mem::discriminant(*b));
    match &Vec::from_iter(found.into_iter().map(phrase))[..] {
        [] => format!("{what}."),
        phrases => format!("{what}. Meanwhile, {}.", phrases.join("; ")),
    }
}

pub(crate) fn describe_silence(role: &str, ms: f64, state: Option<RoleState>) -> String {
    let state = state.map(|it| format!(" while it was {}", describe_state(it))).unwrap_or_default();
    format!("`{role}` was silent for {}{state}", figure(Some(ms), Unit::Millis))
}

pub(super) fn describe_state(state: RoleState) -> &'static str {
    match state {
        RoleState::Paused => "asleep",
        RoleState::Busy => "busy on the CPU",
        RoleState::Starved => "waiting for a core",
    }
}
