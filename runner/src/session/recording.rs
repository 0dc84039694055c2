//! Stores a lab's packets as a results folder with one trial, whose window is the lab's whole life.

use std::path::Path;
use std::time::{Duration, SystemTime};

use paddlebench_control::Request;
use paddlebench_netcode::{Layout, Time};
use paddlebench_results::internal::Window;
use paddlebench_results::{TrialAggregator, TrialContext, Writer};
use paddlebench_scenario::Selector;

use super::LabSession;
use crate::error::Error;
use crate::records::Records;

/// An invalid attempt 1 would promise a second.
const ONLY_ATTEMPT: u32 = 0;

pub(super) struct Recording {
    writer: Writer,
    pub(super) records: Records,
}

impl Recording {
    pub(super) fn folder(&self) -> &Path {
        self.writer.path()
    }
}

impl LabSession<'_> {
    /// Creates the results folder at `path`, and starts measuring.
    pub async fn start_recording(&mut self, path: &Path) -> Result<(), Error> {
        let scenario = self.scenario.of_lab(&self.network)?;
        let (only, layout) = (Selector::default(), Layout::mesh(scenario.hosts.ids().collect()));
        let info = self.testbed.describe_run(&scenario, &only);
        let context =
            TrialContext::new(ONLY_ATTEMPT, SystemTime::now(), &info.backend, &info.shaper, layout);
        let writer = Writer::create(path, info)?;
        let aggregator = TrialAggregator::new(path).map_err(Error::storing_in(path))?;
        let mut records = Records::new(context, aggregator);
        for (&host, &start) in &self.opened {
            records.windows.insert(host, Window { start, end: Time(i64::MAX) });
        }
        records.start_monitors(self.testbed, &scenario.trials(&only)[0], path).await?;
        records.announce_windows(&mut *self.testbed.hosts).await?;
        self.recording = Some(Recording { writer, records });
        Ok(())
    }

    /// Ends the programs, and stores the trial. `shaping_faults` make it invalid.
    pub async fn finish_recording(&mut self, shaping_faults: &[String]) -> Result<(), Error> {
        let Some(Recording { mut writer, mut records }) = self.recording.take() else {
            return Ok(());
        };
        let mut scenario = self.scenario.of_lab(&self.network)?;
        scenario.set_duration(self.elapsed().await?.max(Duration::from_millis(1)));
        let trial = scenario.trials(&Selector::default())[0];
        for window in records.windows.values_mut() {
            window.end = window.start + scenario.duration;
        }
        let hop =
            trial.longest_hop(&self.network.links(&scenario.hosts), self.testbed.longest_path());
        let hosts = &mut *self.testbed.hosts;
        records.announce_windows(hosts).await?;
        hosts.ask_each(&records.context.layout.hosts(), Request::EndPrograms).await?;
        records.finish_monitors(hosts, Some(hop)).await?;

        let Records { context, mut aggregator, .. } = records;
        for fault in shaping_faults {
            aggregator.invalidate(fault.trim_end_matches('.').to_owned());
        }
        let attempt =
            aggregator.finish(&trial, context).map_err(Error::storing_in(writer.path()))?;
        writer.record_scenario(&scenario)?;
        Ok(writer.append(&attempt)?)
    }
}
