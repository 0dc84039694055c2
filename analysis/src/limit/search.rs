//! Chooses the values to try. It scans the range coarsely, and then bisects wherever neighbouring
//! values have different outcomes. It does no I/O.

use paddlebench_scenario::{Diagnostic, SweepKey};

use super::{Boundary, Limit, Tried};
use crate::Outcome;

/// The first scan divides the range into this many parts, or twice as many if it finds no change.
const SCAN_PARTS: u32 = 4;
/// A crowd may be too small to pass, so this many are tried before it is taken to be too large.
const SMALLEST_CROWDS: usize = 3;
/// A range whose ends are this many times apart is divided by ratios.
const GEOMETRIC_FROM: f64 = 100.0;

/// How close two values must be for the search between them to end: as a share of the values, or else
/// of the whole range.
#[derive(Clone, Copy)]
struct Resolution {
    of_value: f64,
    of_range: f64,
}

const ONE_KEY: Resolution = Resolution { of_value: 0.01, of_range: 0.001 };
/// Each value with no verdict takes the most repeats, so the edges of such a band are found roughly.
const BESIDE_NO_VERDICT: Resolution = Resolution { of_value: 0.03, of_range: 0.01 };
const FIRST_OF_TWO_KEYS: Resolution = Resolution { of_value: 0.03, of_range: 0.02 };
const SECOND_OF_TWO_KEYS: Resolution = Resolution { of_value: 0.03, of_range: 0.07 };

/// The values that one key may take.
#[derive(Clone, Copy, Debug)]
pub struct SearchRange {
    /// What is varied.
    pub key: SweepKey,
    /// The lowest and the highest value, in the unit of the key's column.
    pub ends: [f64; 2],
    is_whole: bool,
}

impl SearchRange {
    /// Reads a range such as `10ms..500ms`.
    pub fn parse(key: SweepKey, text: &str) -> Result<Self, Diagnostic> {
        let no_range = || {
            Diagnostic::new(
                format!("`{text}` is not a range"),
                "write two different values, as in `rtt=10ms..500ms`",
            )
        };
        let (first, second) = text.split_once("..").ok_or_else(no_range)?;
        let (one, other) = (key.parse(first.trim())?, key.parse(second.trim())?);
        if one == other {
            return Err(no_range());
        }
        // A program's own number is whole unless an end is written with a point.
        let is_whole =
            key.is_whole() || (key.is_of_program() && ![first, second].concat().contains('.'));
        Ok(Self { key, ends: [one.min(other), one.max(other)], is_whole })
    }

    fn is_geometric(&self) -> bool {
        self.ends[0] > 0.0 && self.ends[1] / self.ends[0] >= GEOMETRIC_FROM
    }

    /// A crowd grows from the low end, so that none is tried which is far too large for the machine.
    fn first_values(&self, parts: u32) -> Vec<f64> {
        if self.key.is_count() { vec![self.ends[0]] } else { self.scan(parts) }
    }

    fn scan(&self, parts: u32) -> Vec<f64> {
        let inner = (1..parts)
            .filter_map(|part| self.between(self.ends, f64::from(part) / f64::from(parts)));
        let mut values =
            Vec::from_iter([self.ends[0]].into_iter().chain(inner).chain([self.ends[1]]));
        values.dedup();
        values
    }

    /// A round number that lies this share of the way between two values, if there is one.
    fn between(&self, [low, high]: [f64; 2], share: f64) -> Option<f64> {
        let exact = if self.is_geometric() {
            low * (high / low).powf(share)
        } else {
            low + (high - low) * share
        };
        let mut rounded =
            (2..6).filter_map(|places| format!("{exact:.places$e}").parse::<f64>().ok());
        let value = rounded.find(|it| (it - exact).abs() <= (high - low) / 8.0)?;
        // Shown and read again, it is exactly the value that the trial will have.
        let value = self
            .key
            .parse(&self.key.show(if self.is_whole { value.round() } else { value }))
            .ok()?;
        (low < value && value < high).then_some(value)
    }

    fn bisect(&self, pair @ [low, high]: [f64; 2], resolution: Resolution) -> Option<f64> {
        let [least, most] = self.ends;
        let share_of_range = if self.is_geometric() {
            (high / low).ln() / (most / least).ln()
        } else {
            (high - low) / (most - least)
        };
        let is_close = high - low <= resolution.of_value * low.abs().min(high.abs())
            || share_of_range <= resolution.of_range;
        self.between(pair, 0.5).filter(|_| !is_close)
    }
}

/// The search for one point. With two ranges, it searches along the first at several values of the
/// second, each time starting where the boundary was at the nearest one.
#[derive(Clone)]
pub struct Search {
    along: SearchRange,
    across: Option<SearchRange>,
    /// The last is the one in progress.
    lines: Vec<Line>,
}

#[derive(Clone)]
struct Line {
    /// The value of the second key.
    at: Option<f64>,
    first_values: Vec<f64>,
    /// In order of value.
    tried: Vec<Tried>,
}

