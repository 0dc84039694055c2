//! What each of the controller's requests does.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use paddlebench_control::{HostKind, Preparation, Reply, Request, ToMonitor, TransferEnd};
use paddlebench_model::{GatewayPlan, IpVersions, Plan, ShaperKind};
use paddlebench_netcode::TransportKind;
use paddlebench_netem::{LocalHost, PacketTap, Shaper};
use paddlebench_orphans::remove_orphans;

use super::{OUT_OF_ORDER, Outcome, Session};
use crate::clock;
use crate::linux::engine::{Engine, EngineHandle, Port};
use crate::linux::monitor::Monitor;
use crate::linux::programs::Programs;
use crate::linux::service::shaping::Shaping;
use crate::linux::usage::{Subject, UsageWatch};
use crate::linux::{facts, host_setup, throttling, time_service};
use crate::traffic::FlowTable;

impl Session {
    /// Returns the reply, or `None` if the engine will send it later or there is none.
    pub(super) async fn execute(&mut self, request: Request) -> Outcome<Option<Reply>> {
        match request {
            Request::Inspect(address) => {
                return Ok(Some(Reply::Facts(facts::gather(&self.netlink, address).await)));
            }
            Request::Bind(ip, choices) => {
                let port = Port::bind(any_address(ip), choices)?;
                let port = self.bound_port.insert(port).number;
                tracing::info!(port, "bound the data port");
                return Ok(Some(Reply::Bound(port)));
            }
            Request::Join(member) => {
                let port = self.bound_port.take().ok_or(OUT_OF_ORDER)?;
                (self.host.me, self.host.addresses) = (member.me, member.addresses.clone());
                let engine =
                    EngineHandle::start(self.place.clone(), member, port, self.replies.clone());
                self.engine = Some(engine.await?);
            }
            Request::Probe(round) => {
                return self.run(|engine| engine.probe(round)).await.map(|()| None);
            }
            Request::Shape(kind, plan) => self.shape(kind, &plan).await?,
            Request::Prepare(preparation) => {
                self.engine
                    .as_mut()
                    .ok_or(OUT_OF_ORDER)?
                    .choose_thread(&preparation.setup.layout)
                    .await?;
                let Preparation { setup, asks_for_ecn, .. } = &*preparation;
                let peers = setup.layout.neighbours(setup.me).into_iter();
                let peers = peers
                    .filter(|_| *asks_for_ecn && setup.options.transport() == TransportKind::Tcp);
                self.ecn_peers =
                    peers.map(|peer| self.host.addresses.data_socket(peer).ip()).collect();
                self.run(|engine| engine.prepare(*preparation).map_err(|error| error.to_string()))
                    .await??;
                if let Some(shaping) = &mut self.shaping {
                    shaping.read().await;
                }
            }
            Request::Connect(within) => {
                let (netlink, peers) = (self.netlink.clone(), std::mem::take(&mut self.ecn_peers));
                let connect = self.run(move |engine| engine.connect(within));
                netlink.asking_for_ecn(peers, connect).await??.ok_or(OUT_OF_ORDER)?;
                return Ok(None);
            }
            Request::Reshape(links) => {
                self.shaping.as_mut().ok_or(OUT_OF_ORDER)?.change(&links).await?
            }
            Request::Hold(spin) => {
                self.run(move |engine| engine.hold(spin)).await?;
                if let Some(shaping) = &mut self.shaping {
                    shaping.start_schedules(clock::now()).await?;
                    shaping.read().await;
                }
            }
            Request::ReadShaper => {
                let released = self.run(|engine| engine.latest_release()).await?;
                self.cross_traffic.fault().map_or(Ok(()), Err)?;
                let shaping = self.shaping.as_mut().ok_or(OUT_OF_ORDER)?;
                return Ok(Some(Reply::Held(
                    shaping.counts_so_far().await?,
                    released.max(shaping.lateness),
                )));
            }
            Request::Upload(part) => self.programs.upload(&part)?,
            Request::OpenWorkspace(workspace) => self.programs.open_workspace(workspace).await?,
            Request::ReadOpened => return Ok(Some(Reply::Opened(self.programs.opened_files()))),
            Request::NextArtifact => {
                return Ok(Some(
                    self.programs.next_artifact()?.map_or(Reply::Done, Reply::Artifact),
                ));
            }
            Request::Flush(caches) => return Ok(Some(Reply::Unflushed(self.flush(caches).await))),
            Request::Program(number, order) => {
                self.programs.handle(number, order);
                return Ok(None);
            }
            Request::Tunnel(number, message) => {
                self.tunnels.handle(number, message, &self.replies);
                return Ok(None);
            }
            Request::Glance => {
                let counters = self.shaping.as_ref().ok_or(OUT_OF_ORDER)?.shaper.glance().await;
                return Ok(Some(Reply::Counters(clock::now(), counters.unwrap_or_default())));
            }
            Request::RecordSamples => {
                self.run(Engine::record_samples).await?.ok_or(OUT_OF_ORDER)?
            }
            Request::CheckTerminal => Programs::check_terminal()?,
            Request::Faults(faults) => self.programs.set_faults(faults),
            Request::SetUpHost(kind, names) => {
                self.programs.connect_to_service().await?;
                return Ok(Some(Reply::Warnings(self.set_up_host(kind, &names).await)));
            }
            Request::Monitor(order) => return self.control_monitor(order).await.map(Some),
            Request::Reschedule(plan, start) => {
                self.shaping.as_mut().ok_or(OUT_OF_ORDER)?.reschedule(&plan, start).await?
            }
            Request::ServeHosts(_) | Request::NextIsFor(_) => return Err(OUT_OF_ORDER.into()),
            Request::Gateway(plan) => self.set_gateway(plan).await?,
            Request::Transfer(end) => return self.open_transfer(end).await.map(Some),
            Request::WatchUsage { from, of_programs } => {
                let subject = if of_programs { self.programs.as_subject() } else { Subject::Agent };
                let (from, is_shared) = (from + self.stagger(), self.place.threads.hosts > 1);
                self.usage = UsageWatch::start(subject, is_shared, from, &self.replies)?;
            }
            Request::EndPrograms => {
                self.stop_watching();
                self.programs.end_all();
            }
            Request::ReadClock => return Ok(Some(Reply::Clock(clock::now()))),
            Request::ReadTimeService => {
                return Ok(Some(Reply::TimeService(time_service::read().await)));
            }
            Request::Clean { is_borrowed } => {
                let cleanup_error = |error| {
                    format!(
                        "a dead run left shaping here, which `paddlebench clean` removes: {error}"
                    )
                };
                let mut removed = Shaper::clean(&self.netlink).await.map_err(cleanup_error)?;
                removed.extend(is_borrowed.then(remove_orphans).unwrap_or_default());
                self.host.has_private_network = !is_borrowed && !crate::linux::pod::is_inside();
                if is_borrowed {
                    self.programs.run_as_login_user();
                }
                return Ok(Some(Reply::Cleaned(removed)));
            }
            Request::Start(schedule) => {
                self.programs.interference.reset(schedule.epoch);
                self.window_start = schedule.epoch;
                self.throttling = (!self.host.has_private_network).then(throttling::read);
                let stagger = self.stagger();
                if let Some(shaping) = &mut self.shaping {
                    shaping.watch(schedule.epoch, stagger);
                    shaping.start_schedules(schedule.epoch).await?;
                }
                let window =
                    self.run(|engine| engine.start(schedule)).await?.ok_or(OUT_OF_ORDER)?;
                if let Some(shaping) = &mut self.shaping {
                    shaping.read_at(window);
                }
            }
            Request::Steer(controls) => self.run(move |engine| engine.steer(controls)).await?,
            Request::Stop => {
                self.priority = self.engine.as_ref().map(|it| it.priority_since(self.window_start));
                self.programs.interference.end_trial();
                self.run(Engine::stop).await?;
                self.stop_watching();
            }
            Request::Collect => return self.collect().await.map(Some),
            Request::Reset => {
                (self.monitor, self.usage, self.cross_traffic) = Default::default();
                self.programs.close_workspace().await;
                self.run(Engine::reset).await?;
                self.unshape().await?;
            }
        }
        Ok(Some(Reply::Done))
    }

