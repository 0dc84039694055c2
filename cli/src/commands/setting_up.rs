//! Commands that write something for the user's editor or shell.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use paddlebench_scenario::{Fault, schema};

use crate::exit::Exit;
use crate::terminal;

/// Write a scenario to start from
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench init && paddlebench run paddlebench.yaml\n  paddlebench init mine.yaml"
)]
pub(crate) struct Init {
    /// An existing file is never overwritten
    #[arg(default_value = "paddlebench.yaml")]
    file: PathBuf,
}

impl Init {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        create(&self.file, include_str!("starter.yaml"))?;
        terminal::print(&format!(
            "Wrote {0}. Edit it, and then: paddlebench run {0}",
            self.file.display()
        ))?;
        Ok(Exit::Fine)
    }
}

/// Writes a new file whole, or not at all.
pub(super) fn create(path: &std::path::Path, text: &str) -> anyhow::Result<()> {
    let failed = || format!("cannot write {}", path.display());
    path.parent().map_or(Ok(()), std::fs::create_dir_all).with_context(failed)?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Fault::new(format!("{} already exists", path.display()), "choose another name")
                .into())
        }
        file => file
            .with_context(failed)?
            .write_all(text.as_bytes())
            .inspect_err(|_| drop(std::fs::remove_file(path)))
            .with_context(failed),
    }
}

/// Print a JSON Schema, which editors use for completion
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench schema >paddlebench.schema.json
  paddlebench schema inventory >inventory.schema.json")]
pub(crate) struct Schema {
    #[arg(default_value = "scenario", value_parser = ["scenario", "inventory"])]
    of: String,
}

impl Schema {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let schema = if self.of == "inventory" { schema::inventory() } else { schema::scenario() };
        terminal::print(&format!("{schema:#}"))?;
        Ok(Exit::Fine)
    }
}

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(paddlebench completions bash)
  paddlebench completions fish >~/.config/fish/completions/paddlebench.fish")]
pub(crate) struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        // The generators would offer the hidden commands too.
        let whole = crate::Arguments::command();
        let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut command =
            clap::Command::new("paddlebench").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "paddlebench", &mut script);
        terminal::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(Exit::Fine)
    }
}