impl Search {
    /// A search with nothing tried yet.
    pub fn new(along: SearchRange, across: Option<SearchRange>) -> Self {
        let first = Line {
            at: across.map(|it| it.ends[0]),
            first_values: along.first_values(SCAN_PARTS),
            tried: Vec::new(),
        };
        Self { along, across, lines: vec![first] }
    }

    /// The settings to try next, all of which must be recorded before the next call. There are none once
    /// the search is over.
    pub fn next_settings(&mut self) -> Vec<Vec<(SweepKey, f64)>> {
        let mut values = self.next_values();
        if values.is_empty()
            && let Some(line) = self.next_line()
        {
            self.lines.push(line);
            values = self.next_values();
        }
        let fixed = self.across.map(|it| it.key).zip(self.lines[self.lines.len() - 1].at);
        values
            .into_iter()
            .map(|value| [(self.along.key, value)].into_iter().chain(fixed).collect())
            .collect()
    }

    /// Records the outcome of one of the latest settings.
    pub fn record(&mut self, tried: Tried) {
        let line = self.lines.last_mut().expect("there is always one");
        line.tried.insert(line.tried.partition_point(|it| it.value < tried.value), tried);
    }

    /// The results, in order of the second key.
    pub fn limits(
        &self,
        point: &str,
        network: &str,
        describe: fn(&Boundary, SweepKey, &[Tried]) -> String,
    ) -> Vec<Limit> {
        let key = self.along.key;
        let limit = |line: &Line| {
            let boundary = Boundary::of(key, &line.tried);
            Limit {
                point: point.to_owned(),
                network: network.to_owned(),
                key: key.name().to_owned(),
                column: key.column(),
                at: self
                    .across
                    .map(|it| it.key.name().to_owned())
                    .zip(line.at)
                    .into_iter()
                    .collect(),
                answer: describe(&boundary, key, &line.tried),
                boundary,
                tried: line.tried.clone(),
            }
        };
        self.sorted_lines().into_iter().map(limit).collect()
    }

    fn next_values(&self) -> Vec<f64> {
        let line = &self.lines[self.lines.len() - 1];
        let untried = |values: &[f64]| {
            Vec::from_iter(
                values
                    .iter()
                    .copied()
                    .filter(|value| line.tried.iter().all(|it| it.value != *value)),
            )
        };
        if line.tried.is_empty() {
            return line.first_values.clone();
        }
        let mut values = Vec::new();
        for (low, high) in line.changes() {
            let resolution = match self.across {
                Some(_) => FIRST_OF_TWO_KEYS,
                None if [low.outcome, high.outcome].contains(&Outcome::NoVerdict) => {
                    BESIDE_NO_VERDICT
                }
                None => ONE_KEY,
            };
            values.extend(self.along.bisect([low.value, high.value], resolution));
        }
        if self.along.key.is_count() {
            let last = &line.tried[line.tried.len() - 1];
            let goes_on = last.outcome == Outcome::Passed
                || (!line.has(Outcome::Passed) && line.tried.len() < SMALLEST_CROWDS);
            values.extend(
                untried(&[self.along.ends[1].min(2.0 * last.value)])
                    .into_iter()
                    .filter(|_| goes_on),
            );
        } else if !line.has(Outcome::Passed) || !line.has(Outcome::Failed) {
            let parts = if self.lines.len() == 1 && line.changes().next().is_none() {
                2 * SCAN_PARTS
            } else {
                1
            };
            values.extend(untried(&self.along.scan(parts)));
        }
        values
    }

    /// The scan of the second key, and then its values between one that passes somewhere and one that
    /// does not.
    fn next_line(&self) -> Option<Line> {
        let (across, lines) = (self.across?, self.sorted_lines());
        let unscanned = across
            .scan(SCAN_PARTS)
            .into_iter()
            .find(|at| lines.iter().all(|it| it.at != Some(*at)));
        let at = unscanned.or_else(|| {
            let mut edges = lines
                .windows(2)
                .filter(|two| two[0].has(Outcome::Passed) != two[1].has(Outcome::Passed));
            edges.find_map(|two| across.bisect([two[0].at?, two[1].at?], SECOND_OF_TWO_KEYS))
        })?;
        let distance = |line: &&Line| (line.at.unwrap_or_default() - at).abs();
        let nearest = lines.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let mut first_values =
            Vec::from_iter(nearest.changes().flat_map(|(a, b)| [a.value, b.value]));
        first_values.dedup();
        if first_values.is_empty() {
            first_values = self.along.first_values(1);
        }
        Some(Line { at: Some(at), first_values, tried: Vec::new() })
    }

    fn sorted_lines(&self) -> Vec<&Line> {
        let mut lines = Vec::from_iter(&self.lines);
        lines.sort_by(|a, b| a.at.unwrap_or_default().total_cmp(&b.at.unwrap_or_default()));
        lines
    }
}

impl Line {
    fn has(&self, outcome: Outcome) -> bool {
        self.tried.iter().any(|it| it.outcome == outcome)
    }

    /// The neighbours whose outcomes differ.
    fn changes(&self) -> impl Iterator<Item = (&Tried, &Tried)> {
        self.tried.iter().zip(self.tried.iter().skip(1)).filter(|(a, b)| a.outcome != b.outcome)
    }
}
