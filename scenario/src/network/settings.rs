use std::time::Duration;

use paddlebench_model::{Aqm, Bitrate, Bottleneck, Burst, Jitter, Link, Mtu, Probability};
use serde_json::{Map, Value, json};

use super::percentiles;
use crate::fields::Fields;
use crate::problem::{Problem, Problems};
use crate::yaml::{Content, Node};
use crate::{Diagnostic, limits, units};

pub(crate) const KEYS: &[&str] = &[
    "delay",
    "rtt",
    "jitter",
    "distribution",
    "dwell",
    "reorder",
    "loss",
    "duplicate",
    "bandwidth",
    "queue",
    "mtu",
    "blackhole",
    "corrupt",
    "aqm",
    "ecn",
];
/// Those that a schedule or a trace cannot change.
const FIXED_KEYS: &[&str] = &["mtu", "blackhole", "corrupt", "aqm", "ecn"];
pub(crate) const AQMS: &[&str] = &["none", "codel"];
pub(crate) const LOSS_KEYS: &[&str] = &["rate", "burst"];

/// The link settings that one entry gives. Those that it leaves out come from earlier entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Settings {
    pub(super) delay: Option<Duration>,
    jitter: Option<Duration>,
    distribution: Option<Jitter>,
    dwell: Option<Duration>,
    reorder: Option<bool>,
    pub(super) loss: Option<(Probability, Option<Burst>)>,
    duplicate: Option<Probability>,
    pub(super) bandwidth: Option<Bitrate>,
    /// Whether that bandwidth is the mean of a trace's slots.
    pub(super) follows_slots: bool,
    queue: Option<Queue>,
    mtu: Option<u16>,
    blackhole: Option<bool>,
    corrupt: Option<Probability>,
    has_codel: Option<bool>,
    ecn: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    Packets(u32),
    /// As many full packets as take this long to send.
    Time(Duration),
}

impl Queue {
    const MOST: u32 = 50_000;
    const FULL_PACKET_BITS: f64 = 1500.0 * 8.0;

    fn read(text: &str) -> Result<Self, Diagnostic> {
        let count = text.trim_end_matches("packets").trim();
        if count.ends_with(char::is_alphabetic) {
            return units::positive_time(text).map(Self::Time);
        }
        units::count(count, 1..=Self::MOST.into()).map(|packets| Self::Packets(packets as u32))
    }

    fn write(self) -> Value {
        match self {
            Self::Packets(packets) => packets.into(),
            Self::Time(time) => units::show_time(time).into(),
        }
    }

    fn packets(self, bandwidth: Bitrate) -> u32 {
        match self {
            Self::Packets(packets) => packets,
            Self::Time(time) => {
                let bits = time.as_secs_f64() * bandwidth.bits_per_second() as f64;
                ((bits / Self::FULL_PACKET_BITS).round() as u32).clamp(2, Self::MOST)
            }
        }
    }
}

impl Settings {
    pub(super) fn read(fields: &Fields, problems: &mut Problems) -> Self {
        let time = |limit| move |text: &str| units::at_most(units::time(text)?, limit);
        let delay = fields.value("delay", problems, time(limits::DELAY));
        let rtt = fields.value("rtt", problems, time(2 * limits::DELAY));
        if let (Some(_), Some(node)) = (fields.get("delay"), fields.get("rtt")) {
            let help = "keep one: `delay` is one way, `rtt` is there and back";
            problems.add(node.error("`delay` and `rtt` are both given", help));
        }
        let distribution =
            fields.get("distribution").and_then(|node| problems.record(read_distribution(node)));
        let measured = implied_link(distribution);
        let jitter = fields.value("jitter", problems, time(Jitter::Normal.max_jitter()));
        let reorder = fields.value("reorder", problems, reorder);
        Self {
            delay: delay.or(rtt.map(|rtt| rtt / 2)).or(measured.map(|link| link.delay)),
            jitter: jitter.or(measured.map(|link| link.jitter)),
            distribution,
            dwell: fields
                .value("dwell", problems, dwell)
                .or(implied_dwell(reorder))
                .or(measured.map(|link| link.dwell)),
            reorder,
            loss: fields.get("loss").and_then(|node| read_loss(node, problems)),
            duplicate: fields.value("duplicate", problems, units::probability),
            bandwidth: fields.value("bandwidth", problems, units::bitrate),
            follows_slots: false,
            queue: fields.value("queue", problems, Queue::read),
            mtu: fields.value("mtu", problems, mtu),
            blackhole: fields.value("blackhole", problems, units::switch),
            corrupt: fields.value("corrupt", problems, units::probability),
            has_codel: fields.value("aqm", problems, |text| {
                Ok(units::keyword("queue discipline", text, AQMS)? == "codel")
            }),
            ecn: fields.value("ecn", problems, units::switch),
        }
    }

