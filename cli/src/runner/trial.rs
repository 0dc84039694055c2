//! One attempt at one trial, step by step.

use std::collections::BTreeMap;
use std::io;
use std::path::Path as FilePath;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use paddlebench_agent::Token;
use paddlebench_agent::control::{Origin, Preparation, Reply, Request, Schedule};
use paddlebench_netcode::{HostId, Setup, TransportKind};
use paddlebench_netem::{Link, Path};
use paddlebench_results::{Attempt, Circumstances, LinkRecord, Tally};
use paddlebench_scenario::{Links, Trial};
use tokio::time::{Instant, timeout_at};

use super::probing;
use super::records::{self, Records};
use super::rig::Rig;

/// Why a trial did not reach its end.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cut {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Lab(#[from] paddlebench_lab::Error),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

/// Also says whether the lab can be used again.
pub(super) async fn attempt(
    rig: &mut Rig,
    trial: &Trial<'_>,
    number: u32,
    scratch: &FilePath,
) -> anyhow::Result<(Attempt, bool)> {
    let on_disk = || format!("cannot keep a trial's records in {}", scratch.display());
    let mut steps = Steps::new(rig, trial, number, scratch).with_context(on_disk)?;
    let outcome = steps.take().await;
    let Records { mut known, tally } = steps.records;
    known.failure = match outcome {
        Ok(()) => None,
        Err(cut @ (Cut::Invalid(_) | Cut::Lab(paddlebench_lab::Error::Died { .. }))) => {
            Some(cut.to_string())
        }
        Err(Cut::Lab(error)) => return Err(error.into()),
        Err(Cut::Disk(error)) => return Err(error).with_context(on_disk),
    };
    let lab_is_sound = known.failure.is_none();
    Ok((tally.conclude(trial, known).with_context(on_disk)?, lab_is_sound))
}

/// Connects the hosts of `setup`'s layout, over links whose shaping takes up to `transit`.
pub(super) async fn connect(
    rig: &mut Rig,
    protocol: &str,
    setup: &Setup,
    transit: Duration,
) -> Result<(), Cut> {
    let (hosts, token) = (setup.layout.hosts(), Token::generate()?);
    let prepare = |&me: &HostId| {
        let (protocol, setup) = (protocol.to_owned(), Setup { me, ..setup.clone() });
        (me, Request::Prepare(Box::new(Preparation { protocol, setup, token })))
    };
    rig.lab.ask(hosts.iter().map(prepare)).await?;
    let handshakes = Duration::from_millis(10) * setup.layout.edges.len() as u32;
    let within = Duration::from_secs(4) + handshakes + 6 * (transit + rig.longest_path());
    for (host, reply) in rig.lab.ask_each(&hosts, Request::Connect(within)).await? {
        if let Reply::Unconnected(neighbours) = reply
            && let Some(&neighbour) = neighbours.first()
        {
            let protocol =
                if setup.options.transport() == TransportKind::Tcp { "tcp" } else { "udp" };
            return Err(Cut::Invalid(rig.unreachable(
                host.min(neighbour),
                host.max(neighbour),
                protocol,
            )));
        }
    }
    Ok(())
}

