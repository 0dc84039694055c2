//! The agent alone, for `--agent-binary`. The controller starts it; it takes no options.

fn main() -> std::process::ExitCode {
    paddlebench_agent::serve()
}
