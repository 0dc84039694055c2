//! Follows one run of `ping` or `fping` through its lines, and checks it against its summary.

use std::time::Duration;

use paddlebench_model::Observation;

use super::ping_line::{Line, Reply, Totals, without_timestamp};
use super::{MAX_PINGS, Measurement, Statistics};
use crate::timestamp::Timestamps;
use crate::{Diagnostic, InputError, Source};

/// A reply is never overtaken by this many later ones, nor does a run wrap around to 0 over so many
/// losses.
const LONGEST_REORDERING: i64 = 1000;

#[derive(Default)]
struct Run<'a> {
    /// What each ping's number is above its position. It is known from the header or the first
    /// numbered line.
    offset: Option<i64>,
    is_numbered: bool,
    pings: Vec<Ping>,
    arrivals: Vec<(u32, Duration)>,
    target: Option<&'a str>,
    /// The line of the latest heading that came after a reply.
    heading: Option<usize>,
    has_heading: bool,
    /// Whether lines were left out just above.
    is_after_ellipsis: bool,
    /// Windows' lines without a reply, since the last one with a reply.
    unanswered: Vec<Ping>,
    is_interrupted: bool,
    totals: Option<Totals>,
    statistics: Option<Statistics>,
}

#[derive(Clone, Copy, Default)]
struct Ping {
    is_answered: bool,
    /// Windows counts an error from a router as received.
    is_error: bool,
    stamp: Option<f64>,
}

struct SecondRun;

pub(super) fn read(source: &Source) -> Result<Option<Measurement>, InputError> {
    let (mut run, mut stamps) = (Run::default(), Timestamps::default());
    for (line, text) in (1..).zip(source.text.lines()) {
        let (stamp, text) = without_timestamp(text, &mut stamps);
        if run.add(line, text, stamp).is_err() {
            let help = "keep one run, to one host, in a file";
            let diagnostic = Diagnostic::new("a second run of `ping` starts here", help);
            return Err(InputError::at_line(source, run.heading.unwrap_or(line), diagnostic));
        }
        if run.pings.len().max(run.totals.map_or(0, |it| it.sent as usize)) > MAX_PINGS {
            let diagnostic = Diagnostic::new(
                format!("this is over the limit of {MAX_PINGS} pings"),
                "use a part of the log",
            );
            return Err(InputError::at_line(source, line, diagnostic));
        }
    }
    Ok(run.finish())
}

impl<'a> Run<'a> {
    fn add(&mut self, line: usize, text: &'a str, stamp: Option<f64>) -> Result<(), SecondRun> {
        let has_begun =
            !self.pings.is_empty() || self.totals.is_some() || self.statistics.is_some();
        match Line::read(text) {
            Line::Header(_) if has_begun => return self.second_run_here(),
            Line::Totals(..) | Line::List(_)
                if self.totals.is_some() || self.statistics.is_some() =>
            {
                return self.second_run_here();
            }
            Line::Statistics(_) if self.statistics.is_some() => return self.second_run_here(),
            // Without `-q`, each of them has had a line of its own.
            Line::List(times) => {
                self.pings.resize(times.len(), Ping::default());
                self.arrivals =
                    (0..).zip(&times).filter_map(|(at, time)| Some((at, (*time)?))).collect();
                self.pings
                    .iter_mut()
                    .zip(&times)
                    .for_each(|(ping, time)| ping.is_answered = time.is_some());
                let (sent, received) = (times.len() as u32, self.arrivals.len() as u32);
                (self.totals, self.is_numbered) =
                    (Some(Totals { sent, received, elapsed: None }), true);
            }
            Line::Header(first) => self.offset = Some(first),
            Line::Heading if has_begun => self.heading = Some(line),
            Line::Heading if self.has_heading && !self.unanswered.is_empty() => {
                self.heading = Some(line)
            }
            Line::Heading => (self.has_heading, self.unanswered) = (true, Vec::new()),
            Line::Reply(reply) => self.add_reply(&reply, stamp)?,
            Line::Unanswered(number) => _ = self.position(number)?,
            Line::Totals(totals, statistics) => {
                (self.totals, self.heading) = (Some(totals), None);
                self.statistics = statistics;
            }
            Line::Statistics(statistics) => self.statistics = Some(statistics),
            Line::Ellipsis => self.is_after_ellipsis = true,
            Line::CtrlC => self.is_interrupted = true,
            Line::Text { has_address } => {
                let is_among_pings = (has_begun || self.has_heading || text.ends_with('.'))
                    && self.heading.is_none()
                    && self.totals.is_none();
                if is_among_pings {
                    self.unanswered.push(Ping { is_answered: false, is_error: has_address, stamp });
                }
            }
            Line::Ignored => {}
        }
        // ping prints the rest of a line after the terminal's echo of the key.
        self.is_interrupted |= text.starts_with("^C");
        Ok(())
    }

