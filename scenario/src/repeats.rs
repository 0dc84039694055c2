//! How often each point runs on each network.

use std::str::FromStr;

use crate::{Diagnostic, Scenario, limits, units};

/// The fewest repeats for which the confidence sequence of `auto` is bounded.
const AUTO_AT_LEAST: u64 = 4;

/// The value of `repeats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    /// Exactly so many.
    Fixed(u64),
    /// A few, and then more wherever a budget is undecided.
    Auto,
}

impl Repeats {
    pub(crate) fn at_least(self) -> u64 {
        match self {
            Self::Fixed(count) => count,
            Self::Auto => AUTO_AT_LEAST,
        }
    }
}

impl FromStr for Repeats {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        units::count(text, 1..=limits::TRIALS).map(Self::Fixed).map_err(|diagnostic| {
            Diagnostic::new(&diagnostic.cause, format!("{}, or `auto`", diagnostic.help))
        })
    }
}

impl Scenario {
    /// How often each point runs on each network. With `repeats: auto`, some may run more often.
    pub fn repeats(&self) -> u32 {
        self.repeats.map_or(1, Repeats::at_least) as u32
    }

    /// Sets the number of repeats, or fails if the run would have too many trials. `None` changes
    /// nothing.
    pub fn override_repeats(&mut self, repeats: Option<Repeats>) -> Result<(), Diagnostic> {
        let repeats = repeats.or(self.repeats);
        let trials = repeats.map_or(1, Repeats::at_least).saturating_mul(self.trials_per_repeat());
        if trials > limits::TRIALS {
            let cause = format!("{trials} trials are over the limit of {}", limits::TRIALS);
            return Err(Diagnostic::new(cause, "use fewer repeats, networks or swept values"));
        }
        self.repeats = repeats;
        Ok(())
    }

    /// Sets `repeats: auto`, unless the scenario has a value of its own.
    pub fn default_to_auto_repeats(&mut self) -> Result<(), Diagnostic> {
        self.override_repeats(self.repeats.or(Some(Repeats::Auto)))
    }

    /// Whether repeats are added until the budgets are decided.
    pub fn has_auto_repeats(&self) -> bool {
        self.repeats == Some(Repeats::Auto)
    }

    /// The most repeats that any point may get.
    pub fn max_repeats(&self) -> u32 {
        if !self.has_auto_repeats() {
            return self.repeats();
        }
        let within_limit = limits::TRIALS / self.trials_per_repeat().max(1);
        within_limit.clamp(AUTO_AT_LEAST, limits::AUTO_REPEATS) as u32
    }

    fn trials_per_repeat(&self) -> u64 {
        (self.networks.len() * self.points.len()) as u64
    }
}
