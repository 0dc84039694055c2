//! Hosts that follow a script, on tokio's clock.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use paddlebench_control::{
    Accounts, Chunk, Delivery, Ending, FromProgram, Phase, ProbeRound, ProbeSample, Reply, Request,
    Schedule, Stream, ToProgram,
};
use paddlebench_lab::{Error, Host, LabSpec};
use paddlebench_model::{RunAddresses, StageCounters, StageId, TrialCounters};
use paddlebench_netcode::{HostId, InputId, Tick, Time};
use tokio::time::{Instant, sleep_until};

use crate::hosts::{HostProvider, Hosts, Pending, Replies};
use crate::simulator::describe_hosts;

pub(super) const WARMUP: Duration = Duration::from_secs(1);
pub(super) const WINDOW: Duration = Duration::from_secs(60);

/// What the second of two hosts does in one attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Behaviour {
    #[default]
    Healthy,
    /// Its last input arrives this long after the window.
    DrainsAfter(Duration),
    /// Its last input never arrives.
    NeverDrains,
    /// It stalls for a second, and skips its drain.
    Stalls,
    /// Its shaper adds no delay.
    IgnoresShaping,
    RefusesShaping,
    DiesInWindow,
    ProgramCrashes,
}

/// What is to happen, and what did.
#[derive(Default)]
pub(super) struct Script {
    /// One for each attempt; after the last, hosts are healthy.
    pub(super) behaviours: VecDeque<Behaviour>,
    pub(super) opened: usize,
    pub(super) closed: usize,
    /// For each attempt that was stopped, how long after its window that was.
    pub(super) drains: Vec<Duration>,
}

pub(super) struct InMemory(pub(super) Rc<RefCell<Script>>);

impl HostProvider for InMemory {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn open<'a>(
        &'a self,
        spec: &'a LabSpec,
        _: &'a paddlebench_lab::Packing,
    ) -> Pending<'a, Box<dyn Hosts>> {
        self.0.borrow_mut().opened += 1;
        let hosts = InMemoryHosts {
            script: self.0.clone(),
            hosts: describe_hosts(&spec.hosts),
            behaviour: Behaviour::Healthy,
            delays: BTreeMap::new(),
            programs: BTreeMap::new(),
            schedule: Schedule::default(),
            window_end: Instant::now(),
            upcoming: Vec::new(),
            records: VecDeque::new(),
        };
        Box::pin(async { Ok(Box::new(hosts) as Box<dyn Hosts>) })
    }
}

const SCRIPTED: HostId = HostId(1);

struct InMemoryHosts {
    script: Rc<RefCell<Script>>,
    hosts: Vec<Host>,
    behaviour: Behaviour,
    /// By sender, the delay of its shaped path.
    delays: BTreeMap<HostId, Duration>,
    /// The number of each host's program.
    programs: BTreeMap<HostId, u32>,
    schedule: Schedule,
    window_end: Instant,
    /// Records that are still to come; `None` is the host's death.
    upcoming: Vec<(Instant, HostId, Option<Reply>)>,
    records: VecDeque<(HostId, Reply)>,
}

impl InMemoryHosts {
    fn handle(&mut self, host: HostId, request: Request) -> Result<Reply, Error> {
        match request {
            Request::Probe(round) => return Ok(self.probe(&round)),
            Request::Shape(_, plan) => {
                if host == SCRIPTED {
                    self.behaviour =
                        self.script.borrow_mut().behaviours.pop_front().unwrap_or_default();
                }
                match self.behaviour_of(host) {
                    Behaviour::RefusesShaping => {
                        return Err(Error::Refused { host: "h2".into(), cause: "no netem".into() });
                    }
                    Behaviour::IgnoresShaping => {}
                    _ => _ = self.delays.insert(host, plan.stages[0].link.delay),
                }
            }
            Request::ReadClock => return Ok(Reply::Clock(Time(0))),
            Request::Start(schedule) => self.start(host, schedule),
            Request::Stop if host == SCRIPTED => {
                self.script.borrow_mut().drains.push(self.window_end.elapsed())
            }
            Request::Collect => return Ok(self.collect(host)),
            Request::Reset => {
                self.delays.clear();
                self.upcoming.clear();
            }
            _ => {}
        }
        Ok(Reply::Done)
    }

    fn behaviour_of(&self, host: HostId) -> Behaviour {
        if host == SCRIPTED { self.behaviour } else { Behaviour::Healthy }
    }

    fn delay_from(&self, sender: HostId) -> Duration {
        self.delays.get(&sender).copied().unwrap_or_default()
    }