    fn second_run_here(&mut self) -> Result<(), SecondRun> {
        self.heading = None;
        Err(SecondRun)
    }

    fn add_reply(&mut self, reply: &Reply<'a>, stamp: Option<f64>) -> Result<(), SecondRun> {
        let is_same_target = reply.target.is_none_or(|it| *self.target.get_or_insert(it) == it);
        let position = match reply.number {
            _ if !is_same_target => return Err(SecondRun),
            Some(number) => self.position(number)?,
            None if self.heading.is_some() || self.totals.is_some() => return Err(SecondRun),
            None => {
                self.pings.append(&mut self.unanswered);
                self.pings.push(Ping::default());
                Some(self.pings.len() - 1)
            }
        };
        let Some(position) = position else { return Ok(()) };
        let ping = &mut self.pings[position];
        if ping.is_answered && !reply.is_duplicate {
            return self.second_run_here();
        }
        // The time of sending is wanted, and a stamp of whole seconds is too coarse to give it.
        let sent =
            |stamp: f64| if stamp.fract() > 0.0 { stamp - reply.time.as_secs_f64() } else { stamp };
        (ping.is_answered, ping.stamp) = (true, ping.stamp.or(stamp.map(sent)));
        self.arrivals.push((position as u32, reply.time));
        Ok(())
    }

    /// The position of the ping with this sequence number, or `None` for a late reply to one from
    /// before the log begins.
    fn position(&mut self, number: u32) -> Result<Option<usize>, SecondRun> {
        (self.is_numbered, self.heading) = (true, None);
        let (number, next) = (i64::from(number), self.pings.len() as i64);
        if std::mem::take(&mut self.is_after_ellipsis) {
            self.offset = None;
        }
        let offset = match self.offset {
            Some(offset) if next > 0 || offset <= number => offset,
            _ => *self.offset.insert(number - next),
        };
        // Most programs count in 16 bits, and wrap around.
        let step = i64::from((number - offset - next) as i16);
        let starts_again = number <= 1 && (step > LONGEST_REORDERING || next + step < -10);
        if self.totals.is_some() || starts_again || step < -LONGEST_REORDERING {
            return Err(SecondRun);
        }
        let position = usize::try_from(next + step).ok();
        self.pings.resize(self.pings.len().max(position.map_or(0, |it| it + 1)), Ping::default());
        Ok(position)
    }

    fn finish(mut self) -> Option<Measurement> {
        if !self.is_numbered {
            self.pings.append(&mut self.unanswered);
        }
        let (spacing, mut notes) = (self.spacing(), Vec::new());
        let totals = self.totals.and_then(|totals| self.reconcile(totals, spacing, &mut notes));
        let round_trips =
            Observation { sent: self.pings.len() as u32, spacing, arrivals: self.arrivals.clone() };
        let has_times = !self.arrivals.is_empty() || self.statistics.is_some() && totals.is_some();
        has_times.then(|| Measurement {
            format: "the output of `ping`",
            send_times: self.send_times(spacing),
            round_trips,
            totals,
            statistics: self.statistics,
            directions: None,
            notes,
        })
    }

