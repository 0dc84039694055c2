use std::time::Duration;

use paddlebench_netem::{Bitrate, Bottleneck, Link, Probability};
use serde_json::{Map, Value};

use crate::fields::Fields;
use crate::problem::Problems;
use crate::{Fault, limits, units};

pub(super) const KEYS: &[&str] =
    &["delay", "rtt", "jitter", "reorder", "loss", "bandwidth", "queue"];

/// What one entry says about a link. What it leaves out, an earlier entry decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    delay: Option<Duration>,
    jitter: Option<Duration>,
    reorder: Option<bool>,
    loss: Option<Probability>,
    bandwidth: Option<Bitrate>,
    queue: Option<u32>,
}

impl Settings {
    pub(super) fn read(fields: &Fields, problems: &mut Problems) -> Self {
        let time = |limit| move |text: &str| units::at_most(units::time(text)?, limit);
        let delay = fields.value("delay", problems, time(limits::DELAY));
        let rtt = fields.value("rtt", problems, time(2 * limits::DELAY));
        if let (Some(_), Some(node)) = (fields.get("delay"), fields.get("rtt")) {
            let mend = "keep one: `delay` is one way, `rtt` is there and back";
            problems.add(node.refuse("`delay` and `rtt` are both given", mend));
        }
        Self {
            delay: delay.or(rtt.map(|rtt| rtt / 2)),
            jitter: fields.value("jitter", problems, time(limits::JITTER)),
            reorder: fields.value("reorder", problems, units::switch),
            loss: fields.value("loss", problems, units::probability),
            bandwidth: fields.value("bandwidth", problems, units::bitrate),
            queue: fields.value("queue", problems, |text| {
                units::count(text.trim_end_matches("packets").trim(), 1..=50_000).map(|n| n as u32)
            }),
        }
    }

    pub(super) fn write(&self) -> Map<String, Value> {
        let entries: [(&str, Option<Value>); _] = [
            ("delay", self.delay.map(units::show_time).map(Value::from)),
            ("jitter", self.jitter.map(units::show_time).map(Value::from)),
            ("reorder", self.reorder.map(Value::from)),
            ("loss", self.loss.map(units::show_probability).map(Value::from)),
            ("bandwidth", self.bandwidth.map(units::show_bitrate).map(Value::from)),
            ("queue", self.queue.map(Value::from)),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    pub(super) fn over(&self, earlier: &Self) -> Self {
        Self {
            delay: self.delay.or(earlier.delay),
            jitter: self.jitter.or(earlier.jitter),
            reorder: self.reorder.or(earlier.reorder),
            loss: self.loss.or(earlier.loss),
            bandwidth: self.bandwidth.or(earlier.bandwidth),
            queue: self.queue.or(earlier.queue),
        }
    }

    pub(super) fn link(&self) -> Link {
        let queue = self.queue.unwrap_or(Bottleneck::DEFAULT_QUEUE);
        Link {
            delay: self.delay.unwrap_or_default(),
            jitter: self.jitter.unwrap_or_default(),
            reorder: self.reorder.unwrap_or_default(),
            loss: self.loss.unwrap_or_default(),
            bottleneck: self.bandwidth.map(|bandwidth| Bottleneck { bandwidth, queue }),
        }
    }

    /// Checks the settings that a link ends up with.
    pub(super) fn check(&self) -> Result<(), Fault> {
        let Link { delay, jitter, .. } = self.link();
        if jitter > delay {
            let (jitter, delay) = (units::show_time(jitter), units::show_time(delay));
            return Err(Fault::new(
                format!("a jitter of {jitter} is above the delay of {delay}"),
                "lower `jitter` or raise `delay`: no packet can arrive before it was sent",
            ));
        }
        if self.queue.is_some() && self.bandwidth.is_none() {
            return Err(Fault::new(
                "`queue` has no `bandwidth` to wait for",
                "add one, or remove `queue`",
            ));
        }
        Ok(())
    }
}
