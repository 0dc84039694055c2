//! The results folders that `run` names by itself: `results/<scenario>-<date>-<time>[-<number>]`.

use std::path::{Path, PathBuf};

use paddlebench_results::{Error, Folder, RunInfo, Writer, file_name};
use paddlebench_scenario::{Diagnostic, Scenario};

const RESULTS: &str = "results";

/// What follows the scenario's name, by the command that makes the folder.
pub(crate) const OF_RUN: &str = "";
pub(crate) const OF_LIMIT: &str = "-limit";
pub(crate) const OF_EXPLAIN: &str = "-explain";

pub(crate) fn create(scenario: &Scenario, kind: &str, run: RunInfo) -> Result<Writer, Error> {
    let name = with_time(&(file_name(&scenario.name) + kind));
    let (mut path, mut number) = (Path::new(RESULTS).join(&name), 1);
    loop {
        match Writer::create(&path, run.clone()) {
            // Two runs may start in the same second.
            Err(error) if error.is_input() => {
                number += 1;
                path.set_file_name(format!("{name}-{number}"));
            }
            outcome => return outcome,
        }
    }
}

/// Its name is unlike a run's, so that `--resume` passes it over.
pub(crate) fn of_lab(scenario: &Scenario) -> PathBuf {
    Path::new(RESULTS).join(with_time(&format!("{}-lab", file_name(&scenario.name))))
}

fn with_time(name: &str) -> String {
    format!("{name}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"))
}

pub(crate) fn latest(scenario: &Scenario, kind: &str) -> Result<PathBuf, Diagnostic> {
    let prefix = file_name(&scenario.name) + kind + "-";
    let mut candidates = Vec::new();
    for entry in std::fs::read_dir(RESULTS).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let started = name.to_str().and_then(|name| start_order(name.strip_prefix(&prefix)?));
        candidates.extend(started.map(|started| (started, entry.path())));
    }
    candidates.sort();
    // Different scenario names can map to the same folder name. A damaged folder is still chosen,
    // so that the damage is reported.
    let is_anothers =
        |path: &Path| Folder::open(path).is_ok_and(|it| it.scenario.name != scenario.name);
    candidates.into_iter().map(|(_, path)| path).rfind(|path| !is_anothers(path)).ok_or_else(|| {
        Diagnostic::new(
            format!("there is no run of {} in {RESULTS}/ to resume", scenario.name),
            "name its folder with `--out`",
        )
    })
}

/// The date, the time and the number, if `suffix` holds those and nothing else.
fn start_order(suffix: &str) -> Option<[u32; 3]> {
    let (date, time, number) = match suffix.split('-').collect::<Vec<_>>()[..] {
        [date, time] => (date, time, "1"),
        [date, time, number] => (date, time, number),
        _ => return None,
    };
    let order = [date.parse().ok()?, time.parse().ok()?, number.parse().ok()?];
    (date.len() == 8 && time.len() == 6).then_some(order)
}
