use anyhow::{Context, anyhow};

use super::exec_server::{self, Answer, Call};
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Inside `lab`, apply a schedule entry now, and return once it holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench event '{ partition: [[us], [eu, jp]] }'
  paddlebench event '{ heal: true }'
  paddlebench event '{ pause: eu, for: 2s }'")]
pub(crate) struct Event {
    /// The entry as in a network's `schedule`, with no `at`
    entry: String,
}

impl Event {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let (mut answers, calls) = exec_server::connect("event").await?;
        let _ = calls.send(Call::Event(self.entry));
        match answers.receive().await.context("the lab has ended")? {
            Answer::Refused(why) => {
                terminal::error(&anyhow!(why));
                Ok(Exit::BadInput)
            }
            Answer::Failed(why) => Err(anyhow!(why)),
            _ => Ok(Exit::Success),
        }
    }
}