    fn probe(&self, round: &ProbeRound) -> Reply {
        let sender = round.peers[0];
        let sample = |number| ProbeSample {
            number,
            sent: Time(0),
            received: Time(0) + self.delay_from(sender),
        };
        Reply::Probes(vec![(sender, (0..round.count).map(sample).collect())])
    }

    fn start(&mut self, host: HostId, schedule: Schedule) {
        (self.schedule, self.window_end) = (schedule, Instant::now() + WARMUP + WINDOW);
        let (end, middle) = (self.window_end, self.window_end - WINDOW / 2);
        let (due, record) = match self.behaviour_of(host) {
            Behaviour::DrainsAfter(wait) => (end + wait, Some(Reply::Drained)),
            Behaviour::NeverDrains => return,
            Behaviour::Stalls => (end, Some(Reply::GaveUp)),
            Behaviour::DiesInWindow => (middle, None),
            Behaviour::ProgramCrashes => (
                middle,
                Some(Reply::Program(self.programs[&host], FromProgram::Ended(Ending::Code(7)))),
            ),
            _ => (end, Some(Reply::Drained)),
        };
        self.upcoming.push((due, host, record));
    }

    /// Reports one input a tick from the other host, each delivered after the link's delay.
    fn collect(&mut self, host: HostId) -> Reply {
        let (origin, behaviour) = (HostId(1 - host.0), self.behaviour_of(host));
        let mut accounts = Accounts::new(host, true);
        let ticks = self.schedule.window.start.0..self.schedule.window.end.0;
        for tick in ticks.clone() {
            accounts.send(Phase::Window(Default::default()), 1);
            if behaviour != Behaviour::NeverDrains || tick + 1 < ticks.end {
                let (id, at) =
                    (InputId { origin, tick: Tick(tick) }, Time(0) + self.delay_from(origin));
                let phase = Phase::Window(Default::default());
                accounts.deliver(
                    Delivery { id, at, forced: false, tied: false },
                    [(phase, Time(0))].into_iter(),
                );
            }
        }
        let (slices, pairs, mut record) = accounts.finish();
        if behaviour == Behaviour::Stalls {
            record.stall = Duration::from_secs(1);
        }
        self.records.extend(slices.into_iter().map(|slice| (host, Reply::Slice(slice.into()))));
        self.records.extend(pairs.into_iter().map(|pair| (host, Reply::Pair(pair.into()))));
        let counters = StageCounters { offered: ticks.len() as u64, ..StageCounters::default() };
        Reply::Record(
            record.into(),
            [(StageId::Path(host, origin), TrialCounters { window: counters, whole: counters })]
                .into(),
        )
    }
}

impl Hosts for InMemoryHosts {
    fn all(&self) -> &[Host] {
        &self.hosts
    }

    fn addresses(&self) -> RunAddresses {
        paddlebench_agent::Simulation::addresses(Default::default(), self.hosts.len())
    }

    fn tell(&mut self, host: HostId, request: Request) {
        if let Request::Program(number, ToProgram::Start(_)) = request {
            self.programs.insert(host, number);
            let ready = Chunk {
                read: Time(0),
                stream: Stream::Stdout,
                bytes: b"{\"ready\": true}\n".into(),
            };
            self.upcoming.push((
                Instant::now(),
                host,
                Some(Reply::Program(number, FromProgram::Output(vec![ready]))),
            ));
        }
    }

    fn ask(&mut self, requests: Vec<(HostId, Request)>) -> Pending<'_, Replies> {
        let replies =
            requests.into_iter().map(|(host, request)| Ok((host, self.handle(host, request)?)));
        Box::pin(std::future::ready(replies.collect()))
    }

    fn next_record(&mut self) -> Pending<'_, (HostId, Reply)> {
        Box::pin(async {
            self.upcoming.sort_by_key(|(due, ..)| *due);
            let Some((due, ..)) = self.upcoming.first() else {
                return std::future::pending().await;
            };
            sleep_until(*due).await;
            match self.upcoming.remove(0) {
                (_, host, Some(record)) => Ok((host, record)),
                (_, _, None) => {
                    Err(Error::Died { host: "h2".into(), cause: "killed by signal 9".into() })
                }
            }
        })
    }

    fn take_records(&mut self) -> VecDeque<(HostId, Reply)> {
        std::mem::take(&mut self.records)
    }

    fn close(self: Box<Self>) -> LocalBoxFuture<'static, ()> {
        self.script.borrow_mut().closed += 1;
        Box::pin(async {})
    }
}
