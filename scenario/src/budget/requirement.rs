//! `latency_p99 < 400ms`, `latency_p50 <= baseline + 10% + 1ms`, `up < 2 * workload main`.

use paddlebench_model::{Metric, Scale, Unit};

use crate::{Diagnostic, Scenario, metric_named, units};

/// A parsed bound: the metric must stay on one side of `factor` × the reference + `offset`.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// What is bounded.
    pub metric: &'static Metric,
    /// True for `<` and `<=`, and false for `>` and `>=`.
    pub is_ceiling: bool,
    /// True for `<=` and `>=`.
    pub allows_equal: bool,
    /// What the limit is relative to. `None` for an absolute limit.
    pub reference: Option<Reference>,
    /// What the reference's value is multiplied by.
    pub factor: f64,
    /// What is added to the limit, in the metric's unit.
    pub offset: f64,
}

/// What a relative limit is computed from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    /// The same point and network in the baseline run.
    Baseline,
    /// Another network or workload of the same run.
    Sibling {
        /// `network` or `workload`.
        key: &'static str,
        /// The name of that network or workload.
        name: String,
    },
}

impl Requirement {
    pub(super) fn parse(text: &str, scenario: &Scenario) -> Result<Self, Diagnostic> {
        let text = text.replace('≤', "<=").replace('≥', ">=").replace('×', "*");
        let no_bound = || {
            Diagnostic::new(
                "this is not a bound",
                "write it with `<`, `<=`, `>` or `>=`, as in `latency_p99 < 400ms`",
            )
        };
        let (name, rest) = text.split_at(text.find(['<', '>']).ok_or_else(no_bound)?);

        let (is_ceiling, allows_equal) = (rest.starts_with('<'), rest[1..].starts_with('='));
        // An `extract`'s name alone stands for its worst sample.
        let is_extracted = |name: &str| {
            scenario
                .points
                .iter()
                .flat_map(|it| it.programs())
                .any(|it| it.extract.contains_key(name))
        };
        let is_whole_name = name.trim().strip_prefix("custom_").is_some_and(is_extracted)
            && !Metric::custom_name(name.trim()).is_some_and(is_extracted);
        let worst = if is_ceiling { "_max" } else { "_min" };
        let metric =
            metric_named(&format!("{}{}", name.trim(), if is_whole_name { worst } else { "" }))?;
        let limit = rest[1 + usize::from(allows_equal)..].trim();
        let custom_unit =
            Metric::custom_name(metric.column).and_then(|it| scenario.custom_unit(it));
        let amount = |text: &str| amount(text, metric.unit, custom_unit);
        let mut requirement =
            Self { metric, is_ceiling, allows_equal, reference: None, factor: 1.0, offset: 0.0 };

        let multiple = limit
            .split_once('*')
            .and_then(|(factor, rest)| Some((factor_of(factor).ok()?, rest.trim())));
        let (factor, rest) = multiple.unwrap_or((1.0, limit));
        match find_reference(rest, scenario) {
            // A network may be called `5`, but `< 5` is a number.
            _ if amount(limit).is_ok() => requirement.offset = amount(limit)?,
            Ok((reference, allowances)) => {
                (requirement.reference, requirement.factor) = (Some(reference), factor);
                requirement.add_allowances(allowances, amount)?;
            }
            Err(_)
                if multiple.is_none()
                    && limit.starts_with(|c: char| c.is_ascii_digit() || "-.".contains(c)) =>
            {
                amount(limit)?;
            }
            Err(diagnostic) => return Err(diagnostic),
        }
        Ok(requirement)
    }

    /// The limit, given the reference's value. Pass 0 for an absolute limit.
    pub fn limit(&self, reference: f64) -> f64 {
        self.factor * reference + self.offset
    }

    fn add_allowances(
        &mut self,
        mut terms: &str,
        amount: impl Fn(&str) -> Result<f64, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        const OPERATORS: [char; 3] = ['+', '-', '*'];
        while let Some(operator) = terms.chars().next() {
            let rest = &terms[operator.len_utf8()..];
            let (term, after) = rest.split_at(rest.find(OPERATORS).unwrap_or(rest.len()));
            let (term, sign) = (term.trim(), if operator == '-' { -1.0 } else { 1.0 });
            match (operator, term.strip_suffix('%')) {
                ('*', _) if self.offset == 0.0 => self.factor *= factor_of(term)?,
                ('*', _) => {
                    return Err(Diagnostic::new(
                        "a multiplication must come before an addition",
                        "put the factor first",
                    ));
                }
                (_, Some(percent)) if self.metric.unit == Unit::Share => {
                    let share = sign * factor_of(percent)? / 100.0;
                    let [times, plus] =
                        [1.0 + share, share.abs()].map(|number| units::decimal(number, 9));
                    let help = format!(
                        "write `* {times}` for a part of the value, or `{operator} {plus}` for points"
                    );
                    return Err(Diagnostic::new(
                        format!("`{operator} {term}` of a share can be read in two ways"),
                        help,
                    ));
                }
                (_, Some(percent)) => self.factor += sign * factor_of(percent)? / 100.0,
                // `%` is ambiguous on a share, so percentage points are written as a fraction.
                (_, None) if self.metric.unit == Unit::Share && factor_of(term)? < 1.0 => {
                    self.offset += sign * factor_of(term)?
                }
                (_, None) => self.offset += sign * amount(term)?,
            }
            terms = after;
        }
        Ok(())
    }
}

