//! Judgements and their caveats as phrases.

use paddlebench_model::Unit;
use paddlebench_results::{Caveat, Judgement, MAX_ESTIMATED_REPEATS, Seen};

use super::shortfall::ShortfallText;
use super::{Describe, figure, rough_time};

impl Describe for Judgement {
    fn describe(&self) -> String {
        let phrases =
            self.seen.iter().map(Seen::describe).chain(self.caveats.iter().map(Caveat::describe));
        Vec::from_iter(phrases).join("; ")
    }
}

impl Describe for [Caveat] {
    fn describe(&self) -> String {
        Vec::from_iter(self.iter().map(Caveat::describe)).join("; ")
    }
}

impl Describe for Seen {
    fn describe(&self) -> String {
        let show = |value| figure(Some(value), self.unit);
        let spread = self.radius.map(|radius| format!(" ± {}", show(radius)));
        let limit = self.reference.as_ref().map(|(name, value, limit)| {
            format!(", limit {} ({name} {})", show(*limit), show(*value))
        });
        show(self.value) + &spread.unwrap_or_default() + &limit.unwrap_or_default()
    }
}

impl Describe for Caveat {
    fn describe(&self) -> String {
        let show = |value: &f64, unit: &Unit| figure(Some(*value), *unit);
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        match self {
            Self::NoValidTrial => "no valid trial".to_owned(),
            Self::NoMetric(name) => format!("it has no {name}"),
            Self::TooFewSamples { metric, samples, needed } => {
                format!("{samples} samples are too few for {}, which needs {needed}", metric.name())
            }
            Self::LeftOut => "`--only` left out all its trials".to_owned(),
            Self::NoBaseline => "there is no baseline; give one with `--baseline DIR`".to_owned(),
            Self::NoReference(name) => format!("{name} has no such trials"),
            Self::OfReference(name, why) => format!("{name}: {}", why.describe()),
            Self::GapInReference(name, gap) => format!("in {name}, {}", gap.describe()),
            Self::BaselineRan(point) => format!("the baseline ran {point}"),
            Self::OneRepeat => "this rests on one repeat".to_owned(),
            Self::TooFewRepeats => "too few repeats to tell a change from noise".to_owned(),
            Self::InfiniteRepeats => "some repeats left too much undelivered".to_owned(),
            Self::NeverRecovered => "it never recovered".to_owned(),
            Self::Settled(ms) => format!("settled at a new level of {}", show(ms, &Unit::Millis)),
            Self::NeverCameBack => "service never came back".to_owned(),
            Self::ExcessMayBeOurs(most, unit) => format!(
                "lateness or clock error of up to {} could explain the excess",
                show(most, unit)
            ),
            Self::ExcessMayBeHidden(most, unit) => format!(
                "lateness or clock error of up to {} could hide an excess",
                show(most, unit)
            ),
            Self::WithinNoise => "the limit is within the noise".to_owned(),
            Self::SmallestChange { change, unit, share } => format!(
                "the smallest change that this could show is {} ({})",
                show(change, unit),
                show(share, &Unit::Share)
            ),
            Self::DecisionNeeds(repeats, time) => {
                let repeats = repeats.map_or(format!("over {MAX_ESTIMATED_REPEATS}"), |count| {
                    format!("about {count}")
                });
                format!("a decision would take {repeats} repeats, or {}", rough_time(*time))
            }
            Self::Undecidable => {
                "no number of repeats would decide a value so near the limit".to_owned()
            }
            Self::Missing { shortfall, are_late } => {
                shortfall.describe_with_counts().unwrap_or_default()
                    + if *are_late { ", which count as infinitely late" } else { "" }
            }
            Self::FailedConnections(count) => {
                format!("{count} connection{} failed", plural(*count as usize))
            }
            Self::UnfinishedSenders(hosts) => format!(
                "{hosts} had not finished sending the window's messages when the drain ended"
            ),
            Self::NothingReached(from, to) => format!("nothing from {from} reached {to}"),
            Self::NothingConfirmed(hosts) => format!("nothing from {hosts} was confirmed"),
            Self::MayBeLate => {
                "more are missing than the shapers dropped, so they may be late rather than lost"
                    .to_owned()
            }
            Self::DeliversLess(name) => {
                format!("it delivers less than {name}, which can make it look faster")
            }
            Self::SlowPairsLostMore => {
                "slow pairs lost more than others, and with their usual latency it would not pass"
                    .to_owned()
            }
            Self::InvalidRepeats { valid, planned } => {
                format!("only {valid} of {planned} repeats are valid")
            }
            Self::MissingRepeats(name, repeats) => {
                let stretches = repeats.chunk_by(|a, b| a + 1 == *b).map(|stretch| match stretch {
                    [first, .., last] => format!("{first} to {last}"),
                    _ => stretch[0].to_string(),
                });
                format!(
                    "{name} is missing repeat{} {}",
                    plural(repeats.len()),
                    Vec::from_iter(stretches).join(", ")
                )
            }
        }
    }
}
