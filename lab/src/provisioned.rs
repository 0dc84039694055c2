//! What a back end hands over once it has made the hosts.

use futures_util::future::{BoxFuture, LocalBoxFuture};
use paddlebench_model::HostAddresses;
use tokio::io::{AsyncRead, AsyncWrite};

/// The hosts that a back end has made, in the order asked for.
pub(crate) struct ProvisionedHosts {
    pub(crate) agents: Vec<AgentProcess>,
    /// TCP ports by which the control channel crosses the hosts' own network.
    pub(crate) control_ports: Vec<u16>,
    /// The process ids of the agents whose programs are processes of this machine.
    pub(crate) local_agents: Vec<u32>,
    /// Removes whatever is left. It runs after the agents have been told to exit.
    pub(crate) teardown: LocalBoxFuture<'static, ()>,
}

/// An agent that has been started, and may not have sent its greeting yet.
pub(crate) struct AgentProcess<R = Box<dyn AsyncRead + Send + Unpin>> {
    pub(crate) address: HostAddresses,
    /// The Kubernetes node that it is on.
    pub(crate) node: Option<String>,
    pub(crate) stdout: R,
    pub(crate) stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Resolves to the agent's exit reason once it has ended. Dropping it abandons the agent.
    pub(crate) ending: BoxFuture<'static, String>,
}