    /// Hosts take their readings in turn, since all at once would delay each other.
    fn stagger(&self) -> Duration {
        Duration::from_micros(250) * u32::from(self.host.me.0 % 64)
    }

    /// Sends the timeline's last records.
    fn stop_watching(&mut self) {
        self.usage = None;
        if let Some(record) = self.shaping.as_mut().and_then(Shaping::stop_watching) {
            self.reply(record);
        }
    }

    async fn shape(&mut self, kind: ShaperKind, plan: &Plan) -> Outcome<()> {
        tracing::info!(shaper = kind.name(), stages = plan.stages.len(), "shaping");
        if self.shaping.is_some() {
            self.run(Engine::reset).await?;
            self.unshape().await?;
        }
        if self.host.addresses.are_shared() {
            let (shaper, lines) = Shaper::of_datagrams(&self.netlink, plan, &self.host.addresses);
            self.shaping = Some(Shaping::new(shaper, plan));
            return self.run(|engine| engine.drive_datagram_shaper(lines)).await;
        }
        let shaper = Shaper::install(kind, &self.netlink, &self.host, plan).await?;
        if let Some(forwarder) = self.shaping.insert(Shaping::new(shaper, plan)).shaper.forwarder()
        {
            self.run(|engine| engine.drive_forwarder(forwarder)).await??;
        }
        Ok(())
    }

