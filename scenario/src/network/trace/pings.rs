//! A log of pings as a trace. Each ping's round trip, or its loss, holds until the next ping.

use super::{Reading, Settings, Trace};
use crate::measurement::Measurement;
use crate::{Diagnostic, InputError, Source};

/// `None` if the file holds no ping.
pub(super) fn read(file: &Source) -> Result<Option<Reading>, InputError> {
    let Some(log) = Measurement::find(file)? else { return Ok(None) };
    let times = log.send_times.as_ref().ok_or_else(|| {
        let help = "record it with `ping -D`, or fit a steady link to it with `paddlebench capture --ping`";
        InputError::of_file(&file.name, Diagnostic::new("these pings have no timestamps", help))
    })?;

    let mut trace = Trace {
        rows: times.iter().map(|time| (*time, Settings::default())).collect(),
        ..Trace::default()
    };
    for (number, round_trip) in log.round_trips.first_arrivals() {
        if let Some((_, settings)) = trace.rows.get_mut(number as usize) {
            settings.delay = Some(round_trip / 2);
        }
    }
    let is_lost = Vec::from_iter(trace.rows.iter().map(|(_, settings)| settings.delay.is_none()));
    trace.fill_in(&is_lost);
    Ok(Some(Reading {
        trace,
        format: format!("{}, with half of each round trip as the delay", log.format),
    }))
}
