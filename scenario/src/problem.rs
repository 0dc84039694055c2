use std::fmt;

use crate::{Source, limits};

/// What is wrong with an input, and what would likely fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {help}")]
pub struct Diagnostic {
    /// What is wrong.
    pub cause: String,
    /// What would likely fix it.
    pub help: String,
}

impl Diagnostic {
    /// Creates a diagnostic from what is wrong and what would likely fix it.
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }

    /// Puts `place`, such as "at 2s, ", in front of the cause.
    pub(crate) fn prefixed(mut self, place: &str) -> Self {
        self.cause.insert_str(0, place);
        self
    }

    /// The diagnostic for a name that is not among the `known` ones. `what` is the kind of thing
    /// that it should name.
    pub fn unknown<S: AsRef<str>>(
        what: &str,
        given: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        const LISTED: usize = 24;
        let known: Vec<S> = known.into_iter().collect();
        let given = shorten(given, 60);
        let similarity =
            |name: &S| strsim::jaro_winkler(&given.to_lowercase(), &name.as_ref().to_lowercase());
        let nearest = known.iter().rev().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        let listed: Vec<&str> = known.iter().map(AsRef::as_ref).take(LISTED).collect();
        let all = listed.join(", ") + if known.len() > LISTED { ", ..." } else { "" };
        let help = match nearest {
            Some(name) if similarity(name) > 0.85 => format!("did you mean `{}`?", name.as_ref()),
            Some(name) => format!("the nearest is `{}`; known are {all}", name.as_ref()),
            None => "none is defined".to_owned(),
        };
        Self::new(format!("unknown {what} `{given}`"), help)
    }
}

/// A line and a column, from 1. Line 0 stands for the file as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub(crate) place: Position,
    pub(crate) diagnostic: Diagnostic,
}

/// Gathers a file's problems, so that one reading reports them all.
#[derive(Default)]
pub(crate) struct Problems {
    own: Vec<Problem>,
    /// The problems in other files that this one refers to.
    elsewhere: Vec<QuotedProblem>,
    /// How those other files were read.
    pub(crate) notes: Vec<String>,
}

impl Problems {
    pub(crate) fn add(&mut self, problem: Problem) {
        if self.own.len() <= limits::MAX_PROBLEMS_SHOWN && !self.own.contains(&problem) {
            self.own.push(problem);
        }
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(crate) fn record<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.add(problem)).ok()
    }

    pub(crate) fn include<T>(&mut self, other_file: Result<T, InputError>) -> Option<T> {
        let error = match other_file {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        for quoted_problem in error.0 {
            if self.elsewhere.len() <= limits::MAX_PROBLEMS_SHOWN
                && !self.elsewhere.contains(&quoted_problem)
            {
                self.elsewhere.push(quoted_problem);
            }
        }
        None
    }

    /// Whether reading can stop. No further problem would be shown, and finding suggestions is
    /// slow.
    pub(crate) fn is_full(&self) -> bool {
        self.count() > limits::MAX_PROBLEMS_SHOWN
    }

    pub(crate) fn count(&self) -> usize {
        self.own.len() + self.elsewhere.len()
    }

    /// `value` is `None` only if a problem was added.
    pub(crate) fn finish<T>(mut self, source: &Source, value: Option<T>) -> Result<T, InputError> {
        self.own.sort_by_key(|problem| problem.place);
        value.filter(|_| self.count() == 0).ok_or_else(|| {
            InputError([InputError::new(source, self.own).0, self.elsewhere].concat())
        })
    }
}

/// Every problem in one file and in the files that it refers to, each with its line.
#[derive(Debug, thiserror::Error)]
pub struct InputError(Vec<QuotedProblem>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct QuotedProblem {
    file: String,
    problem: Problem,
    line: Option<String>,
}

impl InputError {
    pub(crate) fn new(source: &Source, problems: Vec<Problem>) -> Self {
        let quote = |problem: Problem| {
            let line = problem.place.line.checked_sub(1).and_then(|n| source.text.lines().nth(n));
            QuotedProblem {
                file: source.name.clone(),
                problem,
                line: line.map(|line| shorten(line.trim_end(), 120)),
            }
        };
        Self(problems.into_iter().map(quote).collect())
    }

    pub(crate) fn at_line(source: &Source, line: usize, diagnostic: Diagnostic) -> Self {
        Self::new(source, vec![Problem { place: Position { line, column: 1 }, diagnostic }])
    }

    pub(crate) fn of_file(file: &str, diagnostic: Diagnostic) -> Self {
        let problem = Problem { place: Position::default(), diagnostic };
        Self(vec![QuotedProblem { file: file.to_owned(), problem, line: None }])
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, QuotedProblem { file, problem: Problem { place, diagnostic }, line: text }) in
            self.0.iter().enumerate()
        {
            if index == limits::MAX_PROBLEMS_SHOWN {
                return write!(f, "\n\n... and more");
            }
            write!(f, "{}{file}", if index > 0 { "\n\n" } else { "" })?;
            if place.line > 0 {
                write!(f, ":{}:{}", place.line, place.column)?;
            }
            writeln!(f, ": {}", diagnostic.cause)?;
            if let Some(text) = text {
                writeln!(f, "{:>6} | {text}", place.line)?;
            }
            write!(f, "  help: {}", diagnostic.help)?;
        }
        Ok(())
    }
}

/// Makes text safe to quote on a terminal: control characters become spaces, and it is cut after
/// `most` characters.
pub fn shorten(text: &str, most: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let kept: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() { kept + "..." } else { kept }
}
