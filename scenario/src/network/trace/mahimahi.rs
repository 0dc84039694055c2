//! Mahimahi's traces. Each line is a millisecond at which another 1,500 bytes may pass.

use std::time::Duration;

use paddlebench_model::{Bitrate, Slots};

use super::{Reading, Settings, Trace};
use crate::{Diagnostic, InputError, Source, limits};

pub(super) fn is_trace(file: &Source) -> bool {
    let mut lines = lines(file).take(20).peekable();
    lines.peek().is_some() && lines.all(|(_, text)| text.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn read(file: &Source) -> Result<Reading, InputError> {
    let moments = slots_by_millisecond(file)?;
    let Some(&(period_ms @ 1.., _)) = moments.last() else {
        let diagnostic =
            Diagnostic::new("this Mahimahi trace lasts no time", "end it with a line above 0");
        return Err(InputError::of_file(&file.name, diagnostic));
    };
    let bytes = moments.iter().map(|(_, count)| u64::from(*count)).sum::<u64>() * Slots::BYTES;
    let mean = bytes as f64 * 8e3 / f64::from(period_ms);
    let mut row = Settings::default();
    (row.bandwidth, row.follows_slots) =
        (Bitrate::from_bits_per_second(mean.clamp(1e3, 1e12)), true);
    let trace = Trace {
        rows: vec![(Duration::ZERO, row)],
        period: Some(Duration::from_millis(period_ms.into())),
        slots: Some(Slots::new(moments, period_ms)),
    };
    Ok(Reading {
        trace,
        format: format!("a Mahimahi trace, of {:.3} Mbit/s on average", mean / 1e6),
    })
}

/// The slots from `start` on, in rounds of `period`.
pub(super) fn rotated(slots: &Slots, start: Duration, period: Duration) -> Slots {
    let [start, period] = [start, period].map(|time| time.as_millis() as u32);
    let period = period.max(1);
    let round = slots.moments().filter(|(time, _)| *time <= period);
    let later =
        round.clone().filter(|(time, _)| *time > start).map(|(time, count)| (time - start, count));
    let skipped = round
        .filter(|(time, _)| *time <= start)
        .map(|(time, count)| (time + period - start, count));
    Slots::new(later.chain(skipped), period)
}

/// The length of a round, and then the steps between the moments: `160: 80x4 1x4 79`.
pub(super) fn write(slots: &Slots) -> String {
    let before = [0].into_iter().chain(slots.moments().map(|(time, _)| time));
    let steps = slots.moments().zip(before).map(|((time, count), before)| match count {
        1 => format!(" {}", time - before),
        _ => format!(" {}x{count}", time - before),
    });
    [format!("{}:", slots.period_ms())].into_iter().chain(steps).collect()
}

/// Reads what [`write`] wrote.
pub(super) fn read_stored(text: &str) -> Result<Slots, Diagnostic> {
    let read = || {
        let (period, steps) = text.split_once(':')?;
        let period = period
            .parse::<u32>()
            .ok()
            .filter(|it| (1..=limits::TIME.as_millis() as u32).contains(it))?;
        let (mut moments, mut time, mut total) = (Vec::new(), 0u32, 0u32);
        for word in steps.split_whitespace() {
            let (step, count) = word.split_once('x').unwrap_or((word, "1"));
            let count: u32 = count.parse().ok()?;
            time = time.checked_add(step.parse::<u32>().ok()?).filter(|time| *time <= period)?;
            total = total.checked_add(count)?;
            moments.push((time, count));
        }
        (total > 0).then(|| Slots::new(moments, period))
    };
    read().ok_or_else(|| {
        Diagnostic::new("these are not a trace's slots", "give the trace as a `file`")
    })
}

fn slots_by_millisecond(file: &Source) -> Result<Vec<(u32, u32)>, InputError> {
    let mut moments: Vec<(u32, u32)> = Vec::new();
    for (line, text) in lines(file) {
        let refuse = |cause: &str| {
            let help = "a file of one column is a Mahimahi trace: milliseconds from its start, in ascending order";
            Err(InputError::at_line(file, line, Diagnostic::new(cause, help)))
        };
        match (text.parse::<u64>(), moments.last_mut()) {
            (Err(_), _) => return refuse("this is not a whole number"),
            (Ok(time), _) if Duration::from_millis(time) > limits::TIME => {
                return refuse("this time is over the limit of a day");
            }
            (Ok(time), Some((last, _))) if time < u64::from(*last) => {
                return refuse("this time is before the one above");
            }
            (Ok(time), Some((last, count))) if time == u64::from(*last) => *count += 1,
            (Ok(time), _) => moments.push((time as u32, 1)),
        }
    }
    Ok(moments)
}

fn lines(file: &Source) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(file.text.lines().map(str::trim));
    lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
}
