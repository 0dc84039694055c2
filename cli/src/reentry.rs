//! Lets a program that uses the library, such as a test, serve as its own agent and helpers.
//!
//! Those are separate processes, and a test has no `main` of ours to start them from. The library
//! therefore runs the same executable with a special first argument, which is looked for before
//! `main` begins.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use paddlebench_lab::{Helper, REENTRY_FLAG, use_reentry_flag};
use rustix::process::{getegid, geteuid, getgid, getuid};

use crate::lab::socket;

// SAFETY: the loader calls the functions in `.init_array` with the C calling convention, after the
// standard library has stored the arguments.
#[cfg(all(target_os = "linux", target_env = "gnu", not(portable)))]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = run_role_if_asked;

/// Makes this program start its agents and helpers through the flag from now on.
pub(crate) fn enable() {
    // Where the hook does not exist, this keeps a copy from starting copies of its own.
    run_role_if_asked();
    use_reentry_flag();
}

#[derive(Parser)]
enum Role {
    Agent {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    #[command(subcommand)]
    Helper(Helper),
    Socket(socket::Helper),
}

/// If this process was started as an agent or a helper, runs that and exits. Otherwise returns.
extern "C" fn run_role_if_asked() {
    let is_privileged = getuid() != geteuid() || getgid() != getegid();
    // An agent runs any command that it is sent, which a set-user-id program must not offer.
    if std::env::args_os().nth(1).is_none_or(|first| first != REENTRY_FLAG) || is_privileged {
        return;
    }
    // SAFETY: ignoring a signal installs no handler. Rust does the same before it calls `main`.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let outcome = match Role::parse_from(std::env::args_os().skip(1)) {
        Role::Agent { .. } => Ok(paddlebench_agent::serve() == ExitCode::SUCCESS),
        Role::Helper(helper) => helper.run().map(|()| true),
        Role::Socket(helper) => helper.run().map(|()| true).map_err(Into::into),
    };
    let has_succeeded = outcome.unwrap_or_else(|error| {
        eprintln!("{error}");
        false
    });
    std::process::exit(if has_succeeded { 0 } else { 3 });
}
