use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use paddlebench_scenario::{COMPOSE_FILES, Project, Service};

use super::exit::Exit;
use super::{new_file, terminal};

/// A service is taken for the load if its name or its image has one of these words.
const LOAD_WORDS: [&str; 14] = [
    "load",
    "loadtest",
    "loadgen",
    "bench",
    "benchmark",
    "k6",
    "wrk",
    "wrk2",
    "hey",
    "vegeta",
    "artillery",
    "jmeter",
    "gatling",
    "pgbench",
];

/// Write a scenario to start from
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  paddlebench init && paddlebench run paddlebench.yaml\n  paddlebench init mine.yaml --starter service"
)]
pub(crate) struct Init {
    /// An existing file is never overwritten
    #[arg(default_value = "paddlebench.yaml")]
    file: PathBuf,
    /// What to start from [default: the Compose file in this folder, or else a game]
    #[arg(long, value_enum)]
    starter: Option<Starter>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Starter {
    /// Players at 60 Hz
    Game,
    /// A server and its load
    Service,
}

impl Init {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let compose = COMPOSE_FILES.into_iter().find(|it| Path::new(it).is_file());
        let (text, offer) = match (self.starter, compose) {
            (None, Some(name)) => (self.for_compose(name)?, ""),
            (None, None) => (
                include_str!("starter.yaml").to_owned(),
                "\nIt is for a game. For a server and its load, use `--starter service`.",
            ),
            (Some(Starter::Game), _) => (include_str!("starter.yaml").to_owned(), ""),
            (Some(Starter::Service), _) => (include_str!("service_starter.yaml").to_owned(), ""),
        };
        new_file::create(&self.file, &text)?;
        terminal::print(&format!(
            "Wrote {0}. Edit it, and then: paddlebench run {0}{offer}",
            self.file.display()
        ))?;
        Ok(Exit::Success)
    }

    fn for_compose(&self, name: &str) -> anyhow::Result<String> {
        let path = std::path::absolute(name)?;
        let project = Project::load(std::slice::from_ref(&path), &BTreeSet::new())?;
        let is_load = |(name, service): &(&String, &Service)| {
            let mut words = [name, &service.image]
                .into_iter()
                .flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
            !Service::is_awaited(name, &project)
                && !name.contains("balanc")
                && words.any(|it| LOAD_WORDS.contains(&it))
        };
        let quote = |text: &str| {
            let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
            if is_plain { text.to_owned() } else { serde_json::json!(text).to_string() }
        };
        let is_beside = std::path::absolute(&self.file)?.parent() == path.parent();
        let file = quote(&if is_beside { name.into() } else { path.to_string_lossy() });
        let load = project.services.iter().find(is_load).map(|(name, _)| quote(name));
        // With no load, the lines that need one are comments.
        let (off, load) = load.map_or(("# ", "load".to_owned()), |name| ("", name));
        let own = if off.is_empty() {
            ""
        } else {
            "    # To measure latency, add a load tool such as k6 to the Compose file, and name it here.\n"
        };
        Ok(format!(
            "# `paddlebench plan FILE` checks this file, and `paddlebench run FILE` runs it.
networks:                    # the first is what the others are compared with
  lan: {{ delay: 0.2ms }}      # one way, between any two services
  wan:
    delay: 0.2ms
    {off}access: {{ {load}: {{ delay: 40ms }} }}   # the load is far from all others
workloads:
  - compose: {file}
{own}    {off}roles:
    {off}  {load}: {{ until: exit }}   # the measurement lasts until it exits
# budgets:
#   - response_p99 < 200ms
"
        ))
    }
}
