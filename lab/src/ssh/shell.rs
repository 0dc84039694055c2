//! A shell on a machine, driven through the system's ssh.
//!
//! The remote command is plain `sh`, whatever the login shell, and scripts go to its stdin. It is
//! sent nothing new until it has answered, so it can never read ahead into an upload or the
//! control channel.

use std::ffi::OsString;
use std::time::Duration;

use paddlebench_model::HostAddresses;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use crate::error::Error;
use crate::provisioned::AgentProcess;
use crate::{agent_log, greeting, process};

const ANSWER: &str = "paddlebench-says ";
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const CHUNK: usize = 64 << 10;

/// All else is the user's own configuration. Nothing here weakens the check of host keys.
const OPTIONS: &[&str] = &[
    // A prompt would hang a run that starts many at once.
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=3",
    "ServerAliveCountMax=3",
    "RemoteCommand=none",
    // Several sessions would fight over a forwarded port.
    "ClearAllForwardings=yes",
];

pub(super) struct Shell(AgentProcess<BufReader<Box<dyn AsyncRead + Send + Unpin>>>);

pub(super) fn ssh(arguments: &[OsString]) -> Command {
    let mut command = Command::new("ssh");
    // `-o` does not reach the ssh that connects to a jump host, but these do. Its prompts then fail.
    command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
    command.args(arguments);
    command
}

impl Shell {
    pub(super) fn open(
        host: &str,
        destination: &str,
        arguments: &[OsString],
    ) -> Result<Self, Error> {
        let mut command = ssh(arguments);
        command.args(OPTIONS.iter().flat_map(|option| ["-o", option])).args([
            "-T",
            "--",
            destination,
            "sh",
        ]);
        let AgentProcess { address, node, stdout, stdin, ending } =
            process::attach(&mut command, host, HostAddresses::default())?;
        Ok(Self(AgentProcess { address, node, stdout: BufReader::new(stdout), stdin, ending }))
    }

    /// Runs a script that calls the shell function `say` once, and returns its arguments.
    pub(super) async fn ask(&mut self, script: &str) -> Result<String, String> {
        // The newline ends any banner that lacks one.
        let say = format!("say() {{ printf '\\n{ANSWER}%s\\n' \"$*\"; }}");
        // If ssh has ended, the answer says why.
        let _ = self.write(format!("{{ {say}\n{script}\n}}\n").as_bytes()).await;
        self.answer().await
    }

    pub(super) async fn answer(&mut self) -> Result<String, String> {
        let mut printed = Vec::new();
        let answer = greeting::read_to(&mut self.0.stdout, ANSWER, &mut printed);
        if let Ok(Some(answer)) = timeout(RESPONSE_TIMEOUT, answer).await {
            return Ok(answer);
        }
        // A forced command, such as cloud-init's for root, prints its refusal on stdout.
        Err(agent_log::exit_reason(agent_log::tail(&printed), self.why().await))
    }

    pub(super) async fn send(&mut self, bytes: &[u8]) -> Result<(), String> {
        match self.write(bytes).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.why().await),
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        for chunk in bytes.chunks(CHUNK) {
            timeout(RESPONSE_TIMEOUT, self.0.stdin.write_all(chunk)).await??;
        }
        Ok(())
    }

    /// Replaces the shell with the agent.
    pub(super) async fn exec(
        mut self,
        command: &str,
        address: HostAddresses,
    ) -> Result<AgentProcess, String> {
        self.send(format!("exec {command}\n").as_bytes()).await?;
        let AgentProcess { stdout, stdin, ending, .. } = self.0;
        Ok(AgentProcess { address, node: None, stdout: Box::new(stdout), stdin, ending })
    }

    async fn why(&mut self) -> String {
        let ending = timeout(Duration::from_secs(3), &mut self.0.ending).await;
        ending.unwrap_or_else(|_| {
            format!("its shell gave no answer in {} s", RESPONSE_TIMEOUT.as_secs())
        })
    }
}
