//! Edges: the operations of one kind from one role to another. Those of different edges are never
//! pooled.

mod samples;
mod summary;

use std::sync::OnceLock;

use paddlebench_model::{Doubt, Kind, Series};
use paddlebench_scenario::{EdgeSelector, Point, ROLE_SEPARATOR, RunMode};

pub(crate) use self::samples::{Ranked, Samples, lowest_where, statistic};
pub(crate) use self::summary::{Pooled, set_worst};
use crate::{Row, column};

use crate::trial::protocol_name;
use paddlebench_control::{TCP, UDP};

const CUSTOM: &str = "custom_";
const STAGE: &str = "stage_";
const TRAFFIC: &str = "traffic";
const RESOURCES: &str = "resources";

/// Which edge one is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeKey {
    /// What its operations are.
    pub kind: Kind,
    /// The role that starts them.
    pub from: String,
    /// The role that they go to. It is empty if they have no receiver.
    pub to: String,
    /// The server's port, for responses and packets.
    pub port: Option<u16>,
    /// IP's number for the protocol, for packets.
    pub protocol: Option<u8>,
    /// If it is only the part of an edge that the hosts with one access preset have, that preset.
    pub preset: Option<String>,
}

impl EdgeKey {
    pub(crate) fn of_role(kind: Kind, role: &str) -> Self {
        Self {
            kind,
            from: role.to_owned(),
            to: String::new(),
            port: None,
            protocol: None,
            preset: None,
        }
    }

    /// The edge that it is a part of, or else itself.
    pub(crate) fn whole(&self) -> Self {
        Self { preset: None, ..self.clone() }
    }

    /// Whether a budget with these conditions holds for it. By default, responses count only for the
    /// roles that make the load, since servers also call each other.
    pub fn is_covered(&self, selector: &EdgeSelector, point: &Point) -> bool {
        let mut loads = point.programs().iter().filter(|it| it.mode.is_timed()).peekable();
        if selector.is_empty()
            && self.preset.is_none()
            && self.kind == Kind::Time(Series::Response)
            && loads.peek().is_some()
        {
            return loads.any(|load| self.starts_at(load.role_name()));
        }
        selector.matches(
            &self.from,
            if matches!(self.kind, Kind::Traffic | Kind::Resources) {
                &self.from
            } else {
                &self.to
            },
            self.port,
            self.preset.as_deref(),
        )
    }

    pub(crate) fn starts_at(&self, role: &str) -> bool {
        self.from == role || self.from.split(ROLE_SEPARATOR).any(|it| it == role)
    }

    /// Whether it starts at a role whose calls or messages say more than its packets do.
    pub(crate) fn has_better_series(&self, point: &Point) -> bool {
        let mut own = point.programs().iter().filter(|it| self.starts_at(it.role_name()));
        own.any(|it| matches!(it.mode, RunMode::Reporting | RunMode::Calls { .. }))
    }

    pub(crate) fn write(&self, row: &mut Row) {
        let series = match &self.kind {
            Kind::Time(series) => <&str>::from(series).to_owned(),
            Kind::Custom(name) => format!("{CUSTOM}{name}"),
            Kind::Stage(name) => format!("{STAGE}{name}"),
            Kind::Traffic => TRAFFIC.to_owned(),
            Kind::Resources => RESOURCES.to_owned(),
        };
        row.set(column::SERIES, series);
        row.set_text(column::FROM, &self.from);
        row.set_text(column::TO, &self.to);
        row.set(column::PORT, self.port.map(u64::from));
        row.set(column::PROTOCOL, self.protocol.map(protocol_name));
        row.set(column::PRESET, self.preset.clone());
    }

    fn read(row: &Row) -> Option<Self> {
        let series = row.cell(column::SERIES);
        let kind = match series.strip_prefix(CUSTOM) {
            Some(name) => Kind::Custom(name.to_owned()),
            None if series.starts_with(STAGE) => Kind::Stage(series[STAGE.len()..].to_owned()),
            None if series == TRAFFIC => Kind::Traffic,
            None if series == RESOURCES => Kind::Resources,
            None => Kind::Time(series.parse().ok()?),
        };
        let [from, to] = [column::FROM, column::TO].map(|it| row.cell(it).to_owned());
        let protocol =
            [TCP, UDP].into_iter().find(|it| protocol_name(*it) == row.cell(column::PROTOCOL));
        Some(Self {
            kind,
            from,
            to,
            port: row.cell(column::PORT).parse().ok(),
            protocol,
            preset: row.get(column::PRESET),
        })
    }
}

/// Such as `load → web:8080`. Packets go both ways, so theirs is like `server → bots (udp/7777)`.
impl std::fmt::Display for EdgeKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let arrow = if self.to.is_empty() { "" } else { " → " };
        write!(f, "{}{arrow}{}", self.from, self.to)?;
        match (self.protocol, self.port) {
            (Some(protocol), Some(port)) => write!(f, " ({}/{port})", protocol_name(protocol)),
            (_, port) => port.map_or(Ok(()), |port| write!(f, ":{port}")),
        }?;
        self.preset.as_ref().map_or(Ok(()), |preset| write!(f, " on {preset}"))
    }
}

/// How many operations ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// With a time or a value.
    pub done: u64,
    /// Badly, or never.
    pub failed: u64,
    /// Those of the failed that got an error status.
    pub errors: u64,
    /// The harness cannot tell.
    pub unknown: u64,
}

impl Tally {
    /// The share of the known outcomes that are failures.
    pub fn failed_share(self) -> f64 {
        self.failed as f64 / self.known().max(1) as f64
    }

    /// How many have a known outcome.
    pub fn known(self) -> u64 {
        self.done.saturating_add(self.failed)
    }

    pub(crate) fn write(self, row: &mut Row) {
        let counts = [
            (column::DONE, self.done),
            (column::FAILED, self.failed),
            (column::ERRORS, self.errors),
            (column::UNKNOWN, self.unknown),
        ];
        counts.into_iter().for_each(|(column, count)| row.set(column, count));
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            done: a.done + b.done,
            failed: a.failed + b.failed,
            errors: a.errors + b.errors,
            unknown: a.unknown + b.unknown,
        })
    }
}

/// One edge in one trial.
#[derive(Debug)]
pub struct Edge {
    /// Which edge it is.
    pub key: EdgeKey,
    /// Its row of `edges.csv`.
    pub row: Row,
    /// How its operations ended.
    pub tally: Tally,
    /// They are unpacked when first needed.
    pub(crate) samples: OnceLock<Samples>,
}

impl Edge {
    /// `None` for a series that this version does not know.
    pub(crate) fn of(row: Row) -> Option<Self> {
        // No trial has more, and sums of these cannot overflow.
        let count = |column| row.get(column).unwrap_or(0).min(1 << 40);
        let [done, failed, errors, unknown] =
            [column::DONE, column::FAILED, column::ERRORS, column::UNKNOWN].map(count);
        Some(Self {
            key: EdgeKey::read(&row)?,
            row,
            tally: Tally { done, failed, errors: errors.min(failed), unknown },
            samples: OnceLock::new(),
        })
    }

    /// Why some operations are unknown, and a host that has some.
    pub(crate) fn doubt(&self) -> Option<(Doubt, String)> {
        Some((
            self.row.cell(column::UNKNOWN_REASON).parse().ok()?,
            self.row.cell(column::UNKNOWN_HOST).to_owned(),
        ))
    }
}
