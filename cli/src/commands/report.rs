use std::path::PathBuf;

use paddlebench_results::{Folder, overview};

use crate::exit::Exit;
use crate::terminal;

/// Print a stored run's table again
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paddlebench report results/lan-vs-wan-20261225-120000")]
pub(crate) struct Report {
    /// A results folder
    dir: PathBuf,
}

impl Report {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        publish(&Folder::open(&self.dir)?)?;
        Ok(Exit::Fine)
    }
}

/// Writes the files that derive from the folder's others, and prints the closing table.
pub(super) fn publish(folder: &Folder) -> anyhow::Result<()> {
    let written = folder.write_comparison();
    let cells = folder.cells();
    let notes = [overview::cautions(folder, &cells), overview::health(folder)].concat();
    terminal::print(&format!(
        "\n{}\n\n{}",
        terminal::table(&overview::table(&cells)),
        terminal::paragraphs(&notes)
    ))?;
    overview::warnings(folder).iter().for_each(|warning| terminal::warn(warning));
    Ok(written?)
}
