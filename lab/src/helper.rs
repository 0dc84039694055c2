use std::error::Error;
use std::ffi::OsString;

use crate::janitor::Janitor;
use crate::{Backend, netns};

/// Jobs that need a process of their own. The controller's binary must offer them under the
/// hidden command [`Helper::COMMAND`].
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Helper {
    Switch,
    Host { switch: u32, index: u16, hosts: u16, program: OsString, arguments: Vec<OsString> },
    Janitor { backend: String, run: String },
}

impl Helper {
    pub const COMMAND: &str = "helper";

    /// Call it before any thread is started.
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        match self {
            Self::Switch => netns::wiring::be_switch(),
            Self::Host { switch, index, hosts, program, arguments } => {
                netns::wiring::become_host(switch, index, hosts)?;
                let mut agent = std::process::Command::new(&program);
                let error = std::os::unix::process::CommandExt::exec(agent.args(arguments));
                Err(format!("cannot run {}: {error}", program.display()).into())
            }
            Self::Janitor { backend, run } => {
                let backend = Backend::named(&backend).ok_or("unknown back end")?;
                block_on(async { Ok(Janitor::work(backend, &run).await?) })
            }
        }
    }
}

pub(crate) fn block_on(
    work: impl Future<Output = Result<(), Box<dyn Error>>>,
) -> Result<(), Box<dyn Error>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
