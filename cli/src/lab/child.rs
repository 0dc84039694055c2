use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};

use paddlebench_control::{Ending, FromProgram, Stream, ToProgram};
use paddlebench_runner::describe_start_failure;

use super::server::{Answer, Call};
use super::worker::Exchange;
use crate::Error;

/// A program that is running on a [`Host`](super::Host). Dropping it kills the program.
#[must_use]
pub struct Child<'a> {
    exchange: Exchange<'a>,
    host: &'a str,
    program: String,
    /// What it has written, and has not been returned yet.
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: Option<ExitStatus>,
}

impl<'a> Child<'a> {
    pub(super) fn new(exchange: Exchange<'a>, host: &'a str, program: String) -> Self {
        Self { exchange, host, program, stdout: Vec::new(), stderr: Vec::new(), status: None }
    }

    /// Waits for the next line on its stdout, such as one that says that a server is ready.
    /// Returns the line without its end, or `None` if the program exits without finishing one.
    pub fn read_line(&mut self) -> Result<Option<String>, Error> {
        loop {
            if let Some(end) = self.stdout.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.stdout.drain(..=end).collect();
                return Ok(Some(String::from_utf8_lossy(&line[..end]).into_owned()));
            }
            if self.status.is_some() {
                return Ok(None);
            }
            self.receive()?;
        }
    }

    /// Sends SIGKILL to its process group.
    pub fn kill(&self) {
        self.exchange.connection.send(Call::Program(ToProgram::Signal(libc::SIGKILL)));
    }

    /// Waits for it to exit, and returns the output that [`Child::read_line`] has not.
    pub fn wait(mut self) -> Result<Output, Error> {
        loop {
            if let Some(status) = self.status {
                let (stdout, stderr) =
                    (std::mem::take(&mut self.stdout), std::mem::take(&mut self.stderr));
                return Ok(Output { status, stdout, stderr });
            }
            self.receive()?;
        }
    }

    fn receive(&mut self) -> Result<(), Error> {
        let Answer::Program(message) = self.exchange.receive()? else { return Ok(()) };
        match message {
            FromProgram::Output(chunks) => {
                for chunk in chunks {
                    let stream = if chunk.stream == Stream::Stderr {
                        &mut self.stderr
                    } else {
                        &mut self.stdout
                    };
                    stream.extend(chunk.bytes);
                }
            }
            // These are laid out as `wait` returns them.
            FromProgram::Ended(Ending::Code(code)) => {
                self.status = Some(ExitStatus::from_raw(code << 8))
            }
            FromProgram::Ended(Ending::Signal(signal)) => {
                self.status = Some(ExitStatus::from_raw(signal))
            }
            FromProgram::Ended(Ending::NotStarted { not_found, cause }) => {
                // As in a shell, so that a later call does not wait for more.
                self.status = Some(ExitStatus::from_raw(127 << 8));
                let cause = describe_start_failure(&self.program, not_found, &cause);
                return Err(Error::Environment(format!("on {}: {cause}", self.host)));
            }
            _ => {}
        }
        Ok(())
    }
}
