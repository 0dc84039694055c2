//! Why a trial is invalid. The texts are the cells of the column `invalid_reason`.

use std::time::Duration;

use paddlebench_control::Lateness;
use paddlebench_model::{Probability, Validity};
use paddlebench_scenario::units::{millis, show_probability};

use super::DelayCheck;

/// One reason why a trial's figures say more about the harness than about what it ran.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's text says what it is")]
pub enum InvalidReason {
    #[error("{0}")]
    EndedEarly(String),
    #[error("{0}")]
    ProgramFailed(String),
    #[error("on {host}, {cause}")]
    HostFailed { host: String, cause: String },
    #[error("{host} {}", describe_lateness(*lateness, limits))]
    Late { host: String, lateness: Lateness, limits: Validity },
    #[error("the machine could not keep up: stop other work, or use {}", lighter_load(*has_ticks))]
    Overloaded { has_ticks: bool },
    #[error(
        "the machine could not keep up with {hosts} hosts, so the trial was stopped: stop other work, or use {}",
        lighter_load(*has_ticks)
    )]
    TooLarge { hosts: usize, has_ticks: bool },
    #[error("{} and {} exchanged packets, and behind a NAT or a firewall their link must be probed first", .0[0], .0[1])]
    Unprobed([String; 2]),
    #[error("the cloud throttled {host}: {:.0}% of its CPU time was stolen; use a type of VM that is not burstable", 100.0 * share)]
    Stolen { host: String, share: f64 },
    #[error(
        "the cloud throttled {host}: {packets} packets were queued or dropped as `{counter}`; use a larger type of VM"
    )]
    OverAllowance { host: String, counter: String, packets: u64 },
    #[error("the shaper could not keep up, and dropped {0} packets or more")]
    ShaperOverflowed(u64),
    #[error(
        "the bots ran out of CPU: each of `{role}` used {cores:.2} cores and waited for {waiting:.2} more; use lighter bots, or more cores"
    )]
    BotsOutOfCpu { role: String, cores: f64, waiting: f64 },
    #[error(
        "the bots' machine ran out of CPU at times: `{role}` waited too long for a core in {:.1}% of the window (limit 1%); stop other work, or use fewer bots or more cores",
        100.0 * share
    )]
    HeldUp { role: String, share: f64, may_be_servers: bool },
    #[error(
        "the bots' machine ran out of CPU: they took {taken:.2} cores from `{role}`; use lighter bots, or more cores"
    )]
    ServerDisplaced { role: String, taken: f64 },
    #[error(
        "on {0}, the harness blocked the program: its reports came faster than they could be read"
    )]
    ReportsLost(String),
    #[error("the shaper was once {:.0} ms late", millis(*.0))]
    ShaperStalled(Duration),
    #[error("the link from {from} to {to} {fault}")]
    Path { from: String, to: String, fault: StageFault },
    #[error("the {way}link of {host} {fault}")]
    Access { host: String, way: &'static str, fault: StageFault },
    #[error("{what} took {least_ms:.2} ms, and the links take at least {floor_ms:.2} ms; {}", if *is_program { PROGRAMS_CAUSE } else { BUILT_IN_CAUSE })]
    TooFast { what: String, least_ms: f64, floor_ms: f64, is_program: bool },
    #[error("{to} delivered more inputs from {from} than the protocol reported as sent")]
    Overdelivered { from: String, to: String },
    #[error("no samples: the programs' packets were not all measured, and nothing else was")]
    PacketsMissed,
    #[error("{0} more like it")]
    More(usize),
}

impl InvalidReason {
    /// The share of its time that a bot may wait for a core, as a tick may be late by a quarter.
    pub const MOST_BOT_WAITING: f64 = 0.25;

    /// Whether the load is beyond the machine, so that another attempt would be of no use, or would only
    /// hide what the programs did in this one.
    pub(super) fn is_hopeless(&self) -> bool {
        matches!(
            self,
            Self::BotsOutOfCpu { .. }
                | Self::ServerDisplaced { .. }
                | Self::HeldUp { may_be_servers: true, .. }
                | Self::TooLarge { .. }
                | Self::ReportsLost(_)
        )
    }

    /// Whether some packets may not have been shaped as configured, other than by being late or too many.
    pub fn is_bypass(&self) -> bool {
        match self {
            Self::HostFailed { .. } | Self::EndedEarly(_) | Self::TooFast { .. } => true,
            Self::Path { fault, .. } | Self::Access { fault, .. } => {
                matches!(
                    fault,
                    StageFault::Bypassed | StageFault::Unfiltered | StageFault::OverMtu { .. }
                )
            }
            _ => false,
        }
    }
}

const PROGRAMS_CAUSE: &str = "its `send` lines are likely buffered or untimed: flush every line, \
    and give each `due_ns` or `time_ns`";
const BUILT_IN_CAUSE: &str = "a host's clock was likely stepped, or packets bypassed the shaper";

/// How a stage differed from its configuration.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's text says what it is")]
pub enum StageFault {
    #[error("{}, not {:.2} ± {:.2} ms", .0.measured_ms.map_or("passed no probe".into(), |ms| format!("added {ms:.2} ms")), .0.expected_ms, .0.tolerance_ms)]
    Delay(DelayCheck),
    #[error("was bypassed: its shaper saw none of the trial's packets")]
    Bypassed,
    #[error("overflowed its delay line by {0} packets")]
    Overflow(u64),
    #[error("lost {count} of {packets} packets, not {}", show_probability(*configured))]
    Loss { count: u64, packets: u64, configured: Probability },
    #[error("corrupted {count} of {packets} packets, not {}", show_probability(*configured))]
    Corruption { count: u64, packets: u64, configured: Probability },
    #[error("carried {bytes} bytes in one packet, over its MTU of {mtu}")]
    OverMtu { bytes: usize, mtu: u16 },
    #[error("carried packets past its NAT or firewall")]
    Unfiltered,
}

fn lighter_load(has_ticks: bool) -> &'static str {
    if has_ticks {
        "fewer hosts, a lower tick_rate or more machines"
    } else {
        "fewer hosts or more machines"
    }
}

fn describe_lateness(lateness: Lateness, limits: &Validity) -> String {
    let (action, p99) = match lateness {
        Lateness::Stall(ms) => {
            let limit = (millis(limits.late_max) * 100.0).round() / 100.0;
            return format!("stalled for {ms:.0} ms (limit {limit} ms)");
        }
        Lateness::Ticks(p99) => ("ticked", p99),
        Lateness::Releases(p99) => ("released packets", p99),
    };
    format!("{action} {p99:.2} ms late at p99 (limit {:.2} ms)", millis(limits.late_p99))
}
