use anyhow::Context;

use super::lab_socket;
use crate::commands::exit::Exit;
use crate::lab::server::Call;

/// Change a running `lab` now, and return once the change holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench event '{ partition: [[us], [eu, jp]] }'
  paddlebench event '{ heal: true }'
  paddlebench event '{ network: wan }'
  paddlebench event '{ access: { alice: 4g } }'
  paddlebench event '{ pause: eu, for: 2s }'")]
pub(crate) struct Event {
    /// The entry as in a network's `schedule`, with no `at`; or another `network`, or other `access` links
    entry: String,
}

impl Event {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let (mut answers, calls) = lab_socket::connect("event").await?;
        let _ = calls.send(Call::Event(self.entry));
        let answer = answers.receive().await.context("the lab has ended")?;
        Ok(answer.map_or_else(lab_socket::report, |_| Exit::Success))
    }
}