pub(super) struct Steps<'a> {
    pub(super) rig: &'a mut Rig,
    trial: &'a Trial<'a>,
    hosts: Vec<HostId>,
    links: Links,
    records: Records,
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        rig: &'a mut Rig,
        trial: &'a Trial<'a>,
        number: u32,
        scratch: &FilePath,
    ) -> io::Result<Self> {
        let links = trial.network.links(&trial.scenario.hosts);
        let layout = trial.layout(&links, |from, to| rig.path(from, to));
        let shaping = layout.directions().filter(|(from, to)| links.get(*from, *to).is_shaped());
        let known = Circumstances {
            attempt: number,
            started: SystemTime::now(),
            backend: rig.backend.name.to_owned(),
            shaper: rig.shaper_names(shaping.map(|(from, _)| from)),
            layout: layout.clone(),
            links: Vec::new(),
            clock_error: None,
            failure: None,
        };
        let records = Records { known, tally: Tally::new(scratch)? };
        Ok(Self { rig, trial, hosts: layout.hosts(), links, records })
    }

    pub(super) async fn prepare(&mut self) -> Result<(), Cut> {
        self.shape().await?;
        self.connect().await?;
        // Loss comes on last, so that probes and handshakes never wait for a lost packet.
        let mut lossy = self.paths(|link| link);
        lossy.retain(|_, paths| paths.iter().any(|path| path.link != path.link.lossless()));
        self.rig
            .lab
            .ask(lossy.into_iter().map(|(host, paths)| (host, Request::Reshape(paths))))
            .await?;
        Ok(())
    }

    async fn take(&mut self) -> Result<(), Cut> {
        self.prepare().await?;
        let clocks_used = self.rig.clocks.clone();
        let deadline = self.start().await?;
        self.listen(deadline).await?;
        self.collect().await?;
        self.rig.lab.ask_each(&self.hosts, Request::Reset).await?;

        let players = &self.records.known.layout.players;
        probing::unshaped(self.rig, players, &[]).await?;
        self.records.known.clock_error = self.rig.clocks.bound_since(&clocks_used, players);
        Ok(())
    }

    async fn shape(&mut self) -> Result<(), Cut> {
        let before =
            probing::unshaped(self.rig, &self.hosts, &self.records.known.layout.edges).await?;
        self.records.known.links =
            records::of_links(&self.records.known.layout, &self.links, |direction| {
                before[&direction].median
            });
        let shape = |(host, paths)| (host, Request::Shape(self.rig.shapers[&host], paths));
        let requests: Vec<_> = self.paths(Link::lossless).into_iter().map(shape).collect();
        self.rig.lab.ask(requests).await?;
        probing::shaped(
            self.rig,
            &mut self.records.known.links,
            &before,
            &self.trial.scenario.validity,
        )
        .await
    }

    /// Each host's shaped directions, in the order of the link records.
    pub(super) fn paths(&self, adjust: impl Fn(Link) -> Link) -> BTreeMap<HostId, Vec<Path>> {
        let mut paths: BTreeMap<HostId, Vec<Path>> = BTreeMap::new();
        for LinkRecord { from, to, link, .. } in
            self.records.known.links.iter().filter(|record| record.link.is_shaped())
        {
            let seed = self.trial.link_seed(*from, *to);
            let path = Path { peer: self.rig.lab.host(*to).address, link: adjust(*link), seed };
            paths.entry(*from).or_default().push(path);
        }
        paths
    }

    async fn connect(&mut self) -> Result<(), Cut> {
        const HANDSHAKE_BYTES: usize = 1500;
        let transit = |LinkRecord { link, .. }: &LinkRecord| {
            let sending = link.bottleneck.map(|neck| neck.bandwidth.time_for(HANDSHAKE_BYTES));
            link.delay + 4 * link.jitter + sending.unwrap_or_default()
        };
        let transit = self.records.known.links.iter().map(transit).max().unwrap_or_default();
        let setup = self.trial.setup(HostId(0), self.records.known.measured_layout());
        connect(self.rig, self.trial.point.protocol.name, &setup, transit).await
    }

    /// Gives the time at which the drain is over at the latest.
    pub(super) async fn start(&mut self) -> Result<Instant, Cut> {
        let asked = Instant::now();
        let clocks = self.rig.lab.ask_each(&self.hosts, Request::ReadClock).await?;
        let Some((reference, Reply::Clock(reading))) = clocks.into_iter().next() else {
            return Err(Cut::Invalid("no host told its time".to_owned()));
        };
        // Long enough for every host to hear of the start before it comes.
        let notice = 3 * asked.elapsed() + Duration::from_millis(10);
        let start = |host: &HostId| {
            Some((*host, Request::Start(self.schedule(*host, reference, reading + notice)?)))
        };
        let requests: Option<Vec<_>> = self.hosts.iter().map(start).collect();
        let requests =
            requests.ok_or(Cut::Invalid("the hosts' clocks could not be compared".to_owned()))?;

        let scenario = self.trial.scenario;
        let drain =
            self.trial.drain(&self.records.known.layout, &self.links, self.rig.longest_path());
        let until_last_tick = scenario.warmup + scenario.duration + 4 * scenario.tick_rate.period();
        let deadline = Instant::now() + notice + until_last_tick + drain;
        self.records.known.started = SystemTime::now() + notice + scenario.warmup;
        self.rig.lab.ask(requests).await?;
        Ok(deadline)
    }

    async fn listen(&mut self, deadline: Instant) -> Result<(), Cut> {
        let mut draining = self.hosts.len();
        while draining > 0
            && let Ok(record) = timeout_at(deadline, self.rig.lab.next_record()).await
        {
            match record? {
                (_, Reply::Drained) => draining -= 1,
                (host, record) => self.records.file(host, record)?,
            }
        }
        self.rig.lab.ask_each(&self.hosts, Request::Stop).await?;
        Ok(())
    }

    /// Each host's own start is fixed on its own clock first; others then see that very instant
    /// through their one direct estimate, so that errors do not add up along the way.
    fn schedule(
        &self,
        me: HostId,
        reference: HostId,
        start: paddlebench_netcode::Time,
    ) -> Option<Schedule> {
        let clocks = &self.rig.clocks;
        let mut origins = vec![Origin::default(); self.trial.scenario.hosts.count()];
        for &host in &self.hosts {
            let own_first_tick =
                clocks.mapping(reference, host)?.apply(start) + self.trial.phase(host);
            let to_me = clocks.mapping(host, me)?;
            origins[host.index()] =
                Origin { first_tick: to_me.apply(own_first_tick), skew: to_me.skew };
        }
        Some(Schedule {
            origins,
            window: self.trial.window(),
            spin: self.rig.spin(me, self.wakes_per_second()),
        })
    }

    /// Roughly, for an average host: its ticks, and its shaper's releases.
    fn wakes_per_second(&self) -> f64 {
        let released =
            self.records.known.links.iter().filter(|record| record.link.is_shaped()).count();
        let per_link = match self.trial.point.protocol.has_receive_queue {
            true => self.records.known.layout.players.len() as f64,
            false => 2.0,
        };
        self.trial.scenario.tick_rate.hertz()
            * (1.0 + per_link * released as f64 / self.hosts.len() as f64)
    }

    /// A few hosts at a time, so that only their histograms are in memory at once.
    async fn collect(&mut self) -> Result<(), Cut> {
        let batch = if self.rig.backend.has_real_paths { 16 } else { 2 };
        for hosts in self.hosts.clone().chunks(batch) {
            let closing = self.rig.lab.ask_each(hosts, Request::Collect).await?;
            for (host, record) in self.rig.lab.take_records().into_iter().chain(closing) {
                self.records.file(host, record)?;
            }
        }
        Ok(())
    }
}
