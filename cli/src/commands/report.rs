use std::path::PathBuf;

use paddlebench_report::{SweepText, Verdict, overview};
use paddlebench_results::Folder;

use super::export_args::ExportArgs;
use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Print a stored run's table again, and write its report.html
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paddlebench report results/lan-vs-wan-20261225-120000")]
pub(crate) struct Report {
    /// A results folder
    dir: PathBuf,
    #[command(flatten)]
    export: ExportArgs,
}

impl Report {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let folder = Folder::open(&self.dir)?;
        let verdict = Verdict::stored_in(&folder)?;
        print_overview(&folder, &verdict)?;
        terminal::print(&terminal::verdict(&verdict))?;
        self.export.write(&folder)?;
        let report = paddlebench_report::publish(&folder, &verdict)?;
        terminal::print(&format!("\nReport: {}", report.display()))?;
        Ok(Exit::Success)
    }
}

pub(super) fn print_overview(folder: &Folder, verdict: &Verdict) -> anyhow::Result<()> {
    let cells = folder.cells();
    let notes = [overview::cautions(folder, &cells), overview::health(folder)].concat();
    let warnings = overview::warnings(folder, &cells);
    let SweepText { grids, is_in_grid, sentences } = SweepText::of(folder, &cells, verdict);
    for (title, table) in &grids {
        terminal::print(&format!("\n{title}\n{}", terminal::table(table)))?;
    }
    let stretches = paddlebench_report::slow_stretches(&cells, verdict);
    let others = cells.into_iter().zip(is_in_grid).filter(|(_, is_in_grid)| !is_in_grid);
    let cells = Vec::from_iter(others.map(|(cell, _)| cell));
    let tables = [
        overview::table(&cells),
        overview::presets(&cells),
        overview::stages(&cells),
        overview::edges(&cells),
        overview::extras(&cells),
        overview::leading_flows(&cells),
        overview::resources(cells.iter().filter(|cell| cell.point.kind.is_programs())),
    ];
    for table in tables.iter().filter(|table| !table.rows.is_empty()) {
        terminal::print(&format!("\n{}", terminal::table(table)))?;
    }
    for lines in [sentences, stretches].iter().filter(|lines| !lines.is_empty()) {
        terminal::print(&format!("\n{}", terminal::paragraphs(lines)))?;
    }
    terminal::print(&format!("\n{}\n", terminal::paragraphs(&notes)))?;
    for warning in &warnings {
        terminal::warn(warning);
    }
    Ok(())
}
