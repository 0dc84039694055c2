//! Results go to stdout; progress and warnings to stderr. All of it is plain when piped.

#[cfg(feature = "play")]
mod game_screen;
mod layout;
mod progress;

use std::io::{self, Write};

use anyhow::Context;
use console::style;
use paddlebench_results::internal::rough_time;
use paddlebench_results::{Outcome, RunInfo, Verdict, describe_network};
use paddlebench_runner::internal::Notice;
use paddlebench_scenario::{Scenario, Trial, units};

#[cfg(feature = "play")]
pub(crate) use self::game_screen::GameScreen;
pub(crate) use self::layout::{paragraphs, table};
pub(crate) use self::progress::Progress;

pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Like [`print`], for text that may be too large to hold in memory.
pub(crate) fn print_with(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        // A reader that has gone away, such as `head`, is no reason to give up a run.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}

/// Whether this process is in the terminal's foreground process group.
pub(crate) fn is_foreground() -> bool {
    let group =
        std::fs::File::open("/dev/tty").ok().and_then(|tty| rustix::termios::tcgetpgrp(tty).ok());
    group == Some(rustix::process::getpgrp())
}

pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn notify(notice: Notice) {
    match notice {
        Notice::Info(text) => note(text),
        Notice::Warning(text) => warn(text),
    }
}

pub(crate) fn warn(text: &str) {
    note(&paragraphs(&[format!("{} {text}", style("warning:").yellow().bold().for_stderr())]));
}

pub(crate) fn error(error: &anyhow::Error) {
    // Some errors already quote their source.
    let mut message = String::new();
    for cause in error.chain().map(ToString::to_string) {
        if !message.contains(&cause) {
            message = if message.is_empty() { cause } else { format!("{message}: {cause}") };
        }
    }
    note(&format!("{} {message}", style("error:").red().bold().for_stderr()));
}

pub(crate) fn heading(scenario: &Scenario, trials: &[Trial]) -> String {
    let has_ticks = !trials.iter().all(|trial| trial.point.is_plain());
    let rate = has_ticks.then(|| format!(" at {}", units::show_rate(scenario.tick_rate)));
    let window = if trials.iter().all(|trial| trial.point.runs_until_exit()) {
        "until exit".to_owned()
    } else {
        format!("of {}", units::show_time(scenario.duration))
    };
    // Nobody knows how long a program will take to exit.
    let has_known_end = !trials.iter().any(|trial| trial.point.runs_until_exit());
    let time = has_known_end
        .then(|| format!(", about {}", rough_time(trials.iter().map(Trial::expected_time).sum())));
    format!(
        "{}: {} hosts{}, {} trial{} {window}, seed {}{}{}",
        style(&scenario.name).bold(),
        scenario.hosts.count(),
        rate.unwrap_or_default(),
        trials.len(),
        if trials.len() == 1 { "" } else { "s" },
        scenario.seed,
        time.unwrap_or_default(),
        if scenario.has_auto_repeats() { ", and more while a budget is undecided" } else { "" },
    )
}

fn set_up(scenario: &Scenario, run: &RunInfo) -> String {
    let networks = scenario
        .networks
        .iter()
        .map(|network| format!("\n  {}: {}", network.name, describe_network(network)));
    format!("  back end {}, shaper {}{}", run.backend, run.shaper, networks.collect::<String>())
}

pub(crate) fn verdict(verdict: &Verdict) -> String {
    let paint = |outcome, text: &str| match outcome {
        Outcome::Passed => style(text).green().to_string(),
        Outcome::NoVerdict => style(text).yellow().to_string(),
        Outcome::Failed => style(text).red().to_string(),
    };
    let mut lines = Vec::new();
    for checks in verdict.checks.chunk_by(|a, b| a.budget == b.budget) {
        lines.push(style(&checks[0].budget).bold().to_string());
        for check in checks {
            lines.push(format!(
                "  {} {}: {}",
                paint(check.outcome, check.outcome.mark()),
                check.subject,
                check.seen
            ));
        }
    }
    lines.extend(verdict.notes.iter().cloned());
    lines.push(paint(verdict.outcome, &verdict.sentence()));
    paragraphs(&lines)
}
