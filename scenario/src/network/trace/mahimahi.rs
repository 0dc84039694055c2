//! Mahimahi's traces. Each line is a millisecond by which another 1,500 bytes may pass.

use std::time::Duration;

use paddlebench_model::Bitrate;

use super::{Reading, Settings, Trace};
use crate::{Diagnostic, InputError, Source, limits};

const PACKET_BITS: u64 = 1500 * 8;
/// The rate is averaged over about this many milliseconds.
const STEP: u64 = 100;
/// A longer gap between two lines is an outage. In a shorter one, packets wait.
const LONGEST_GAP: u64 = 1000;

pub(super) fn is_trace(file: &Source) -> bool {
    let mut lines = lines(file).take(20).peekable();
    lines.peek().is_some() && lines.all(|(_, text)| text.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn read(file: &Source) -> Result<Reading, InputError> {
    let moments = packets_by_millisecond(file)?;
    let (mut trace, mut is_outage_by_row) = (Trace::default(), Vec::new());
    let mut push = |start: u64, bits_per_second: f64| {
        let mut settings = Settings::default();
        settings.bandwidth = Bitrate::from_bits_per_second(bits_per_second.min(1e12));
        is_outage_by_row.push(settings.bandwidth.is_none());
        trace.rows.push((Duration::from_millis(start), settings));
    };
    let (mut start, mut previous, mut packets) = (0, 0, 0);
    for (at, &(time, count)) in moments.iter().enumerate() {
        let (gap, next) = (time - previous, moments.get(at + 1).map(|(next, _)| *next));
        if gap > LONGEST_GAP {
            push(start, 0.0);
            start = time - next.map_or(STEP, |next| STEP.min(next - time));
        }
        (previous, packets) = (time, packets + count);
        let ends_step = next.is_none_or(|next| next.div_ceil(STEP) != time.div_ceil(STEP));
        if time > start && (ends_step || (STEP..=LONGEST_GAP).contains(&gap)) {
            push(start, (packets * PACKET_BITS * 1000) as f64 / (time - start) as f64);
            (start, packets) = (time, 0);
        }
    }
    if previous == 0 {
        let diagnostic =
            Diagnostic::new("this Mahimahi trace lasts no time", "end it with a line above 0");
        return Err(InputError::of_file(&file.name, diagnostic));
    }
    trace.fill_in(&is_outage_by_row);
    trace.period = Some(Duration::from_millis(previous));
    let total: u64 = moments.iter().map(|(_, count)| count).sum();
    let mean = (total * PACKET_BITS) as f64 / previous as f64 / 1e3;
    Ok(Reading { trace, format: format!("a Mahimahi trace, of {mean:.3} Mbit/s on average") })
}

fn packets_by_millisecond(file: &Source) -> Result<Vec<(u64, u64)>, InputError> {
    let mut moments: Vec<(u64, u64)> = Vec::new();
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
            (Ok(time), Some((last, _))) if time < *last => {
                return refuse("this time is before the one above");
            }
            (Ok(time), Some((last, count))) if time == *last => *count += 1,
            (Ok(time), _) => moments.push((time, 1)),
        }
    }
    Ok(moments)
}

fn lines(file: &Source) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(file.text.lines().map(str::trim));
    lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#'))
}
