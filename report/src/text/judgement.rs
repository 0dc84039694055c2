//! Judgements and their caveats as phrases.

use paddlebench_model::{Doubt, Unit};
use paddlebench_results::{Caveat, Judgement, MAX_ESTIMATED_REPEATS, Seen, SlowLink};
use paddlebench_scenario::{ROLE_SEPARATOR, units};

use super::network::describe_difference;
use super::shortfall::word;
use super::{Describe, figure, rough_time};

impl Describe for Judgement {
    fn describe(&self) -> String {
        let phrases =
            self.seen.iter().map(Seen::describe).chain(self.caveats.iter().map(Caveat::describe));
        self.edge.as_ref().map(|edge| format!("{edge}: ")).unwrap_or_default()
            + &Vec::from_iter(phrases).join("; ")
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
        let spread = self
            .bounds
            .map(|ends| super::range(ends.into_iter(), self.unit))
            .filter(|it| it.contains(" to "))
            .map(|it| format!(" ({it})"));
        let excess = self.excess.map(|(by, radius)| {
            format!(", {} in the repeats", super::change(by, Some(radius), self.unit))
        });
        let limit = self.reference.as_ref().map(|(name, value, limit)| {
            format!(", limit {} ({name} {})", show(*limit), show(*value))
        });
        show(self.value)
            + &spread.unwrap_or_default()
            + &limit.unwrap_or_default()
            + &excess.unwrap_or_default()
    }
}

fn describe_doubt(doubt: Doubt, host: &str) -> String {
    let why = match doubt {
        Doubt::Silent => {
            return format!(
                "{host} gave nothing (if it should not, give it a role of its own, or the `extract` a `default`)"
            );
        }
        Doubt::StoppedEarly => {
            return format!("{host} stopped early, or fell silent for a part of the window");
        }
        Doubt::CallFailed => {
            return format!("calls on {host} failed, or printed more than is read");
        }
        Doubt::Unmatched => {
            return format!("packets from {host} could not be told apart, or changed on their way");
        }
        Doubt::InFlight => {
            return format!("packets from {host} were still on their way at the end");
        }
        Doubt::TooManyPackets => return format!("{host} had too many packets to time each"),
        Doubt::SocketDrops => {
            return format!("{host} dropped datagrams at a full or closed socket");
        }
        Doubt::Overlap => "had requests that overlap",
        Doubt::Push => "got data that it had not asked for",
        Doubt::Framing => "exchanged HTTP whose start or end could not be seen",
        Doubt::Http2 => "used or offered HTTP/2",
        Doubt::TlsTickets => "got what may be only TLS session tickets",
    };
    format!("{host} {why}, so time it with `every`, or `extract` its own figures")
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
            Self::NoSuchEdge(name) => format!("{name} has no such edge"),
            Self::SharedHost(roles) => format!(
                "packets do not tell {roles} apart, so each may have had the worst; give them hosts of their own"
            ),
            Self::OtherUnit(units) => {
                let [has, wanted] = units
                    .each_ref()
                    .map(|it| if it.is_empty() { "no unit".to_owned() } else { format!("`{it}`") });
                format!("its samples have {has}, which does not convert to {wanted}")
            }
            Self::BaselineRan(point) => format!("the baseline ran {point}"),
            Self::NotComparable(difference) => {
                describe_difference("not comparable, since the baseline", difference)
            }
            Self::EventMissed { name, at, window } => {
                let [at, window] = [*at, *window].map(units::show_time);
                format!("\"{name}\" comes at {at}, and the window lasted only {window}")
            }
            Self::SlowLink(SlowLink { hosts: [from, to], configured_ms, path_ms }) => format!(
                "slower than configured: from {from} to {to} it is configured as {}, but the unshaped path already takes {}",
                show(configured_ms, &Unit::Millis),
                show(path_ms, &Unit::Millis)
            ),
            Self::SharedDependencies(folder, manifest) => format!(
                "{manifest} has changed, but both sides used your {folder}; install each side's with `--build`"
            ),
            Self::Unreached => {
                "the programs used nothing from the checkout, so the sides cannot differ; \
                run them from it, list them under `files`, or make their image with `--build`"
                    .to_owned()
            }
            Self::Unanswered { edge, host } => {
                let role =
                    |end: &'_ str| end.split(ROLE_SEPARATOR).next().unwrap_or(end).to_owned();
                let advice = if edge.from == edge.to {
                    "give it a role of its own".to_owned()
                } else {
                    format!("add `where: {{ from: {}, to: {} }}`", role(&edge.from), role(&edge.to))
                };
                format!("{host} left {edge} unanswered; if it only listens, {advice}")
            }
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
            Self::Failed { series, tally, are_late } => {
                let share = tally.failed_share();
                let what = if tally.errors == tally.failed {
                    "got an error status"
                } else {
                    word(*series)
                };
                let counts = format!(
                    "{} of {} {what} ({})",
                    tally.failed,
                    tally.known(),
                    show(&share, &Unit::Share)
                );
                let allowance = format!(
                    "; to allow that, add the budget `{} < {}%`",
                    series.counts().failed_share.name,
                    (150.0 * share).ceil().min(100.0)
                );
                counts
                    + if *are_late { ", which count as infinitely late" } else { "" }
                    + if *are_late && share < 1.0 { &allowance } else { "" }
            }
            Self::Unknown { count, doubt, host } => {
                format!("{count} unknown: {}", describe_doubt(*doubt, host))
            }
            Self::AtWorst(value, unit) => format!("{} at worst", show(value, unit)),
            Self::FailsMore(name, share) => {
                format!("clearly more failed than in {name} ({})", show(share, &Unit::Share))
            }
            Self::TooFewLosses { seen, needed, are_bursts } => format!(
                "a tail needs {needed} {} to rest on, and the repeats saw {seen}, so run longer",
                if *are_bursts { "bursts of loss" } else { "lost packets" }
            ),
            Self::TooFewDraws { dwell, needed } => format!(
                "a link's delay changes only every {}, so this tail needs repeats of {} in all",
                units::show_time(*dwell),
                units::show_time(*needed)
            ),
            Self::InvalidRepeats { valid, planned } => {
                format!("only {valid} of {planned} repeats are valid")
            }
            Self::SetAside { repeat, edge, metric, value: Some(value) } => format!(
                "an invalid attempt at repeat {repeat} did worse than lateness explains ({}{} was {})",
                edge.as_ref().map(|edge| format!("on {edge}, ")).unwrap_or_default(),
                metric.name(),
                show(value, &metric.unit)
            ),
            Self::SetAside { repeat, value: None, .. } => {
                format!(
                    "an invalid attempt at repeat {repeat} gave no figure for some or all operations, and may have done worse"
                )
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
