//! One host's state between the controller's requests.

mod requests;

use std::future::pending;
use std::io;
use std::net::IpAddr;

use paddlebench_control::{Caches, Outbound, Priority, Reply, Request, Throttling};
use paddlebench_model::RunAddresses;
use paddlebench_netcode::{HostId, Time};
use paddlebench_netem::{LocalHost, Netlink};

use super::shaping::Shaping;
use crate::linux::cross_traffic::CrossTraffic;
use crate::linux::engine::{Engine, EngineHandle, HostSlot, Port};
use crate::linux::monitor::Monitor;
use crate::linux::programs::Programs;
use crate::linux::timer;
use crate::linux::tunnels::Tunnels;
use crate::linux::usage::UsageWatch;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const OUT_OF_ORDER: &str = "the controller sent a request that is not valid in this state";

/// Carries out the controller's requests. None of them waits long: what takes time is answered
/// by the engine.
pub(super) struct Session {
    place: HostSlot,
    netlink: Netlink,
    replies: Outbound<Reply>,
    bound_port: Option<Port>,
    engine: Option<EngineHandle>,
    shaping: Option<Shaping>,
    programs: Programs,
    monitor: Option<Monitor>,
    usage: Option<UsageWatch>,
    host: LocalHost,
    cross_traffic: CrossTraffic,
    tunnels: Tunnels,
    /// The peers whose TCP connections are to ask for ECN, between preparing and connecting.
    ecn_peers: Vec<IpAddr>,
    /// As it was when the trial started.
    throttling: Option<Throttling>,
    /// The start of the trial's window, and once the trial has stopped, its engine's lowest priority.
    window_start: Time,
    priority: Option<Priority>,
}

impl Session {
    pub(super) fn new(place: HostSlot, netlink: Netlink, replies: Outbound<Reply>) -> Self {
        let programs = Programs::new(replies.clone());
        Self {
            place,
            cross_traffic: CrossTraffic::default(),
            ecn_peers: Vec::new(),
            tunnels: Tunnels::default(),
            throttling: None,
            window_start: Time(0),
            priority: None,
            netlink,
            replies,
            bound_port: None,
            engine: None,
            shaping: None,
            programs,
            monitor: None,
            usage: None,
            host: LocalHost {
                me: HostId(0),
                addresses: RunAddresses::default(),
                has_private_network: false,
            },
        }
    }

    pub(super) async fn handle(&mut self, request: Request) {
        // Only its name, since a request can hold secrets.
        tracing::debug!(request = <&str>::from(&request), "received");
        match self.execute(request).await {
            Ok(reply) => {
                if let Some(reply) = reply {
                    self.reply(reply);
                }
            }
            Err(error) => {
                tracing::warn!(error = error.to_string(), "a request failed");
                self.reply(Reply::Failed(error.to_string()));
            }
        }
    }

    /// Waits until the shaper is due to be changed or read, a fault is due, or the engine fails.
    pub(super) async fn wait_for_timeout(&mut self) -> io::Result<()> {
        let Some(engine) = &mut self.engine else { return pending().await };
        let due = self.shaping.as_ref().and_then(Shaping::poll_timeout);
        let due = due.into_iter().chain(self.programs.poll_timeout()).min();
        tokio::select! {
            failure = engine.failure() => Err(failure),
            () = timer::sleep_until(due.unwrap_or_default()), if due.is_some() => Ok(()),
        }
    }

    pub(super) async fn handle_timeout(&mut self) {
        if let Some(shaping) = &mut self.shaping {
            shaping.handle_timeout().await;
            if let Some(record) = shaping.poll_watch().await {
                self.reply(record);
            }
        }
        self.programs.handle_timeout();
    }

    pub(super) fn reap_children(&mut self) {
        self.programs.reap();
    }

    /// Undoes the host's changes.
    pub(super) async fn close(&mut self) -> io::Result<()> {
        // A connection leaves its metrics as it closes, so this comes before the flush.
        self.programs.end_all();
        // Closing the shaper's devices is slow, so it must fall to this thread and not to a shared one.
        let _ = self.run(Engine::reset).await;
        let unshaped = self.unshape().await.map_err(io::Error::other);
        if !self.host.has_private_network {
            self.flush(Caches::ALL).await;
        }
        unshaped
    }

    /// Returns those that it could not empty.
    async fn flush(&self, caches: Caches) -> Caches {
        Caches {
            path_mtus: caches.path_mtus && !self.host.flush_path_mtus(&self.netlink).await,
            tcp_metrics: caches.tcp_metrics && self.host.flush_tcp_metrics().is_err(),
        }
    }

    async fn unshape(&mut self) -> Result<(), paddlebench_netem::Error> {
        match self.shaping.take() {
            Some(shaping) => shaping.shaper.remove().await,
            None => Ok(()),
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Outcome<T> {
        Ok(self.engine.as_ref().ok_or(OUT_OF_ORDER)?.run(task).await?)
    }

    fn reply(&self, reply: Reply) {
        // If the channel is closed, the reader is about to find that out too.
        let _ = self.replies.send(reply);
    }
}
