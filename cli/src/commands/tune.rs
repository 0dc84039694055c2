use std::path::PathBuf;

use paddlebench_model::Probability;
use paddlebench_report::TuningReport;
use paddlebench_results::{Folder, Tuning};
use paddlebench_scenario::{Diagnostic, units};

use crate::commands::exit::Exit;
use crate::commands::terminal;

/// Replay a run's Arrow arrivals through every flush timeout and queue policy
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paddlebench tune results/mine --max-order-error 0.1%")]
pub(crate) struct Tune {
    /// A results folder with Arrow trials
    dir: PathBuf,
    /// Find the shortest timeout that keeps order error within this share
    #[arg(long, default_value = "1%", value_parser = units::probability, value_name = "SHARE")]
    max_order_error: Probability,
}

impl Tune {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let folder = Folder::open(&self.dir)?;
        let tuning = TuningReport::of(Tuning::of(&folder)?, self.max_order_error.fraction());
        if tuning.tables.is_empty() {
            let cause =
                format!("{} holds the arrivals of no valid Arrow trial", self.dir.display());
            return Err(Diagnostic::new(cause, "run a scenario with `protocol: arrow`").into());
        }
        for (title, table) in &tuning.tables {
            terminal::print(&format!("{title}\n{}\n", terminal::table(table)))?;
        }
        let [csv, page] = tuning.write(&folder)?;
        terminal::print(&format!(
            "The least timeout keeps the mean order error within {}; p99 is the worst repeat's.\nCurves: {}\nPlots:  {}",
            units::show_probability(self.max_order_error),
            csv.display(),
            page.display(),
        ))?;
        Ok(Exit::Success)
    }
}
