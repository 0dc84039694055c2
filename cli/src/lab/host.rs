use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::process::Output;

use paddlebench_control::ToProgram;
use paddlebench_netcode::HostId;
use paddlebench_runner::Caller;
use paddlebench_scenario::Diagnostic;
use socket2::Socket;

use super::server::Call;
use super::socket::{self, Kind};
use super::{Child, Lab};
use crate::Error;

/// One host of a [`Lab`].
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub(super) lab: &'a Lab,
    pub(super) id: HostId,
}

impl<'a> Host<'a> {
    /// Its name in the scenario.
    pub fn name(&self) -> &'a str {
        self.lab.hosts.name(self.id)
    }

    /// The IPv4 address at which the other hosts reach it. Behind a NAT, that is the NAT's.
    ///
    /// # Panics
    ///
    /// If the host has only an IPv6 address.
    pub fn address(&self) -> Ipv4Addr {
        self.lab.addresses[self.id].public_v4().expect("the host has no IPv4 address")
    }

    /// Runs a program with its arguments on this host, and waits for it to exit.
    ///
    /// No shell runs it, and its stdin is empty. It gets the same `PADDLEBENCH_*` variables as
    /// under `paddlebench exec`. On namespaces it starts in the caller's working folder.
    pub fn run(
        &self,
        command: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Output, Error> {
        self.spawn(command)?.wait()
    }

    /// Starts a program as [`Host::run`] does, and does not wait for it.
    pub fn spawn(
        &self,
        command: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Child<'a>, Error> {
        let command: Vec<OsString> =
            command.into_iter().map(|word| word.as_ref().to_owned()).collect();
        let no_program = || Diagnostic::new("the command is empty", "name a program");
        let program = command.first().ok_or_else(no_program)?.to_string_lossy().into_owned();
        let caller =
            Caller::here().map_err(|error| self.cannot("find the working folder", error))?;
        let exchange = self.lab.worker.call(Call::Run {
            host: self.name().to_owned(),
            command,
            caller,
            terminal: None,
        });
        exchange.receive()?;
        exchange.connection.send(Call::Program(ToProgram::EndOfInput));
        Ok(Child::new(exchange, self.name(), program))
    }

    /// A UDP socket on this host, bound to its address. Port 0 takes any free port.
    ///
    /// Sockets need the `netns` back end. They work from any thread, and can be handed to an async
    /// runtime.
    pub fn udp_socket(&self, port: u16) -> Result<UdpSocket, Error> {
        Ok(self.bound_socket(Kind::Udp, port)?.into())
    }

    /// A TCP listener on this host, bound to its address. Port 0 takes any free port.
    pub fn tcp_listener(&self, port: u16) -> Result<TcpListener, Error> {
        let socket = self.bound_socket(Kind::Tcp, port)?;
        socket.listen(128).map_err(|error| self.cannot("listen", error))?;
        Ok(socket.into())
    }

    /// A TCP connection from this host to `address`.
    pub fn tcp_connect(&self, address: impl Into<SocketAddr>) -> Result<TcpStream, Error> {
        let (socket, address) = (self.bound_socket(Kind::Tcp, 0)?, address.into());
        socket
            .connect(&address.into())
            .map_err(|error| self.cannot(&format!("connect to {address}"), error))?;
        Ok(socket.into())
    }

    /// A socket belongs to the namespace that it was created in, and a process with several threads
    /// cannot enter a user namespace. A helper on the host therefore creates it, and passes it
    /// here.
    fn bound_socket(&self, kind: Kind, port: u16) -> Result<Socket, Error> {
        if !self.lab.is_on_this_machine {
            return Err(Diagnostic::new(
                "sockets on a host are available only with namespaces",
                "use `Backend::Netns`, or run a program on the host",
            )
            .into());
        }
        let failed = |error| self.cannot("create a socket", error);
        let receiver = socket::Receiver::new().map_err(failed)?;
        let helper = self.run(receiver.helper_command(kind).map_err(failed)?)?;
        if !helper.status.success() {
            return Err(
                self.cannot("create a socket", String::from_utf8_lossy(&helper.stderr).trim())
            );
        }
        let socket = receiver.receive().map_err(failed)?;
        let reusable = if kind == Kind::Tcp { socket.set_reuse_address(true) } else { Ok(()) };
        let own = self.lab.addresses[self.id]
            .local_v4()
            .ok_or_else(|| self.cannot("bind", "it has no IPv4 address"))?;
        let bound = reusable.and_then(|()| socket.bind(&SocketAddrV4::new(own, port).into()));
        bound.map_err(|error| self.cannot(&format!("bind port {port}"), error))?;
        Ok(socket)
    }

    fn cannot(&self, action: &str, cause: impl std::fmt::Display) -> Error {
        Error::Environment(format!("on {}: cannot {action}: {cause}", self.name()))
    }
}
