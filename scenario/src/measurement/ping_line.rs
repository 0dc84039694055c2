//! One line of `ping` or `fping`, known by its numbers and punctuation. These are the same in every
//! language and code page, and the words are not.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use super::{Statistics, millis};
use crate::timestamp::{Timestamps, since_1970};

pub(super) enum Line<'a> {
    /// The first line on Unix, with the number of the first ping.
    Header(i64),
    /// A line that ends in a colon, as on Windows the first does, and that above the summary.
    Heading,
    Reply(Reply<'a>),
    /// A timeout or an error that names its ping.
    Unanswered(u32),
    Totals(Totals, Option<Statistics>),
    Statistics(Statistics),
    /// The summary of `fping -C`: each ping's round trip, unless it was lost.
    List(Vec<Option<Duration>>),
    /// Stands for lines that someone has left out.
    Ellipsis,
    CtrlC,
    /// On Windows, each lost ping has such a line. An error from a router has its address.
    Text {
        has_address: bool,
    },
    Ignored,
}

pub(super) struct Reply<'a> {
    /// Windows does not number its pings.
    pub(super) number: Option<u32>,
    pub(super) time: Duration,
    pub(super) is_duplicate: bool,
    /// The target, where the line alone has to tell one run from another.
    pub(super) target: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub(super) sent: u32,
    pub(super) received: u32,
    pub(super) elapsed: Option<Duration>,
}

/// `key=12.5ms`, or `key<1ms`.
struct Field<'a> {
    key: &'a str,
    value: f64,
    has_unit: bool,
}

/// Splits off the timestamp that `ping -D` or a script has added.
pub(super) fn without_timestamp<'a>(
    line: &'a str,
    stamps: &mut Timestamps,
) -> (Option<f64>, &'a str) {
    let bare = line.trim().trim_start_matches('[');
    let (stamp, rest) =
        match leading_number(bare).and_then(|(it, rest)| Some((since_1970(it)?, rest))) {
            Some(found) => found,
            None => match stamps.find(line) {
                Some((stamp, at)) if line[..at.start].contains(['=', '<']) => {
                    (stamp, &line[..at.start])
                }
                Some((stamp, at)) => (stamp, &line[at.end..]),
                None => return (None, line.trim()),
            },
        };
    (Some(stamp), rest.trim_start_matches(|c| " \t:|-])>,;".contains(c)).trim_end())
}

impl<'a> Line<'a> {
    pub(super) fn read(line: &'a str) -> Self {
        let structured = unix_header(line)
            .or_else(|| fping(line))
            .or_else(|| with_fields(line))
            .or_else(|| unix_totals(line).map(|totals| Self::Totals(totals, None)));
        if let Some(structured) = structured {
            return structured;
        }
        if line.contains("^C") || line.ends_with("-C") || line.ends_with("+C") {
            Self::CtrlC
        } else if line.contains("..") && !line.contains(char::is_alphanumeric)
            || line.contains('…') && line.chars().count() <= 3
        {
            Self::Ellipsis
        } else if line.ends_with([':', '：']) {
            Self::Heading
        } else if line.contains(['>', '$', '%'])
            || line.starts_with(['#', '`', '-', '=', '*'])
            || line.is_empty()
        {
            Self::Ignored
        } else {
            Self::Text { has_address: address(line).is_some() }
        }
    }
}

fn unix_header(line: &str) -> Option<Line<'_>> {
    let rest =
        line.strip_prefix("PING").filter(|rest| !rest.starts_with(':') && rest.contains('('))?;
    // Linux counts from 1, and the others from 0.
    Some(Line::Header(i64::from(!rest.contains("): ") && !rest.starts_with('6'))))
}

/// `HOST : [3], 64 bytes, 27.5 ms (27.9 avg, 0% loss)`, and its summaries.
fn fping(line: &str) -> Option<Line<'_>> {
    let (target, rest) =
        line.split_once(" : ").filter(|(target, _)| !target.trim().contains(' '))?;
    if let Some((before, number)) = rest.split_once('[') {
        let (number, rest) = number.split_once("],")?;
        let number = number.parse().ok()?;
        let time = rest.split('(').next()?.split_once(", ").and_then(|(_, it)| leading_number(it));
        return Some(time.map_or(Line::Unanswered(number), |(time, _)| {
            let (is_duplicate, target) = (!before.is_empty(), Some(target.trim()));
            Line::Reply(Reply { number: Some(number), time: millis(time), is_duplicate, target })
        }));
    }
    let listed = |word: &str| match leading_number(word) {
        Some((time, "")) => Some(Some(millis(time))),
        _ => (word == "-").then_some(None),
    };
    if let Some(times) = rest.split_whitespace().map(listed).collect() {
        return Some(Line::List(times));
    }
    let mut lists = rest.split('=').skip(1).map(slash_separated);
    let [sent, received, _] = lists.next()?[..] else { return None };
    let totals = Totals { sent: sent as u32, received: received.min(sent) as u32, elapsed: None };
    Some(Line::Totals(totals, lists.next().and_then(|times| statistics(&times))))
}