    /// Like [`Self::read`], for a schedule's event or a trace's row.
    pub(super) fn read_change(fields: &Fields, problems: &mut Problems) -> Self {
        let settings = Self::read(fields, problems);
        if let Some(node) =
            fields.get("distribution").filter(|_| implied_link(settings.distribution).is_some())
        {
            let help = "give them to the link, and change its `delay` or its `jitter` here";
            problems.add(node.error("percentiles cannot change over time", help));
        }
        for (key, node) in FIXED_KEYS.iter().filter_map(|key| Some((key, fields.get(key)?))) {
            problems.add(
                node.error(
                    format!("`{key}` cannot change over time"),
                    "give it to the link itself",
                ),
            );
        }
        settings
    }

    /// The fewest settings that describe this link.
    pub(crate) fn of(link: &Link) -> Self {
        let Link {
            delay,
            jitter,
            distribution,
            dwell,
            reorder,
            loss,
            burst,
            duplicate,
            bottleneck,
            follows_slots,
            aqm,
            mtu,
            corrupt,
        } = *link;
        let (if_on, if_any) = (
            |is_on: bool| is_on.then_some(true),
            |share: Probability| Some(share).filter(|it| !it.is_zero()),
        );
        Self {
            delay: Some(delay),
            jitter: Some(jitter).filter(|it| !it.is_zero()),
            distribution: Some(distribution)
                .filter(|it| !jitter.is_zero() && *it != Jitter::Normal),
            dwell: (link.dwells() || distribution.percentiles().is_some()).then_some(dwell),
            reorder: if_on(reorder),
            loss: if_any(loss).map(|loss| (loss, burst)),
            duplicate: if_any(duplicate),
            bandwidth: bottleneck.map(|it| it.bandwidth),
            follows_slots,
            queue: bottleneck.map(|it| Queue::Packets(it.queue)),
            mtu: mtu.map(|it| it.bytes),
            blackhole: if_on(mtu.is_some_and(|it| it.is_blackhole)),
            corrupt: if_any(corrupt),
            has_codel: if_on(aqm != Aqm::None),
            ecn: if_on(aqm == Aqm::CodelWithEcn),
        }
    }

