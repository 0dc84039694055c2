//! The values in a resolved Compose file. Versions of Compose differ in which short forms they expand.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::Diagnostic;

/// Compose prints `$` as `$$`.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace("$$", "$")
}

/// A list's items; anything else counts as a list of one.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text).collect()
}

/// A map, or a list of `NAME=VALUE` and `NAME`.
pub(super) fn entries(value: &Value) -> BTreeMap<String, Value> {
    let split = |item: &str| {
        item.split_once('=')
            .map_or((item.to_owned(), Value::Null), |(name, value)| (name.to_owned(), value.into()))
    };
    match value {
        Value::Object(map) => map.clone().into_iter().collect(),
        other => items(other).iter().filter_map(Value::as_str).map(split).collect(),
    }
}

pub(super) fn words(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Null => None,
        Value::Array(_) => Some(texts(value)),
        line => shlex::split(&text(line)),
    }
}

pub(super) fn number(value: &Value) -> Result<f64, Diagnostic> {
    text(value).parse().map_err(|_| unreadable(value, "number"))
}

/// Docker's `k`, `m` and `g` are powers of 1,024.
pub(super) fn bytes(value: &Value) -> Result<i64, Diagnostic> {
    let given = text(value).to_lowercase();
    let (digits, unit) = given.split_at(given.find(char::is_alphabetic).unwrap_or(given.len()));
    let power =
        "bkmgt".find(unit.chars().next().unwrap_or('b')).zip(digits.trim().parse::<f64>().ok());
    power
        .map(|(power, count)| (count * 1024f64.powi(power as i32)) as i64)
        .ok_or_else(|| unreadable(value, "size"))
}

pub(super) fn time(value: &Value) -> Result<Option<Duration>, Diagnostic> {
    let read = |given: &str| {
        given
            .parse::<jiff::SignedDuration>()
            .map(|it| it.unsigned_abs())
            .map_err(|_| unreadable(value, "time"))
    };
    value.as_str().map(read).transpose()
}

/// Only to know which values to hide, and for the few that Compose does not print.
pub(super) fn read_env_file(path: &Path) -> BTreeMap<String, String> {
    let file = std::fs::read_to_string(path).unwrap_or_default();
    let entry = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = match value.trim().chars().next()? {
            quote @ ('"' | '\'') => value.split(quote).nth(1)?,
            _ => value.split(" #").next()?.trim(),
        };
        Some((name.trim().to_owned(), value.to_owned()))
    };
    file.lines().filter_map(entry).collect()
}

/// The values of this process's variables that a file names, apart from its folders.
pub(super) fn interpolated(file: &str) -> Vec<String> {
    let names = regex::Regex::new(r"\$\{?(\w+)").expect("it is valid");
    let names = names.captures_iter(file).filter(|it| !["PWD", "HOME", "PATH"].contains(&&it[1]));
    names.filter_map(|it| std::env::var(&it[1]).ok()).collect()
}

/// For a key that would change what is measured.
pub(super) fn refusal(what: &str) -> Diagnostic {
    Diagnostic::new(
        format!("{what} cannot be honoured in a trial"),
        "remove it, or reset it in a second file, as in `compose: [compose.yaml, bench.yaml]`",
    )
}

fn unreadable(value: &Value, kind: &str) -> Diagnostic {
    Diagnostic::new(format!("`{}` is no {kind}", text(value)), "correct it in the Compose file")
}