    /// Completes the pings from the summary. If the log lacks some of them, it returns the pings
    /// sent and received that are to be used instead.
    fn reconcile(
        &mut self,
        totals: Totals,
        spacing: Duration,
        notes: &mut Vec<String>,
    ) -> Option<[u32; 2]> {
        let Totals { sent, mut received, .. } = totals;
        let count =
            |holds: fn(&Ping) -> bool| self.pings.iter().filter(|it| holds(it)).count() as u32;
        let (shown, answered) = (self.pings.len() as u32, count(|it| it.is_answered));
        let errors = count(|it| it.is_error).min(received.saturating_sub(answered));
        if errors > 0 {
            notes.push(format!(
                "The summary counts {received} of {sent} pings as received, but {errors} of those are errors with no time. They count as lost."
            ));
            received -= errors;
        }
        let both = format!(
            "The lines show {answered} replies to {shown} pings, and the summary {received} to {sent}"
        );
        if answered < received {
            notes.extend(
                (answered > 0).then(|| {
                    format!("{both}. The loss is the summary's, since lines are missing.")
                }),
            );
            return Some([sent, received]);
        }
        if answered > received {
            notes.push(format!("{both}. The lines are used, since they show more."));
            return None;
        }
        if shown > sent {
            notes.push(format!(
                "{both}. The loss is the summary's, since some lines are not pings."
            ));
            return Some([sent, received]);
        }
        // Windows has a line for every lost ping, except the one at Ctrl-C.
        if !self.is_numbered && sent > shown + 1 {
            notes.push(format!("{both}. The loss is the summary's, since lines are missing."));
            return Some([sent, received]);
        }
        let last_time = self.arrivals.last().map(|(_, time)| *time).unwrap_or_default();
        let in_flight = (last_time.div_duration_f64(spacing) as u32 + 1).min(sent - shown);
        // Ctrl-C does not show in redirected output. There, a run that lost nothing else and ended
        // on no round number is taken to be interrupted.
        let is_interrupted =
            self.is_interrupted || answered + in_flight == sent && !sent.is_multiple_of(10);
        let in_flight = if is_interrupted { in_flight } else { 0 };
        if in_flight > 0 {
            notes.push(format!("{both}. The last {in_flight} had no time to come back before Ctrl-C, and count as not sent."));
        }
        self.pings.resize((sent - in_flight) as usize, Ping::default());
        None
    }

    fn spacing(&self) -> Duration {
        let mut stamped =
            self.pings.iter().enumerate().filter_map(|(at, it)| Some((at, it.stamp?)));
        let by_stamps = stamped
            .next()
            .zip(stamped.next_back())
            .map(|(first, last)| (last.1 - first.1) / (last.0 - first.0) as f64);
        let by_totals = self
            .totals
            .and_then(|it| Some(it.elapsed?.as_secs_f64() / f64::from(it.sent.checked_sub(1)?)));
        let seconds = by_stamps.into_iter().chain(by_totals).find(|it| (1e-5..1e5).contains(it));
        Duration::from_secs_f64(seconds.unwrap_or(1.0))
    }

    /// When each ping was sent, if the log has timestamps.
    fn send_times(&self, spacing: Duration) -> Option<Vec<Duration>> {
        let first = self.pings.iter().find_map(|ping| ping.stamp)?;
        if self.is_numbered || self.pings.iter().any(|ping| ping.stamp.is_none()) {
            return Some((0..self.pings.len() as u32).map(|position| spacing * position).collect());
        }
        // Windows waits for a lost ping before it sends the next, and stamps it when it gives up.
        let mut times: Vec<Duration> = Vec::new();
        for ping in &self.pings {
            let stamp = Duration::try_from_secs_f64(ping.stamp? - first).unwrap_or_default();
            times.push(match times.last() {
                None => Duration::ZERO,
                Some(last) if ping.is_answered => stamp.max(*last + Duration::from_millis(1)),
                Some(last) => *last + spacing.min(Duration::from_secs(1)),
            });
        }
        Some(times)
    }
}