/// Splits the reference off the front of `text`. Names may hold any character, so each known name
/// is tried.
fn find_reference<'a>(
    text: &'a str,
    scenario: &Scenario,
) -> Result<(Reference, &'a str), Diagnostic> {
    let mut spellings = vec![("baseline".to_owned(), Reference::Baseline)];
    let networks = scenario.networks.iter().map(|network| ("network", &network.name));
    let workloads = scenario.points.iter().map(|point| ("workload", &point.workload));
    for (key, name) in networks.chain(workloads).collect::<std::collections::BTreeSet<_>>() {
        let forms = [
            name.clone(),
            format!("{key} {name}"),
            format!("{key}:{name}"),
            format!("{key}({name})"),
        ];
        spellings.extend(forms.map(|form| (form, Reference::Sibling { key, name: name.clone() })));
    }
    let rest_after = |(spelling, reference): &(String, Reference)| {
        let (head, rest) = text.split_at_checked(spelling.len())?;
        let same = head == spelling
            || (*reference == Reference::Baseline && head.eq_ignore_ascii_case(spelling));
        let rest = rest.trim_start();
        (same && (rest.is_empty() || rest.starts_with(['+', '-', '*'])))
            .then(|| (reference.clone(), rest))
    };
    let mut found: Vec<_> = spellings.iter().filter_map(rest_after).collect();
    found.sort_by_key(|(_, rest)| rest.len());
    match &found[..] {
        [(_, a), (Reference::Sibling { name, .. }, b), ..] if a == b => Err(Diagnostic::new(
            format!("`{name}` names two things"),
            format!("write `network {name}` or `workload {name}`, or rename one"),
        )),
        [longest, ..] => Ok(longest.clone()),
        [] => {
            let given = text.split(['+', '*']).next().unwrap_or_default().trim();
            let known = spellings
                .iter()
                .map(|(spelling, _)| spelling)
                .filter(|form| !form.contains([':', '(']));
            Err(Diagnostic::unknown("limit", given, known))
        }
    }
}

/// `custom_unit` is the one that an `extract` gives.
fn amount(text: &str, unit: Unit, custom_unit: Option<&str>) -> Result<f64, Diagnostic> {
    if let Some(own) = custom_unit.filter(|_| unit == Unit::Number && factor_of(text).is_err()) {
        let unit =
            text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || "+-., _".contains(c));
        let other = || {
            Diagnostic::new(
                format!("this metric is in `{own}`, not in `{unit}`"),
                format!("write the limit in `{own}`"),
            )
        };
        return match (text.trim().strip_suffix(own).map(factor_of), Scale::factor("ms", own)) {
            (Some(Ok(number)), _) => Ok(number),
            (_, Some(factor)) => Ok(units::millis(units::time(text)?) * factor),
            _ => Ok(factor_of(text.trim().trim_end_matches(unit))?
                * Scale::factor(unit, own).or(Scale::of_prefix(unit)).ok_or_else(other)?),
        };
    }
    match unit {
        Unit::Millis => units::time(text).map(units::millis),
        Unit::Kbps => units::bitrate(text).map(|rate| rate.bits_per_second() as f64 / 1e3),
        Unit::Pixels => factor_of(text.trim_end_matches("px")),
        Unit::Cores => factor_of(text.trim_end_matches("cores").trim_end_matches("core")),
        Unit::Megabytes => amount(text, Unit::Number, Some(unit.name())).and_then(|megabytes| {
            // `500M` would be read as that many millions.
            let is_bare_prefix = text.ends_with(['k', 'K', 'M', 'G', 'T', 'i']);
            let bare =
                || Diagnostic::new(format!("`{text}` has no unit"), format!("write `{text}B`"));
            if is_bare_prefix { Err(bare()) } else { Ok(megabytes) }
        }),
        Unit::Count if units::is_grouped(text, &['.']) => {
            Err(units::ambiguous(text, &text.replace('.', ""), &format!("{text}0")))
        }
        Unit::Count | Unit::Number => factor_of(text),
        Unit::Share => units::probability(text).map(|share| share.fraction()),
    }
}

fn factor_of(text: &str) -> Result<f64, Diagnostic> {
    match units::quantity(text, "a plain number")? {
        (number, unit) if unit.is_empty() => Ok(number),
        _ => {
            Err(Diagnostic::new(format!("`{}` takes no unit", text.trim()), "write a plain number"))
        }
    }
}
