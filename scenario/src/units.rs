//! Parses quantities as people type them, and formats each in one canonical way.
//!
//! Ambiguous input is refused, and the error offers both readings.

use std::ops::RangeInclusive;
use std::time::Duration;

use paddlebench_model::{Bitrate, Probability};
use paddlebench_netcode::{Rate, TransportKind};

use crate::problem::shorten;
use crate::{Diagnostic, limits};

/// Parses a time such as `40ms`.
pub fn time(text: &str) -> Result<Duration, Diagnostic> {
    at_most(long_time(text)?, limits::TIME)
}

/// Like [`time`], for a place in a log, which may span years.
pub(crate) fn long_time(text: &str) -> Result<Duration, Diagnostic> {
    let (number, unit) = quantity(text, "a time such as `40ms` or `2s`")?;
    let seconds = match unit.to_lowercase().as_str() {
        "" if number == 0.0 => 0.0,
        "" => return Err(ambiguous(text, &format!("{number}ms"), &format!("{number}s"))),
        "m" => return Err(ambiguous(text, &format!("{number}ms"), &format!("{number}min"))),
        "ns" => 1e-9,
        "us" | "µs" | "μs" | "usec" | "microsecond" | "microseconds" => 1e-6,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => {
            return Err(Diagnostic::unknown(
                "unit of time",
                &unit,
                ["ms", "s", "us", "ns", "min", "h"],
            ));
        }
    };
    at_most(Duration::from_nanos((number * seconds * 1e9).round() as u64), 3650 * limits::TIME)
}

/// Parses a time that must not be zero.
pub fn positive_time(text: &str) -> Result<Duration, Diagnostic> {
    Some(time(text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| Diagnostic::new("this time cannot be zero", "write one such as `5s`"))
}

pub(crate) fn at_most(time: Duration, limit: Duration) -> Result<Duration, Diagnostic> {
    let cause = || format!("this time is over the limit of {}", show_time(limit));
    (time <= limit).then_some(time).ok_or_else(|| Diagnostic::new(cause(), "check its unit"))
}

/// Parses a percentage such as `1%`.
pub fn probability(text: &str) -> Result<Probability, Diagnostic> {
    let (number, unit) = quantity(text, "a percentage such as `1%`")?;
    match unit.as_str() {
        "%" => Probability::new(number / 100.0).ok_or_else(|| {
            Diagnostic::new(format!("{number}% is more than all"), "write `100%` at most")
        }),
        "" if number == 0.0 => Ok(Probability::default()),
        "" if number <= 1.0 => {
            Err(ambiguous(text, &format!("{number}%"), &format!("{}%", decimal(number * 100.0, 7))))
        }
        _ => Err(Diagnostic::new(
            format!("`{text}` is not a percentage"),
            format!("write `{number}%`"),
        )),
    }
}

/// Parses a bandwidth such as `20Mbit`.
pub fn bitrate(text: &str) -> Result<Bitrate, Diagnostic> {
    let (number, unit) = quantity(text, "a bandwidth such as `20Mbit`")?;
    let (prefix, scale) = match unit.chars().next() {
        Some('k' | 'K') => ("k", 1e3),
        Some('m' | 'M') => ("M", 1e6),
        Some('g' | 'G') => ("G", 1e9),
        _ => ("", 1.0),
    };
    let rest = &unit[prefix.len()..];
    let bits = match rest.to_lowercase().as_str() {
        _ if unit.is_empty() => {
            return Err(ambiguous(text, &format!("{number}kbit"), &format!("{number}Mbit")));
        }
        "bit" | "bits" | "bit/s" | "bits/s" => 1.0,
        "byte/s" | "bytes/s" => 8.0,
        _ if rest == "B/s" => 8.0,
        // `bps` is bits to most people and bytes to `tc`.
        "" | "b" | "bps" | "b/s" => {
            return Err(ambiguous(
                text,
                &format!("{number}{prefix}bit"),
                &format!("{number}{prefix}B/s"),
            ));
        }
        _ => {
            return Err(Diagnostic::unknown(
                "unit",
                &unit,
                ["Mbit", "kbit", "Gbit", "MB/s", "kB/s"],
            ));
        }
    };
    let total = Some(number * scale * bits).filter(|total| (1e3..=1e12).contains(total));
    total.and_then(Bitrate::from_bits_per_second).ok_or_else(|| {
        Diagnostic::new(
            format!("`{text}` is not from 1kbit to 1000Gbit"),
            "leave it out for no limit",
        )
    })
}

pub(crate) fn rate(text: &str) -> Result<Rate, Diagnostic> {
    let (number, unit) = quantity(text, "a rate such as `60Hz`")?;
    let hertz = match unit.to_lowercase().as_str() {
        "" | "hz" | "/s" => number,
        "khz" => number * 1e3,
        _ => return Err(Diagnostic::unknown("unit", &unit, ["Hz", "kHz"])),
    };
    Rate::from_hertz(hertz).filter(|_| (1.0..=limits::HERTZ).contains(&hertz)).ok_or_else(|| {
        let cause = format!("`{text}` is not within the limits of 1Hz to {}Hz", limits::HERTZ);
        Diagnostic::new(cause, "games mostly run at `60Hz`")
    })
}

pub(crate) fn bytes(text: &str) -> Result<u64, Diagnostic> {
    let (number, unit) = quantity(text, "a size such as `64B`")?;
    let size = match unit.to_lowercase().as_str() {
        "" | "b" | "byte" | "bytes" => number,
        "kb" => number * 1000.0,
        "kib" => number * 1024.0,
        _ => return Err(Diagnostic::unknown("unit", &unit, ["B", "kB", "KiB"])),
    };
    count(&decimal(size, 6), 0..=TransportKind::MESSAGE_LIMIT as u64)
}

/// Parses a whole number within `range`.
pub fn count(text: &str, range: RangeInclusive<u64>) -> Result<u64, Diagnostic> {
    let help = format!("write a whole number from {} to {}", range.start(), range.end());
    let shown = shorten(text, 40);
    match text.trim_end_matches(".0").replace('_', "").parse::<u64>() {
        Ok(count) if range.contains(&count) => Ok(count),
        Ok(_) => Err(Diagnostic::new(format!("{shown} is outside the limits"), help)),
        Err(_) => Err(Diagnostic::new(format!("`{shown}` is not a count"), help)),
    }
}

pub(crate) fn switch(text: &str) -> Result<bool, Diagnostic> {
    match text.to_lowercase().as_str() {
        "true" | "on" | "yes" => Ok(true),
        "false" | "off" | "no" => Ok(false),
        _ => Err(Diagnostic::unknown("setting", text, ["true", "false"])),
    }
}

/// One of `known`, in any letter case and with any separator.
pub(crate) fn keyword(
    what: &str,
    text: &str,
    known: &[&'static str],
) -> Result<&'static str, Diagnostic> {
    let found = known.iter().find(|word| **word == text).or_else(|| {
        let given = normalized(text);
        known.iter().find(|word| normalized(word) == given)
    });
    found.copied().ok_or_else(|| Diagnostic::unknown(what, text, known))
}

/// A word in lower case and without separators, for comparing.
pub(crate) fn normalized(word: &str) -> String {
    word.to_lowercase().replace(['-', '_', ' '], "")
}

/// Reads the name of a host, a network or a role.
pub fn name(text: &str) -> Result<String, Diagnostic> {
    if text.is_empty()
        || text.chars().count() > limits::NAME_CHARS
        || text.contains(char::is_control)
    {
        let help = format!("use 1 to {} characters on one line", limits::NAME_CHARS);
        return Err(Diagnostic::new(format!("`{}` cannot be a name", shorten(text, 40)), help));
    }
    Ok(text.to_owned())
}

/// Splits text into a number that is not negative and its unit.
pub(crate) fn quantity(text: &str, wanted: &str) -> Result<(f64, String), Diagnostic> {
    let error =
        |why| Diagnostic::new(format!("`{}` {why}", shorten(text, 40)), format!("write {wanted}"));
    let compact: String = text.chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
    let end = compact.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1);
    let (digits, unit) = compact.split_at(end);
    let last_digit = text.rfind(|c: char| c.is_ascii_digit()).unwrap_or(0);
    let parts = Vec::from_iter(text[..last_digit].trim_start().split(char::is_whitespace));
    if parts.len() > 1 && parts[0].starts_with(|c: char| c.is_ascii_digit()) {
        let cause = format!("`{}` can be read in two ways", shorten(text, 40));
        let help = "write one number with no space in it, or a list such as `[50ms, 150ms]`";
        return Err(Diagnostic::new(cause, help));
    }
    if let Some((whole, rest)) = digits.split_once(',')
        && rest.len() == 3
        && whole != "0"
    {
        return Err(ambiguous(
            text,
            &format!("{whole}{rest}{unit}"),
            &format!("{whole}.{rest}{unit}"),
        ));
    }
    match digits.replace(',', ".").parse::<f64>() {
        Ok(number) if number < 0.0 => Err(error("is negative")),
        Ok(number) if number.is_finite() => Ok((number.abs(), unit.to_owned())),
        _ => Err(error("is not a number with a unit")),
    }
}

