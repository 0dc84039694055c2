//! The `paddlebench` command: it parses arguments, runs trials and prints results.

mod commands;
mod exit;
mod runner;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// Benchmarks real-time protocols over shaped links, LAN against WAN
#[derive(Parser)]
#[command(name = "paddlebench", version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    Arguments::parse().command.execute().unwrap_or_else(|error| {
        terminal::error(&error);
        exit::Exit::of_error(&error).into()
    })
}