fn with_fields(line: &str) -> Option<Line<'_>> {
    if let Some(times) = line.rsplit_once('=').and_then(|(_, it)| statistics(&slash_separated(it)))
    {
        // Ctrl-\ prints such a line in mid-run.
        return Some(if line.contains('%') { Line::Ignored } else { Line::Statistics(times) });
    }
    let fields = fields(line);
    let is_hop_limit =
        |field: &&Field| ["ttl", "hlim"].iter().any(|it| field.key.eq_ignore_ascii_case(it));
    let reply = |number, time: &Field, target| {
        let is_duplicate =
            line.ends_with([')', '）']) && line.contains(['!', '！']) || line.contains("DUP");
        Some(Line::Reply(Reply { number, time: millis(time.value), is_duplicate, target }))
    };
    if let Some(at) = fields.iter().position(|it| ["seq", "req"].contains(&it.key)) {
        let number = fields[at].value as u32;
        return match fields[at + 1..].iter().find(|it| it.has_unit && !is_hop_limit(it)) {
            Some(time) => reply(Some(number), time, None),
            None => Some(Line::Unanswered(number)),
        };
    }
    if let Some((_, number)) = line.split_once("icmp_seq ") {
        return Some(Line::Unanswered(leading_number(number)?.0 as u32));
    }
    let totals = |sent: &Field, received: &Field| {
        let (sent, received) = (sent.value as u32, received.value as u32);
        (received <= sent).then_some(Line::Totals(Totals { sent, received, elapsed: None }, None))
    };
    match &fields[..] {
        [.., time, last] if is_hop_limit(&last) => reply(None, time, address(line)),
        // Over IPv6, Windows prints no TTL.
        [time] | [_, time] if time.has_unit && address(line).is_some() => {
            reply(None, time, address(line))
        }
        [least, most, mean] if least.has_unit && most.has_unit && least.value <= mean.value => {
            statistics(&[least.value, mean.value, most.value]).map(Line::Statistics)
        }
        [sent, received, lost] if sent.value == received.value + lost.value => {
            totals(sent, received)
        }
        // Some languages put the third number on a line of its own.
        [sent, received] => totals(sent, received),
        _ => None,
    }
}

/// `60 packets transmitted, 57 received, +2 errors, 5% packet loss, time 59059ms`: two numbers that
/// give the percentage.
fn unix_totals(line: &str) -> Option<Totals> {
    let (before, after) = line.split_once('%')?;
    let counts =
        before.trim_end().trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
    let percent =
        leading_number(before[counts.len()..].trim_start_matches(',')).or(leading_number(after))?.0;
    let numbers = |text: &str| -> Vec<u32> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
    };
    let agrees = |&&[sent, received]: &&[u32; 2]| {
        received <= sent
            && (100.0 * f64::from(sent - received) / f64::from(sent) - percent).abs() <= 1.0
    };
    let pairs = Vec::from_iter(numbers(counts).windows(2).map(|two| [two[0], two[1]]));
    let [sent, received] = *pairs.iter().find(agrees)?;
    let elapsed = numbers(after).pop().filter(|_| after.ends_with("ms"));
    Some(Totals { sent, received, elapsed: elapsed.map(|it| Duration::from_millis(it.into())) })
}

fn fields(line: &str) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    for (at, sign) in line.match_indices(['=', '<']) {
        let Some((value, rest)) = leading_number(&line[at + 1..]) else { continue };
        let key = line[..at].trim_end().rsplit(|c: char| !c.is_ascii_alphabetic()).next();
        // A word that has a value of its own is no unit, and nor is a comma in some code page.
        let word = rest.trim_start().split([' ', ',']).next().unwrap_or_default();
        let has_unit = word.starts_with('m')
            || word.starts_with(|c: char| !c.is_ascii() && !"，、£".contains(c))
                && !word.contains('=');
        let value = if sign == "<" { value / 2.0 } else { value };
        fields.push(Field { key: key.unwrap_or_default(), value, has_unit });
    }
    fields
}

/// `[minimum, mean, maximum]`, and perhaps the standard deviation.
fn statistics(times: &[f64]) -> Option<Statistics> {
    let [least, mean, most, ..] = *times else { return None };
    Statistics::new([least, mean, most], times.get(3).copied())
}

fn slash_separated(text: &str) -> Vec<f64> {
    text.split('/').map_while(|it| Some(leading_number(it)?.0)).collect()
}

fn address(line: &str) -> Option<&str> {
    let words = line.split(|c: char| !c.is_ascii_hexdigit() && !".:".contains(c));
    words
        .map(|word| word.trim_end_matches(['.', ':']))
        .find(|word| word.parse::<Ipv4Addr>().is_ok() || word.parse::<Ipv6Addr>().is_ok())
}

/// A number with a decimal point or comma, and what follows it.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start();
    let end = text.find(|c: char| !c.is_ascii_digit() && !".,".contains(c)).unwrap_or(text.len());
    let digits = text[..end].trim_end_matches(['.', ',']);
    Some((digits.replace(',', ".").parse().ok()?, &text[digits.len()..]))
}
