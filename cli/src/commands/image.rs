use std::path::PathBuf;

use anyhow::Context;
use paddlebench_lab::{agent_image, find_agent};
use paddlebench_scenario::image_name;

use super::access_args::existing_file;
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::{HostOptions, agent_binary};

/// Write the agent's container image as an archive, and print its name
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench image --out agent.tar && kind load image-archive agent.tar
  paddlebench image --out agent.tar --tag registry.example.com/agent:1 && docker load --input agent.tar")]
pub(crate) struct Image {
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The image's name [default: one derived from its contents, which `--backend k8s` looks for]
    #[arg(long, visible_alias = "image", value_parser = image_name, value_name = "NAME")]
    tag: Option<String>,
    /// The architecture of the cluster's nodes, such as x86_64 or aarch64 [default: this machine's]
    #[arg(long, conflicts_with = "agent_binary", value_name = "NAME")]
    arch: Option<String>,
    /// The agent to pack [default: the one for that architecture beside this program]
    #[arg(long, value_parser = existing_file, value_name = "FILE")]
    agent_binary: Option<PathBuf>,
}

impl Image {
    pub(super) async fn execute(self) -> anyhow::Result<Exit> {
        let hosts = HostOptions { agent_binary: self.agent_binary, ..HostOptions::default() };
        let options = hosts.start_options(terminal::notify);
        let usual = hosts.agent_binary.or_else(agent_binary::small_agent);
        let arch = self.arch.as_deref().unwrap_or(std::env::consts::ARCH);
        let agent = find_agent(usual.as_deref(), arch, &options).await?;
        let (name, archive) = agent_image(Some(agent), self.tag)?;
        std::fs::write(&self.out, archive)
            .with_context(|| format!("cannot write {}", self.out.display()))?;
        terminal::print(&name)?;
        Ok(Exit::Success)
    }
}
