//! The one interface through which trials reach their hosts, and its implementation for real ones.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use paddlebench_control::{Reply, Request};
use paddlebench_lab::{
    Backend, BuiltImages, Error, Host, HostLocation, Lab, LabSpec, Packing, StartOptions,
    TunnelChannel,
};
use paddlebench_model::RunAddresses;
use paddlebench_netcode::HostId;
use paddlebench_scenario::Project;

pub(crate) type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;
pub(crate) type Replies = BTreeMap<HostId, Reply>;

/// Creates hosts. A run uses it again after an agent has died.
pub(crate) trait HostProvider {
    /// The back end's name, as it is recorded in the results.
    fn name(&self) -> &'static str;

    fn reach(&self) -> HostLocation {
        HostLocation::ThisMachine
    }

    /// Whether the hosts are containers, which can hold an image of the user's.
    fn has_images(&self) -> bool {
        false
    }

    fn image_id<'a>(&'a self, _name: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(async { Ok(None) })
    }

    /// See [`Backend::prepare_services`].
    fn prepare_services<'a>(
        &'a self,
        _project: &'a mut Project,
    ) -> Pending<'a, Option<BuiltImages>> {
        Box::pin(async { Ok(None) })
    }

    fn open<'a>(&'a self, spec: &'a LabSpec, packing: &'a Packing) -> Pending<'a, Box<dyn Hosts>>;
}

/// Running hosts that answer the control protocol. The methods are those of [`Lab`].
pub(crate) trait Hosts {
    fn all(&self) -> &[Host];

    fn addresses(&self) -> RunAddresses;

    /// The TCP ports that carry the control channel, and so must not be shaped.
    fn control_ports(&self) -> &[u16] {
        &[]
    }

    fn take_tunnel_channel(&mut self, _host: HostId) -> Option<TunnelChannel> {
        None
    }

    /// Sends a request that gets no reply.
    fn tell(&mut self, host: HostId, request: Request);

    /// Sends each host its request, and waits for all the replies.
    fn ask(&mut self, requests: Vec<(HostId, Request)>) -> Pending<'_, Replies>;

    /// Waits for a message that answers no request. It is safe to cancel.
    fn next_record(&mut self) -> Pending<'_, (HostId, Reply)>;

    /// Takes the records that arrived while replies were awaited.
    fn take_records(&mut self) -> VecDeque<(HostId, Reply)>;

    fn close(self: Box<Self>) -> LocalBoxFuture<'static, ()>;

    /// `Some` for hosts that run in virtual time. Their links are the link model itself, so there
    /// is nothing to probe, and every packet takes this long on top of its link.
    fn simulated_path_delay(&self) -> Option<Duration> {
        None
    }

    /// Announces how long the next trial's drain may last. The controller's own timer cannot
    /// limit hosts that run in virtual time, so those must end the drain themselves.
    fn set_drain_limit(&mut self, _limit: Duration) {}
}

impl dyn Hosts {
    pub(crate) fn get(&self, host: HostId) -> &Host {
        &self.all()[host.index()]
    }

    pub(crate) async fn ask_one(&mut self, host: HostId, request: Request) -> Result<Reply, Error> {
        Ok(self.ask(vec![(host, request)]).await?.remove(&host).unwrap_or(Reply::Done))
    }

    pub(crate) async fn ask_each(
        &mut self,
        hosts: &[HostId],
        request: Request,
    ) -> Result<Replies, Error> {
        self.ask(hosts.iter().map(|host| (*host, request.clone())).collect()).await
    }
}

pub(crate) struct RealHosts {
    pub(crate) backend: &'static Backend,
    pub(crate) options: StartOptions,
}

impl HostProvider for RealHosts {
    fn name(&self) -> &'static str {
        self.backend.name
    }

    fn reach(&self) -> HostLocation {
        self.backend.reach
    }

    fn has_images(&self) -> bool {
        self.backend.has_images
    }

    fn image_id<'a>(&'a self, name: &'a str) -> Pending<'a, Option<String>> {
        Box::pin(self.backend.image_id(name))
    }

    fn prepare_services<'a>(
        &'a self,
        project: &'a mut Project,
    ) -> Pending<'a, Option<BuiltImages>> {
        Box::pin(self.backend.prepare_services(project, &self.options))
    }

    fn open<'a>(&'a self, spec: &'a LabSpec, packing: &'a Packing) -> Pending<'a, Box<dyn Hosts>> {
        Box::pin(async {
            let options = StartOptions { packing: Some(packing.clone()), ..self.options.clone() };
            let lab = Lab::open(self.backend, spec, &options).await?;
            Ok(Box::new(lab) as Box<dyn Hosts>)
        })
    }
}

impl Hosts for Lab {
    fn all(&self) -> &[Host] {
        self.hosts()
    }

    fn addresses(&self) -> RunAddresses {
        Lab::addresses(self).clone()
    }

    fn control_ports(&self) -> &[u16] {
        Lab::control_ports(self)
    }

    fn take_tunnel_channel(&mut self, host: HostId) -> Option<TunnelChannel> {
        Lab::take_tunnel_channel(self, host)
    }

    fn tell(&mut self, host: HostId, request: Request) {
        Lab::tell(self, host, request);
    }

    fn ask(&mut self, requests: Vec<(HostId, Request)>) -> Pending<'_, Replies> {
        Box::pin(Lab::ask(self, requests))
    }

    fn next_record(&mut self) -> Pending<'_, (HostId, Reply)> {
        Box::pin(Lab::next_record(self))
    }

    fn take_records(&mut self) -> VecDeque<(HostId, Reply)> {
        Lab::take_records(self)
    }

    fn close(self: Box<Self>) -> LocalBoxFuture<'static, ()> {
        Box::pin(Lab::close(*self))
    }
}
