//! Stores a lab's packets as a results folder with one trial, whose window is the lab's whole life.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use paddlebench_control::Request;
use paddlebench_model::{StageCounters, StageId, TrialCounters};
use paddlebench_netcode::{Layout, Time};
use paddlebench_results::{
    InvalidReason, LinkRecord, TrialAggregator, TrialContext, Window, Writer,
};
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
    pub(super) async fn start_recording(
        &mut self,
        path: &Path,
        links: Vec<LinkRecord>,
    ) -> Result<(), Error> {
        let scenario = self.scenario.of_lab(&self.network)?;
        let (only, layout) = (Selector::default(), Layout::mesh(scenario.hosts.ids().collect()));
        let info = self.testbed.describe_run(&scenario, &only);
        let spec = self.shaped.spec.clone();
        let context = TrialContext {
            links,
            ..TrialContext::new(
                ONLY_ATTEMPT,
                SystemTime::now(),
                &info.backend,
                &info.shaper,
                layout,
                spec,
            )
        };
        let writer = Writer::create(path, info)?;
        let aggregator =
            TrialAggregator::new(path, paddlebench_results::Roles::of_lab(&scenario.hosts))
                .map_err(Error::storing_in(path))?;
        let mut records = Records::new(context, aggregator);
        for (&host, &start) in &self.opened {
            records.windows.insert(host, Window { start, end: Time(i64::MAX) });
            records.aggregator.name_group(host, super::GROUP, scenario.hosts.name(host));
        }
        if let Some((&reference, &start)) = self.opened.first_key_value() {
            records.open_window(self.testbed, reference, start, true).await?;
        }
        records.start_monitors(self.testbed, &scenario.trials(&only)[0], path).await?;
        records.announce_windows(&mut *self.testbed.hosts).await?;
        self.recording = Some(Recording { writer, records });
        Ok(())
    }

    /// Ends the programs, and stores the trial. Returns why it is invalid.
    pub(super) async fn store(
        &mut self,
        Recording { mut writer, mut records }: Recording,
        counters: BTreeMap<StageId, StageCounters>,
        faults: Vec<InvalidReason>,
    ) -> Result<Vec<InvalidReason>, Error> {
        let mut scenario = self.scenario.of_lab(&self.network)?;
        scenario.set_duration(self.elapsed().await?.max(Duration::from_millis(1)));
        let trial = scenario.trials(&Selector::default())[0];
        for window in records.windows.values_mut() {
            window.end = window.start + scenario.duration;
        }
        let hop = trial.longest_hop(&self.shaped.spec, self.testbed.longest_path());
        let hosts = &mut *self.testbed.hosts;
        records.announce_windows(hosts).await?;
        hosts.ask_each(&records.context.layout.hosts(), Request::EndPrograms).await?;
        records.finish_monitors(hosts, Some(hop)).await?;

        let Records { mut context, mut aggregator, .. } = records;
        context.network = self.shaped.spec.clone();
        context.counters = counters
            .into_iter()
            .map(|(id, whole)| (id, TrialCounters { window: whole, whole }))
            .collect();
        faults.into_iter().for_each(|fault| aggregator.invalidate(fault));
        let attempt =
            aggregator.finish(&trial, context).map_err(Error::storing_in(writer.path()))?;
        writer.record_scenario(&scenario)?;
        writer.append(std::slice::from_ref(&attempt))?;
        Ok(attempt.reasons)
    }
}
