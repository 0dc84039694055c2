//! The round trips that `ping`, `fping`, `mtr` or `irtt` measured.

mod irtt;
mod model;
mod mtr;
mod ping;
mod ping_line;

use std::time::Duration;

use paddlebench_model::Observation;
use serde::Deserialize;
use serde_json::Value;

pub use self::model::Figures;
use crate::{Diagnostic, InputError, Source};

const MAX_PINGS: usize = 10_000_000;

/// One run of a tool that measures round trips.
pub struct Measurement {
    /// What the file was read as, such as "the output of `ping`".
    pub format: &'static str,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
    /// The pings that the log lists, which may be none.
    pub(crate) round_trips: Observation,
    /// When each was sent, if the log says so.
    pub(crate) send_times: Option<Vec<Duration>>,
    /// The pings sent and received, if the log does not list them all.
    totals: Option<[u32; 2]>,
    statistics: Option<Statistics>,
    directions: Option<irtt::Directions>,
}

/// The minimum, mean, maximum and standard deviation of the round trips, from a summary.
#[derive(Clone, Copy)]
struct Statistics([Duration; 4]);

/// The keys of mtr's JSON and of irtt's.
#[derive(Deserialize)]
struct Json {
    #[serde(default)]
    report: Value,
    #[serde(default)]
    round_trips: Vec<irtt::RoundTrip>,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    stats: Value,
}

impl Measurement {
    /// Reads a log of any of these tools.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        Self::find(source)?.ok_or_else(|| {
            let help = "save the whole output of `ping -c 100 HOST`, for a host that answers. That of \
                        `fping -c`, `mtr --csv`, `mtr --json` or `irtt client -o FILE.json` will do too";
            InputError::of_file(&source.name, Diagnostic::new("it holds no reply with a time", help))
        })
    }

    /// `None` if the file holds no round trip.
    pub(crate) fn find(source: &Source) -> Result<Option<Self>, InputError> {
        if mtr::is_csv(source) {
            return mtr::read_csv(source).map(Some);
        }
        if !source.text.trim_start().starts_with('{') {
            return ping::read(source);
        }
        let json: Json = serde_json::from_str(&source.text).map_err(|error| {
            let cause = format!("this is not the JSON of one run of `mtr` or `irtt`: {error}");
            InputError::at_line(
                source,
                error.line(),
                Diagnostic::new(cause, "save one whole run in a file"),
            )
        })?;
        match json.report["hubs"].as_array() {
            Some(hops) => mtr::read_json(&json.report["mtr"], hops)
                .map(Some)
                .map_err(|it| InputError::of_file(&source.name, it)),
            None => Ok(irtt::read(&json.round_trips, &json.config, &json.stats)),
        }
    }

    /// Whether it tells the way to the server from the way back.
    pub fn has_directions(&self) -> bool {
        self.directions.is_some()
    }
}

impl Statistics {
    /// From milliseconds. A summary with no deviation gets that of an exponential tail.
    fn new([least, mean, most]: [f64; 3], deviation: Option<f64>) -> Option<Self> {
        let deviation = deviation.unwrap_or((mean - least).min((most - least) / 4.0));
        (least <= mean && mean <= most).then(|| Self([least, mean, most, deviation].map(millis)))
    }
}

/// At most two minutes, which is the limit of a scenario's round trips.
fn millis(number: f64) -> Duration {
    Duration::from_nanos((number.min(120e3) * 1e6).round() as u64)
}
