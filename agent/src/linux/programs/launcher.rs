//! Starts processes in a service's container, so that they have its files, its user and its limits, and
//! the agent has none of those.
//!
//! That container shares the agent's network and process ids, and runs the launcher. The launcher orphans
//! each process that it starts, which makes that a child of the agent, whose id is 1.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use paddlebench_control::CONTAINER_VARIABLE;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, UCred, recvmsg, sendmsg,
};
use rustix::process::{Pid, setpgid};
use serde::{Deserialize, Serialize};

const SOCKET: &str = "paddlebench-launcher";
const CONNECT_TRIES: u32 = 1500;
const CONNECT_INTERVAL: Duration = Duration::from_millis(20);

/// A process to start.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) command: Vec<OsString>,
    pub(super) env: Vec<(String, String)>,
    /// Whether its stdin is to be its controlling terminal. Either way it leads a process group.
    pub(super) has_terminal: bool,
}

impl Order {
    /// What `prepare` sets comes before the order's own settings.
    pub(super) fn start(
        &self,
        [stdin, stdout, stderr]: [OwnedFd; 3],
        prepare: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> io::Result<Child> {
        let (program, arguments) = self.command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        prepare(&mut command)?;
        if self.has_terminal {
            super::terminal::take_control(&mut command);
        } else {
            command.process_group(0);
        }
        command
            .args(arguments)
            .envs(self.env.iter().cloned())
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
    }
}

/// The agent's end.
pub(super) struct Launcher {
    socket: UnixStream,
    peer: UCred,
}

impl Launcher {
    pub(super) async fn connect() -> io::Result<Self> {
        let address = SocketAddr::from_abstract_name(SOCKET)?;
        for _ in 0..CONNECT_TRIES {
            if let Ok(socket) = UnixStream::connect_addr(&address) {
                return Ok(Self { peer: rustix::net::sockopt::socket_peercred(&socket)?, socket });
            }
            tokio::time::sleep(CONNECT_INTERVAL).await;
        }
        Err(io::Error::other("its service's container has not started; check its limits"))
    }

    /// The user and the group that the container runs as.
    pub(super) fn user(&self) -> (u32, u32) {
        (self.peer.uid.as_raw(), self.peer.gid.as_raw())
    }

    /// Where the agent finds the container's root, and its working folder.
    pub(super) fn folders(&self) -> [PathBuf; 2] {
        ["root", "cwd"].map(|link| format!("/proc/{}/{link}", self.peer.pid.as_raw_pid()).into())
    }

    pub(super) fn start(&mut self, order: &Order, streams: [OwnedFd; 3]) -> io::Result<Pid> {
        let (user, group) = self.user();
        for stream in &streams {
            // As Docker does, so that it may open `/dev/stdout`.
            std::os::unix::fs::fchown(stream, Some(user), Some(group))?;
        }
        let (message, streams) = (
            postcard::to_allocvec(order).map_err(io::Error::other)?,
            streams.each_ref().map(AsFd::as_fd),
        );
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&streams));
        sendmsg(
            &self.socket,
            &[IoSlice::new(&message.len().to_ne_bytes())],
            &mut rights,
            SendFlags::NOSIGNAL,
        )?;
        self.socket.write_all(&message)?;
        let answer = read_number(&mut self.socket)?;
        Pid::from_raw(answer.max(0)).ok_or_else(|| io::Error::from_raw_os_error(-answer))
    }
}

/// Is the launcher, until the agent hangs up. It answers each order with a process id, or an error's number negated.
pub(crate) fn serve() -> io::Result<()> {
    let (mut socket, _) =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(SOCKET)?)?.accept()?;
    loop {
        let (mut length, mut space) =
            (0usize.to_ne_bytes(), [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))]);
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        recvmsg(
            &socket,
            &mut [IoSliceMut::new(&mut length)],
            &mut rights,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let Some(RecvAncillaryMessage::ScmRights(streams)) = rights.drain().next() else {
            return Ok(());
        };
        let streams = Vec::from_iter(streams).try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let mut message = vec![0; usize::from_ne_bytes(length)];
        socket.read_exact(&mut message)?;
        let started =
            start_orphan(&postcard::from_bytes(&message).map_err(io::Error::other)?, streams);
        socket.write_all(
            &started
                .unwrap_or_else(|error| -error.raw_os_error().unwrap_or(libc::ENOENT))
                .to_ne_bytes(),
        )?;
    }
}

fn start_orphan(order: &Order, streams: [OwnedFd; 3]) -> io::Result<i32> {
    let ((mut ids, mut tell), has_terminal) = (io::pipe()?, order.has_terminal);
    // SAFETY: the launcher has one thread, and the closure only makes system calls.
    let fork_again = move || match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 if has_terminal => Ok(()),
        0 => Ok(setpgid(None, None)?),
        id => {
            tell.write_all(&id.to_ne_bytes())?;
            // SAFETY: it runs nothing of the launcher's on the way out.
            unsafe { libc::_exit(0) }
        }
    };
    let prepare = |command: &mut Command| {
        // SAFETY: as above.
        unsafe { command.env_remove(CONTAINER_VARIABLE).pre_exec(fork_again) };
        Ok(())
    };
    order.start(streams, prepare)?.wait()?;
    read_number(&mut ids)
}

fn read_number(from: &mut impl Read) -> io::Result<i32> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes).map(|()| i32::from_ne_bytes(bytes))
}
