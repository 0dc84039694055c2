//! An agent's stderr: its log lines are forwarded, and the rest explains why it ended.

use paddlebench_control::{LOG_FLAG, LOG_PREFIX};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tracing::Level;

/// The `tracing` target of forwarded lines, as in `RUST_LOG=paddlebench_agent=debug`.
const TARGET: &str = "paddlebench_agent";
const MAX_LINE_BYTES: u64 = 16 << 10;
const TAIL_BYTES: usize = 1000;

/// The agent's arguments. The host's name is there only so that `ps` shows it.
pub(crate) fn agent_arguments(host: &str) -> Vec<String> {
    let level = wanted_level().map(|level| format!("{LOG_FLAG}{level}"));
    level.into_iter().chain([format!("--host={host}")]).collect()
}

/// The most detailed level at which the controller would keep an agent's lines.
pub(crate) fn wanted_level() -> Option<Level> {
    if tracing::enabled!(target: TARGET, Level::DEBUG) {
        Some(Level::DEBUG)
    } else if tracing::enabled!(target: TARGET, Level::INFO) {
        Some(Level::INFO)
    } else {
        tracing::enabled!(target: TARGET, Level::WARN).then_some(Level::WARN)
    }
}

/// Reads the stream to its end and logs each line with the host's name. Returns the end of the
/// output that was not part of the agent's log, as one line.
pub(crate) async fn read_stderr(host: String, stream: impl AsyncRead + Unpin) -> String {
    let (mut stream, mut line, mut tail) = (BufReader::new(stream), Vec::new(), Vec::new());
    while let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
        let text = one_line(&line);
        match text.strip_prefix(LOG_PREFIX).and_then(|rest| rest.split_once(' ')) {
            Some(("DEBUG", message)) => tracing::debug!(target: TARGET, host, "{message}"),
            Some(("INFO", message)) => tracing::info!(target: TARGET, host, "{message}"),
            Some((_, message)) => tracing::warn!(target: TARGET, host, "{message}"),
            None => {
                tracing::info!(host, "stderr: {text}");
                tail.extend(&line);
                tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            }
        }
        line.clear();
    }
    one_line(&tail)
}

pub(crate) fn exit_reason(stderr_tail: String, status: String) -> String {
    if stderr_tail.is_empty() { status } else { format!("{stderr_tail} ({status})") }
}

/// The end of a program's output, as one line.
pub(crate) fn tail(output: &[u8]) -> String {
    one_line(&output[output.len().saturating_sub(TAIL_BYTES)..])
}

fn one_line(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let parts = text.split(char::is_control).map(str::trim).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn log_lines_are_left_out_of_the_exit_reason() {
        let stderr = format!("no such\r\n{LOG_PREFIX}INFO started\nfile");
        assert_eq!(read_stderr("h1".to_owned(), stderr.as_bytes()).await, "no such file");
    }
}
