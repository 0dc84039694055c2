//! Reads the number that an `extract` points at, whole and with the unit that follows it.

use std::ops::Range;
use std::sync::LazyLock;

use paddlebench_model::{Dimension, Scale};
use regex::bytes::Regex;

/// A number as it was printed.
#[derive(Debug, PartialEq)]
pub(super) struct Printed<'a> {
    /// Where it starts in the line.
    pub(super) start: usize,
    pub(super) value: f64,
    /// A known unit that follows it.
    pub(super) unit: Option<&'a str>,
    /// Whether nothing stands between the two.
    pub(super) is_attached: bool,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// Reads the number at `group`, within the regular expression's `whole` match. Where the match
/// does not say what borders the number, the rest of it is taken in too.
pub(super) fn read(
    line: &[u8],
    group: Range<usize>,
    whole: Range<usize>,
) -> Result<Printed<'_>, &'static str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?:\B-)?(?:[0-9]+(?:[.,][0-9]+)*|\B\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
    });
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^-?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+\.[0-9]+|(?:,[0-9]{3}){2,})$"));
    const NO_NUMBER: &str = "which is not a number";
    let bounds = (if group.start == whole.start { 0 } else { group.start })
        ..(if group.end == whole.end { line.len() } else { group.end });
    let tokens = TOKEN
        .find_iter(&line[bounds.clone()])
        .map(|it| bounds.start + it.start()..bounds.start + it.end());
    let token = tokens
        .take_while(|it| it.start < group.end)
        .find(|it| it.end > group.start)
        .ok_or(NO_NUMBER)?;
    let text = &line[token.clone()];
    if text.contains(&b',') && !GROUPED.is_match(text) {
        return Err("whose comma can be read in two ways");
    }
    let value: f64 =
        String::from_utf8_lossy(text).replace(',', "").parse().map_err(|_| NO_NUMBER)?;
    let (printed, end) = with_unit(line, token.clone(), value);
    let after = if printed.unit.is_some() { &line[end..] } else { &line[end..bounds.end.max(end)] };
    if is_part_of_more(&line[bounds.start..token.start], &printed, text, after) {
        return Err("which may be only a part of the number");
    }
    let is_blank = |range: Range<usize>| {
        line.get(range).unwrap_or_default().iter().all(|it| b" \t+.,".contains(it))
    };
    let is_all_of_group = is_blank(group.start..token.start) && is_blank(end..group.end);
    (is_all_of_group && printed.value.is_finite()).then_some(printed).ok_or(NO_NUMBER)
}

/// Whether its neighbours make it look like a piece of `1 004`, `1_004`, `0:01.45` or `1s 200ms`.
fn is_part_of_more(before: &[u8], printed: &Printed, digits: &[u8], after: &[u8]) -> bool {
    static GOES_ON: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"^(?:[_'\u{a0}\u{202f}][0-9]{3}| 0[0-9]{2}|:[0-9]{2})(?:[^0-9]|$)|^ [0-9]{3}(?:\.[0-9]+)? ?[mµu]?s\b",
        )
    });
    static BEGAN: LazyLock<Regex> = LazyLock::new(|| regex(r"\b[0-9]+([_'\u{a0}\u{202f}: ])$"));
    static TIME_BEFORE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?:^|[^0-9.])[0-9]+ ?([a-z]+) ?$"));
    static TIME_AFTER: LazyLock<Regex> = LazyLock::new(|| regex(r"^ [0-9.]+ ?([a-zµ]+)"));
    let unit_in =
        |regex: &Regex, text| str::from_utf8(regex.captures(text)?.get(1)?.as_bytes()).ok();
    let is_larger = |units: Option<(&str, &str)>| {
        units.is_some_and(|(first, second)| {
            Scale::factor(first, "s").is_some() && Scale::factor(first, second) > Some(1.0)
        })
    };
    let whole_digits = digits.iter().take_while(|it| it.is_ascii_digit()).count();
    let is_whole = whole_digits == digits.len();
    let has_begun = BEGAN.captures(before).is_some_and(|it| match &it[1] {
        b":" => whole_digits == 2,
        b" " => whole_digits == 3 && digits[0] == b'0',
        _ => whole_digits == 3,
    });
    has_begun
        || (is_whole && printed.unit.is_none() && GOES_ON.is_match(after))
        || is_larger(unit_in(&TIME_BEFORE, before).zip(printed.unit))
        || (is_whole && is_larger(printed.unit.zip(unit_in(&TIME_AFTER, after))))
}

/// Applies what follows the number, and returns where that ends.
fn with_unit(line: &[u8], token: Range<usize>, value: f64) -> (Printed<'_>, usize) {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^([ \t\u{a0}]*[(\[]?)([A-Za-zµμ/]+)([ \t]*[=:_]|[ \t]+[0-9])?"));
    static SECONDS: LazyLock<Regex> = LazyLock::new(|| regex(r"^ [0-9.]+ ?s(?:ec)?\b"));
    let plain = Printed { start: token.start, value, unit: None, is_attached: false };
    let Some(parts) = WORD.captures(&line[token.end..]) else { return (plain, token.end) };
    let (is_attached, word) = (parts[1].is_empty(), parts.get(2).expect("it is not optional"));
    let (end, word) = (token.end + word.end(), str::from_utf8(word.as_bytes()).unwrap_or_default());
    // In `max 40 min 3` and `40 s=3`, the word is the next number's label.
    let is_label = !is_attached
        && parts.get(3).is_some_and(|next| {
            (word == "min" && !SECONDS.is_match(&line[end..]))
                || !next.as_bytes().last().is_some_and(u8::is_ascii_digit)
        });
    match (Scale::of_prefix(word), Scale::of(word)) {
        _ if is_label => (plain, token.end),
        (Some(size), _) if is_attached => with_unit(line, token.start..end, value * size),
        (_, None) => (plain, token.end),
        (_, Some(scale)) => {
            let printed = Printed { unit: Some(word), is_attached, ..plain };
            // Go writes a time as `1m30.5s`.
            let continues =
                scale.dimension == Dimension::Time && line.get(end).is_some_and(u8::is_ascii_digit);
            let Some(rest) = continues.then(|| read(&line[end..], 0..1, 0..1).ok()).flatten()
            else {
                return (printed, end);
            };
            let rest = rest.unit.and_then(|unit| Some(rest.value * Scale::factor(unit, word)?));
            let length = line[end..]
                .iter()
                .take_while(|it| it.is_ascii_alphanumeric() || **it == b'.')
                .count();
            (Printed { value: value + rest.unwrap_or(0.0), ..printed }, end + length)
        }
    }
}
