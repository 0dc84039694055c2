//! The command line. Each command has a module, and the `*_args` modules hold shared flags.

mod access_args;
mod backend_args;
mod capacity;
mod capture;
mod check;
mod clean;
mod compare;
mod completions;
mod doctor;
mod event;
mod exec;
mod exit;
mod explain;
mod export_args;
mod gate;
mod help;
mod host_args;
mod image;
mod init;
mod interruption;
mod kit;
mod lab;
mod lab_forward;
mod lab_socket;
mod limit;
mod logging;
mod network_args;
mod new_file;
mod own_terminal;
mod plan;
mod plan_json;
#[cfg(feature = "play")]
mod play;
mod report;
mod run;
mod run_args;
mod scenario_args;
mod schema;
mod terminal;
mod trend;
mod tune;
mod verdict_args;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use paddlebench_lab::Helper;

use self::exit::Exit;
use crate::runtime::block_on;

/// Runs the `paddlebench` command line with this process's arguments, and returns its exit code.
///
/// Call it from your own `main`, after [`register`](crate::register) and before any thread is
/// started. The hosts run your program as their agent, so it should do nothing else first.
pub fn main() -> ExitCode {
    let matches = help::with_groups(Arguments::command()).get_matches();
    let Arguments { command, verbose } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    command.execute(verbose).unwrap_or_else(|error| {
        terminal::error(&error);
        Exit::of_error(&error).into()
    })
}

/// Benchmarks real-time protocols over shaped links, LAN against WAN
#[derive(Parser)]
#[command(name = "paddlebench", version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Log each step to stderr, including the agents'; -vv adds detail. RUST_LOG also works
    #[arg(short, long, action = clap::ArgAction::Count, global = true, help_heading = "Logging")]
    verbose: u8,
}

#[derive(clap::Subcommand)]
enum Command {
    Init(init::Init),
    Capture(capture::Capture),
    Plan(plan::Plan),
    Schema(schema::Schema),
    Kit(kit::Kit),
    Run(Box<run::Run>),
    Gate(Box<gate::Gate>),
    Limit(Box<limit::Limit>),
    Explain(Box<explain::Explain>),
    Report(report::Report),
    Check(check::Check),
    Compare(compare::Compare),
    Trend(trend::Trend),
    Tune(tune::Tune),
    Lab(lab::Lab),
    Exec(exec::Exec),
    Event(event::Event),
    Watch(watch::Watch),
    #[cfg(feature = "play")]
    Play(play::Play),
    Doctor(doctor::Doctor),
    Clean(clean::Clean),
    Image(image::Image),
    Completions(completions::Completions),
    /// Serve a controller on stdin and stdout
    #[command(hide = true)]
    Agent {
        /// Only so that `ps` shows which host this is
        #[arg(long)]
        host: Option<String>,
        /// The most detailed level to log
        #[arg(long)]
        log: Option<String>,
    },
    #[command(name = Helper::COMMAND, hide = true, subcommand)]
    Helper(Helper),
}

impl Command {
    fn execute(self, verbose: u8) -> anyhow::Result<ExitCode> {
        // The stderr of agents and helpers is read by the controller, in a format of its own.
        if !matches!(self, Self::Agent { .. } | Self::Helper(_)) {
            logging::init(verbose);
        }
        let exit = match self {
            Self::Run(run) => block_on(run.execute())??,
            Self::Gate(gate) => block_on(gate.execute())??,
            Self::Limit(limit) => block_on(limit.execute())??,
            Self::Explain(explain) => block_on(explain.execute())??,
            Self::Trend(trend) => trend.execute()?,
            Self::Plan(plan) => plan.execute()?,
            Self::Report(report) => report.execute()?,
            Self::Check(check) => check.execute()?,
            Self::Compare(compare) => compare.execute()?,
            Self::Tune(tune) => tune.execute()?,
            Self::Lab(lab) => block_on(lab.execute())??,
            Self::Exec(exec) => block_on(exec.execute())??,
            Self::Event(event) => block_on(event.execute())??,
            Self::Capture(capture) => block_on(capture.execute())??,
            #[cfg(feature = "play")]
            Self::Play(play) => block_on(play.execute())??,
            Self::Image(image) => block_on(image.execute())??,
            Self::Init(init) => init.execute()?,
            Self::Kit(kit) => kit.execute()?,
            Self::Watch(watch) => block_on(watch.execute())??,
            Self::Schema(schema) => schema.execute()?,
            Self::Completions(completions) => completions.execute()?,
            Self::Doctor(doctor) => block_on(doctor.execute())??,
            Self::Clean(clean) => block_on(clean.execute())??,
            Self::Agent { .. } => return Ok(paddlebench_agent::serve()),
            Self::Helper(helper) => match helper.run() {
                Ok(()) => Exit::Success,
                Err(error) => {
                    // The controller quotes this, and adds the `error:` itself.
                    terminal::note(&error.to_string());
                    Exit::Environment
                }
            },
        };
        Ok(exit.into())
    }
}
