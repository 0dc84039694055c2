//! Results go to stdout; progress and warnings to stderr. All of it is plain when piped.

#[cfg(feature = "play")]
mod game_screen;
mod layout;
mod progress;

use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::Context;
use console::style;
use paddlebench_report::{Verdict, describe_networks, mark, rough_time};
use paddlebench_results::{Outcome, RunInfo};
use paddlebench_runner::Notice;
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
    // SAFETY: it cannot fail. rustix's own cannot return group 0, which a bare `init` gives its children.
    #[allow(unsafe_code)]
    let own = unsafe { libc::getpgrp() };
    group.is_some_and(|it| it.as_raw_pid() == own)
}

pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Hosts are made anew for each trial of programs, so each notice is printed only the first time.
pub(crate) fn notify(notice: Notice) {
    static SAID: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    let (Notice::Info(text) | Notice::Warning(text)) = notice;
    if let Ok(mut said) = SAID.lock() {
        if said.iter().any(|it| it == text) {
            return;
        }
        said.push(text.to_owned());
    }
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
    let rates =
        BTreeSet::from_iter(trials.iter().filter(|it| !it.point.is_plain()).map(Trial::tick_rate));
    let rate = rates
        .first()
        .filter(|_| rates.len() == 1)
        .map(|it| format!(" at {}", units::show_rate(*it)));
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
    let networks = describe_networks(scenario)
        .into_iter()
        .map(|(name, phrase)| format!("\n  {name}: {phrase}"));
    let pace = if run.backend == "sim" { "; much faster than real time" } else { "" };
    format!(
        "  back end {}, shaper {}{pace}{}",
        run.backend,
        run.shaper,
        networks.collect::<String>()
    )
}

pub(crate) fn verdict(verdict: &Verdict) -> String {
    const MAX_CHECKS_LISTED: usize = 24;
    let paint = |outcome, text: &str| match outcome {
        Outcome::Passed => style(text).green().to_string(),
        Outcome::NoVerdict => style(text).yellow().to_string(),
        Outcome::Failed => style(text).red().to_string(),
    };
    let mut lines = Vec::new();
    for checks in verdict.checks.chunk_by(|a, b| a.budget == b.budget) {
        lines.push(style(&checks[0].budget).bold().to_string());
        let count = |outcome| checks.iter().filter(|check| check.outcome == outcome).count();
        let mut listed = Vec::from_iter(checks);
        if checks.len() > MAX_CHECKS_LISTED {
            let [passed, failed, open] =
                [Outcome::Passed, Outcome::Failed, Outcome::NoVerdict].map(count);
            lines.push(format!("  {passed} passed, {failed} failed, {open} with no verdict. All are in verdict.json and the report."));
            let first = |outcome| checks.iter().filter(move |it| it.outcome == outcome).take(3);
            listed = first(Outcome::Failed).chain(first(Outcome::NoVerdict)).collect();
        }
        for check in listed {
            lines.push(format!(
                "  {} {}: {}",
                paint(check.outcome, mark(check.outcome)),
                check.subject,
                check.seen
            ));
        }
    }
    lines.extend(verdict.notes.iter().cloned());
    lines.push(paint(verdict.outcome, &verdict.sentence()));
    paragraphs(&lines)
}
