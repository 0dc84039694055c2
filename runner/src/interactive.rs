//! A trial in which a person plays, for `paddlebench play`.

use std::time::Duration;

use futures_util::FutureExt;
use paddlebench_control::{Reply, Request};
use paddlebench_model::Link;
use paddlebench_netcode::{Controls, Frame, HostId};
use paddlebench_scenario::Trial;

use crate::error::Error;
use crate::runner::Runner;
use crate::trial::TrialRun;

/// A running client-server trial in which a person plays on one host.
pub struct InteractiveTrial<'a> {
    run: TrialRun<'a>,
    person: HostId,
}

impl<'a> InteractiveTrial<'a> {
    /// Starts the trial, with `person` as the host to be steered.
    pub async fn start(
        runner: &'a mut Runner,
        trial: &'a Trial<'a>,
        person: HostId,
    ) -> Result<Self, Error> {
        let testbed = runner.testbed(trial.scenario, trial.network).await?;
        let scratch = std::env::temp_dir();
        let mut run =
            TrialRun::new(testbed, trial, 1, &scratch).map_err(Error::storing_in(&scratch))?;
        run.prepare().await?;
        run.start().await?;
        Ok(Self { run, person })
    }

    /// Passes on what the person presses.
    pub async fn steer(&mut self, controls: Controls) -> Result<(), Error> {
        self.run.testbed.hosts.ask_one(self.person, Request::Steer(controls)).await?;
        Ok(())
    }

    /// Gives every link this one-way delay.
    pub async fn set_delay(&mut self, delay: Duration) -> Result<(), Error> {
        let TrialRun { testbed, network, records, .. } = &mut self.run;
        for (from, to) in records.context.layout.directions() {
            network
                .set_path(testbed, from, to, Link { delay, ..network.spec.path(from, to) })
                .await?;
        }
        Ok(())
    }

    /// The newest frame. A slow terminal skips frames, since a backlog would feel like lag.
    pub async fn next_frame(&mut self) -> Result<Frame, Error> {
        let lab = &mut self.run.testbed.hosts;
        let mut newest = None;
        loop {
            let record = match (lab.next_record().now_or_never(), newest) {
                (Some(record), _) => record,
                (None, Some(frame)) => return Ok(frame),
                (None, None) => lab.next_record().await,
            };
            if let (_, Reply::Frame(frame)) = record? {
                newest = Some(frame);
            }
        }
    }
}