    pub(crate) fn write(&self) -> Map<String, Value> {
        let Self {
            delay,
            jitter,
            distribution,
            dwell,
            reorder,
            loss,
            duplicate,
            bandwidth,
            follows_slots,
            queue,
            mtu,
            blackhole,
            corrupt,
            has_codel,
            ecn,
        } = *self;
        let write_loss = |(rate, burst): (Probability, Option<Burst>)| match burst {
            None => json!(units::show_probability(rate)),
            Some(burst) => {
                json!({ "rate": units::show_probability(rate), "burst": burst.packets() })
            }
        };
        let write_distribution =
            |it: Jitter| it.percentiles().as_ref().map_or(it.name().into(), percentiles::write);
        let implied = implied_link(distribution);
        let delay = delay.filter(|it| Some(*it) != implied.map(|link| link.delay));
        let jitter = jitter.filter(|it| Some(*it) != implied.map(|link| link.jitter));
        let dwell = dwell.filter(|it| Some(*it) != implied_dwell(reorder));
        let entries: [(&str, Option<Value>); _] = [
            ("delay", delay.map(units::show_time).map(Value::from)),
            ("jitter", jitter.map(units::show_time).map(Value::from)),
            ("distribution", distribution.map(write_distribution)),
            ("dwell", dwell.map(units::show_time).map(Value::from)),
            ("reorder", reorder.map(Value::from)),
            ("loss", loss.map(write_loss)),
            ("duplicate", duplicate.map(units::show_probability).map(Value::from)),
            ("bandwidth", bandwidth.map(units::show_bitrate).map(Value::from)),
            ("slots", follows_slots.then_some(true.into())),
            ("queue", queue.map(Queue::write)),
            ("mtu", mtu.map(Value::from)),
            ("blackhole", blackhole.map(Value::from)),
            ("corrupt", corrupt.map(units::show_probability).map(Value::from)),
            ("aqm", has_codel.map(|it| AQMS[usize::from(it)].into())),
            ("ecn", ecn.map(Value::from)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    pub(super) fn over(&self, earlier: &Self) -> Self {
        Self {
            delay: self.delay.or(earlier.delay),
            jitter: self.jitter.or(earlier.jitter),
            distribution: self.distribution.or(earlier.distribution),
            dwell: self.dwell.or(earlier.dwell),
            reorder: self.reorder.or(earlier.reorder),
            loss: self.loss.or(earlier.loss),
            duplicate: self.duplicate.or(earlier.duplicate),
            bandwidth: self.bandwidth.or(earlier.bandwidth),
            follows_slots: if self.bandwidth.is_some() {
                self.follows_slots
            } else {
                earlier.follows_slots
            },
            queue: self.queue.or(earlier.queue),
            mtu: self.mtu.or(earlier.mtu),
            blackhole: self.blackhole.or(earlier.blackhole),
            corrupt: self.corrupt.or(earlier.corrupt),
            has_codel: self.has_codel.or(earlier.has_codel),
            ecn: self.ecn.or(earlier.ecn),
        }
    }

    pub(super) fn link(&self) -> Link {
        // Mahimahi's queue has no limit.
        let usual = if self.follows_slots { Queue::MOST } else { Bottleneck::DEFAULT_QUEUE };
        let queue = self.queue.unwrap_or(Queue::Packets(usual));
        let (loss, burst) = self.loss.unwrap_or_default();
        let link = Link {
            delay: self.delay.unwrap_or_default(),
            jitter: self.jitter.unwrap_or_default(),
            distribution: self.distribution.unwrap_or_default(),
            dwell: self.dwell.unwrap_or_default(),
            reorder: self.reorder.unwrap_or_default(),
            follows_slots: self.follows_slots,
            loss,
            burst,
            duplicate: self.duplicate.unwrap_or_default(),
            bottleneck: self
                .bandwidth
                .map(|bandwidth| Bottleneck { bandwidth, queue: queue.packets(bandwidth) }),
            aqm: match (self.has_codel, self.ecn) {
                (Some(true), Some(true)) => Aqm::CodelWithEcn,
                (Some(true), _) => Aqm::Codel,
                _ => Aqm::None,
            },
            mtu: self.mtu.map(|bytes| Mtu { bytes, is_blackhole: self.blackhole == Some(true) }),
            corrupt: self.corrupt.unwrap_or_default(),
        };
        if loss == Probability::CERTAIN { link.cut() } else { link }
    }

    /// A setting that has no effect is probably a mistake. If the link `changes`, it may get its
    /// bandwidth later.
    pub(super) fn check_unused_keys(&self, changes: bool) -> Result<(), Diagnostic> {
        let (has_bandwidth, has_codel) =
            (self.bandwidth.is_some() || changes, self.has_codel == Some(true));
        for (key, is_given, needed, is_met) in [
            ("queue", self.queue.is_some(), "bandwidth", has_bandwidth),
            (
                "dwell",
                self.dwell > Some(Duration::ZERO),
                "jitter",
                self.jitter.is_some() || changes,
            ),
            ("blackhole", self.blackhole == Some(true), "mtu", self.mtu.is_some()),
            ("aqm", has_codel, "bandwidth", has_bandwidth),
            ("ecn", self.ecn == Some(true), "aqm: codel", has_codel),
        ] {
            if is_given && !is_met {
                let cause = format!("`{key}` has no effect without `{needed}`");
                return Err(Diagnostic::new(cause, format!("add one, or remove `{key}`")));
            }
        }
        Ok(())
    }
}

/// Percentiles are delays, so they also stand for a `delay` and a `jitter` that are left out.
fn implied_link(distribution: Option<Jitter>) -> Option<Link> {
    Some(distribution?.percentiles()?.link())
}

/// Packets overtake each other only if each draws its own delay.
fn implied_dwell(reorder: Option<bool>) -> Option<Duration> {
    (reorder == Some(true)).then_some(Duration::ZERO)
}

/// Checks that a link's final settings go together.
pub fn check_link(link: &Link) -> Result<(), Diagnostic> {
    if let Some(table) = link.distribution.percentiles() {
        if link.jitter_table().0 > Jitter::Normal.max_jitter() {
            return Err(Diagnostic::new(
                "this jitter stretches the percentiles past 8s",
                "lower `jitter`",
            ));
        }
        if link.shortest_delay().is_zero() && link.delay != table.link().delay {
            let cause = format!(
                "the percentiles reach below zero at a delay of {}",
                units::show_time(link.delay)
            );
            return Err(Diagnostic::new(cause, "lower `jitter` or raise `delay`"));
        }
        return Ok(());
    }
    let [jitter, delay, most] = [link.jitter, link.delay, link.distribution.max_jitter()];
    if jitter > delay {
        let (jitter, delay) = (units::show_time(jitter), units::show_time(delay));
        return Err(Diagnostic::new(
            format!("a jitter of {jitter} is above the delay of {delay}"),
            "lower `jitter` or raise `delay`: no packet can arrive before it was sent",
        ));
    }
    if jitter > most {
        let cause = format!(
            "{} jitter is over its limit of {}",
            link.distribution.name(),
            units::show_time(most)
        );
        return Err(Diagnostic::new(cause, "lower `jitter`"));
    }
    Ok(())
}

fn read_distribution(node: &Node) -> Result<Jitter, Problem> {
    if matches!(node.content, Content::Map(_)) {
        return percentiles::read(node).map(Jitter::Percentiles);
    }
    let name =
        node.value(|text| units::keyword("distribution", text, &Jitter::NAMED.map(Jitter::name)))?;
    Ok(name.parse().unwrap_or_default())
}

fn dwell(text: &str) -> Result<Duration, Diagnostic> {
    // netem has to be set anew for each draw.
    match units::at_most(units::time(text)?, limits::DELAY)? {
        time if time.is_zero() || time >= Duration::from_millis(10) => Ok(time),
        _ => Err(Diagnostic::new(
            format!("a dwell of {text} is too short"),
            "write 10ms or more, or 0 to draw for each packet",
        )),
    }
}

fn mtu(text: &str) -> Result<u16, Diagnostic> {
    match units::bytes(text)? {
        bytes @ 576..=1500 => Ok(bytes as u16),
        _ => Err(Diagnostic::new(format!("an MTU of {text} is out of range"), "write 576 to 1500")),
    }
}

fn reorder(text: &str) -> Result<bool, Diagnostic> {
    let help =
        "write `true`, which lets `jitter` reorder packets: the more jitter, the more it does";
    units::switch(text).map_err(|diagnostic| Diagnostic::new(diagnostic.cause, help))
}

fn read_loss(node: &Node, problems: &mut Problems) -> Option<(Probability, Option<Burst>)> {
    if !matches!(node.content, Content::Map(_)) {
        return Some((problems.record(node.value(units::probability))?, None));
    }
    let fields = Fields::read(node, LOSS_KEYS, problems)?;
    let rate = problems
        .record(fields.require("rate", "5%").and_then(|rate| rate.value(units::probability)))?;
    let burst = fields.value("burst", problems, |text| {
        let (packets, unit) = units::quantity(text, "a number of packets")?;
        // Between two bursts at least one packet arrives.
        let least = (rate.fraction() / (1.0 - rate.fraction())).max(1.0);
        let fits = |burst: &Burst| burst.packets() >= least - 1e-9 || rate == Probability::CERTAIN;
        Burst::new(packets)
            .filter(|burst| ["", "packets"].contains(&&unit[..]) && fits(burst))
            .ok_or_else(|| {
                let least = units::decimal((least * 1e3 - 1e-6).ceil() / 1e3, 3);
                Diagnostic::new(
                    format!("`{text}` cannot be the mean number of packets lost in a row"),
                    format!("at this rate, write a number from {least} to {}", Burst::LONGEST),
                )
            })
    });
    Some((rate, burst))
}
