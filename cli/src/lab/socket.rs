//! Passing a socket out of a host's network namespace, over a Unix socket in the file system.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use clap::ValueEnum;
use paddlebench_lab::REENTRY_FLAG;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Kind {
    Udp,
    Tcp,
}

/// The process on the host.
#[derive(clap::Args)]
pub(crate) struct Helper {
    kind: Kind,
    receiver: PathBuf,
}

impl Helper {
    pub(crate) fn run(self) -> io::Result<()> {
        let kind = if self.kind == Kind::Udp { Type::DGRAM } else { Type::STREAM };
        let socket = Socket::new(Domain::IPV4, kind, None)?;
        let descriptors = [socket.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));

        let sender = UnixDatagram::unbound()?;
        sender.connect(&self.receiver)?;
        sendmsg(&sender, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(())
    }
}

/// The test's end.
pub(super) struct Receiver {
    socket: UnixDatagram,
    folder: TempDir,
}

impl Receiver {
    const FILE: &str = "socket";

    pub(super) fn new() -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
        Ok(Self { socket: UnixDatagram::bind(folder.path().join(Self::FILE))?, folder })
    }

    pub(super) fn helper_command(&self, kind: Kind) -> io::Result<[OsString; 5]> {
        let kind = if kind == Kind::Udp { "udp" } else { "tcp" };
        let path = self.folder.path().join(Self::FILE);
        Ok([
            std::env::current_exe()?.into(),
            REENTRY_FLAG.into(),
            "socket".into(),
            kind.into(),
            path.into(),
        ])
    }

    /// Call it after the helper has exited.
    pub(super) fn receive(self) -> io::Result<Socket> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        #[cfg(all(target_os = "linux", not(portable)))]
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        #[cfg(any(not(target_os = "linux"), portable))]
        let flags = RecvFlags::DONTWAIT;
        recvmsg(&self.socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(mut descriptors) = message
                && let Some(descriptor) = descriptors.next()
            {
                return Ok(descriptor.into());
            }
        }
        Err(io::Error::other("the helper sent none"))
    }
}
