use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use futures_util::future::{BoxFuture, LocalBoxFuture};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Error;

/// Every back end that `--backend` can name.
pub static BACKENDS: &[&Backend] = &[&crate::netns::BACKEND];

pub struct Backend {
    pub name: &'static str,
    /// Its hosts are joined by a network that is not ours, with delays and firewalls of its own.
    pub has_real_paths: bool,
    pub(crate) start: for<'a> fn(&'a Order) -> LocalBoxFuture<'a, Result<Site, Error>>,
}

impl Backend {
    pub fn named(name: &str) -> Option<&'static Self> {
        BACKENDS.iter().copied().find(|backend| backend.name == name)
    }
}

/// What a lab is to be made of.
#[derive(Clone, Debug)]
pub struct Order {
    pub hosts: Vec<String>,
    /// Agents get the privileges for shaping only if this is set.
    pub shaped: bool,
    pub ports: RangeInclusive<u16>,
    /// By default, this program is the agent too.
    pub agent_binary: Option<PathBuf>,
}

impl Order {
    pub(crate) fn agent_binary(&self) -> Result<PathBuf, Error> {
        self.agent_binary.clone().map_or_else(own_binary, Ok)
    }
}

pub(crate) fn own_binary() -> Result<PathBuf, Error> {
    std::env::current_exe().map_err(Error::cannot("find this program's own file"))
}

/// The hosts that a back end has made, in the order asked for.
pub(crate) struct Site {
    pub(crate) agents: Vec<Attached>,
    /// Runs after the agents have been told to go, and removes whatever is left.
    pub(crate) teardown: LocalBoxFuture<'static, ()>,
}

/// An agent that has been started, and may not have greeted yet.
pub(crate) struct Attached {
    /// Where the other hosts reach it.
    pub(crate) address: Ipv4Addr,
    pub(crate) stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub(crate) stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Resolves once the agent has ended, to how it did. Dropping it abandons the agent.
    pub(crate) ending: BoxFuture<'static, String>,
}