/// Whether `marks` occur exactly where thousands separators would.
pub(crate) fn is_grouped(number: &str, marks: &[char]) -> bool {
    let Some((first, rest)) = number.split_once(marks) else { return false };
    let is_group =
        |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    is_group(&format!("{first:0>3}")) && !first.starts_with('0') && rest.split(marks).all(is_group)
}

pub(crate) fn ambiguous(text: &str, one: &str, other: &str) -> Diagnostic {
    let cause = format!("`{}` can be read in two ways", shorten(text, 40));
    Diagnostic::new(cause, format!("write `{one}` or `{other}`"))
}

/// Formats a number with at most `places` decimals, and no trailing zeros.
pub fn decimal(number: f64, places: usize) -> String {
    let text = format!("{number:.places$}");
    let text = if places > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}

/// A time in milliseconds.
pub fn millis(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// Formats a time so that [`time`] reads it back.
pub fn show_time(time: Duration) -> String {
    if time.as_secs() > 0 && time.subsec_nanos().is_multiple_of(100_000_000) {
        decimal(time.as_secs_f64(), 1) + "s"
    } else {
        decimal(millis(time), 6) + "ms"
    }
}

/// Formats a probability as a percentage.
pub fn show_probability(probability: Probability) -> String {
    decimal(probability.fraction() * 100.0, 7) + "%"
}

/// Formats a bandwidth so that [`bitrate`] reads it back.
pub fn show_bitrate(bitrate: Bitrate) -> String {
    match bitrate.bits_per_second() as f64 {
        bits if bits >= 1e6 => decimal(bits / 1e6, 6) + "Mbit",
        bits => decimal(bits / 1e3, 3) + "kbit",
    }
}

/// Formats a rate in hertz.
pub fn show_rate(rate: Rate) -> String {
    decimal(rate.hertz(), 3) + "Hz"
}

/// Reads a [`keyword`] that names a variant of `T`.
pub(crate) fn variant<T: strum::VariantNames + std::str::FromStr>(
    what: &str,
    text: &str,
) -> Result<T, Diagnostic> {
    keyword(what, text, T::VARIANTS)?
        .parse()
        .map_err(|_| Diagnostic::unknown(what, text, T::VARIANTS))
}