    async fn set_gateway(&mut self, plan: GatewayPlan) -> Outcome<()> {
        self.host.addresses.put_behind(&plan.nats);
        let addresses = self.host.addresses.clone();
        self.run(|engine| engine.member.addresses = addresses).await?;
        Ok(self
            .shaping
            .as_mut()
            .ok_or(OUT_OF_ORDER)?
            .shaper
            .set_gateway(plan, &self.host.neighbours())
            .await?)
    }

    async fn open_transfer(&mut self, end: TransferEnd) -> Outcome<Reply> {
        let Some((host, port)) = end.connects_to else {
            let any = SocketAddr::new(any_address(self.host.addresses.ip), 0);
            return Ok(Reply::Bound(self.cross_traffic.listen(any, end).await?));
        };
        let address = self.host.addresses.data_socket(host).ip();
        let ecn_peer = end.asks_for_ecn.then_some(address);
        let connect = self.cross_traffic.connect(SocketAddr::new(address, port), end);
        self.netlink.asking_for_ecn(ecn_peer, connect).await??;
        Ok(Reply::Done)
    }

    async fn set_up_host(&mut self, kind: HostKind, names: &[String]) -> Vec<String> {
        let (LocalHost { me, addresses, .. }, mut hosts) = (&self.host, Vec::new());
        for (name, host) in names.iter().zip(addresses.ids()) {
            // A program may bind its host's own name.
            let own = addresses.in_use(host).zip(addresses.local(host));
            hosts.extend(
                own.map(|(known, local)| (name.as_str(), if host == *me { local } else { known })),
            );
        }
        let (may_mount, mut failures) = host_setup::set_up_names(kind, &names[me.index()], &hosts);
        self.programs.may_mount = may_mount;
        if let Some(&peer) = self.host.neighbours().first() {
            failures.extend(host_setup::set_up_routes(&self.netlink, peer).await);
        }
        failures
    }

    async fn control_monitor(&mut self, order: ToMonitor) -> Outcome<Reply> {
        match order {
            ToMonitor::Start { control_ports, captures, is_server } => {
                let shaper = self.shaping.as_ref().map(|shaping| &shaping.shaper);
                let tap = match PacketTap::open(&self.netlink, shaper, &self.host, is_server).await
                {
                    Ok(tap) => tap,
                    Err(error) => return Ok(Reply::Warnings(vec![PacketTap::explain(&error)])),
                };
                self.run(Engine::note_monitor).await?;
                let table = FlowTable::new(self.host.me, control_ports);
                self.monitor = Some(Monitor::start(tap, table, captures, self.replies.clone())?);
            }
            ToMonitor::Window(window) => {
                self.monitor.as_ref().ok_or(OUT_OF_ORDER)?.set_window(window)
            }
            ToMonitor::Read => {
                return Ok(Reply::Flows(Box::new(
                    self.monitor.as_ref().ok_or(OUT_OF_ORDER)?.read(),
                )));
            }
        }
        Ok(Reply::Done)
    }

    async fn collect(&mut self) -> Outcome<Reply> {
        let mut records = self.run(Engine::collect).await?.ok_or(OUT_OF_ORDER)?;
        self.programs.interference.add_to(&mut records.host);
        records.host.priority = self.priority.take();
        records.host.failure = records.host.failure.or(self.cross_traffic.fault());
        records.host.throttling =
            self.throttling.take().map(|before| throttling::read().since(&before));
        let mut counters = Default::default();
        if let Some(shaping) = &mut self.shaping {
            records.host.stall = records.host.stall.max(shaping.lateness);
            match shaping.conclude().await {
                Ok(read) => counters = read,
                Err(fault) => records.host.failure = Some(fault),
            }
        }
        for slice in records.slices {
            self.reply(Reply::Slice(Box::new(slice)));
        }
        for pair in records.pairs {
            self.reply(Reply::Pair(Box::new(pair)));
        }
        Ok(Reply::Record(Box::new(records.host), counters))
    }
}

fn any_address(ip: IpVersions) -> IpAddr {
    match ip {
        IpVersions::V6 => Ipv6Addr::UNSPECIFIED.into(),
        _ => Ipv4Addr::UNSPECIFIED.into(),
    }
}
