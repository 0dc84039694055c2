use std::collections::BTreeMap;
use std::time::Duration;

use paddlebench_netcode::*;

pub(crate) const RATE: Rate = Rate::whole(60);

pub(crate) fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

pub(crate) struct Game {
    pub(crate) layout: Layout,
    pub(crate) peers: Vec<Box<dyn Peer>>,
    phases: Vec<Duration>,
    /// What each host observed, and when.
    pub(crate) events: Vec<Vec<(Time, Event)>>,
}

enum Step {
    Tick(Tick),
    Message(HostId, Vec<u8>),
}

impl Game {
    pub(crate) fn new(
        protocol: &str,
        hosts: usize,
        given: &[(&str, Value)],
        delays: Delays,
        seed: u64,
    ) -> Self {
        let protocol = Protocol::named(protocol).unwrap();
        let mut options = Options::default();
        for (key, value) in given.iter() {
            options.set(key, value.clone());
        }
        let options = protocol.resolve(options, hosts, RATE).unwrap();
        let layout = protocol.layout(&options, hosts, delays);
        let seed = Seed(seed);
        let build = |me| {
            let (layout, options) = (layout.clone(), options.clone());
            let (warmup, countdown) = (ms(100), ms(100));
            protocol.build(&Setup { me, layout, options, seed, tick_rate: RATE, warmup, countdown })
        };
        let phase = |host| RATE.period().mul_f64(seed.derive("phase", host as u64).fraction());
        Self {
            peers: HostId::all(hosts).map(build).collect(),
            phases: (0..hosts).map(phase).collect(),
            events: vec![Vec::new(); hosts],
            layout,
        }
    }

    pub(crate) fn due(&self, id: InputId) -> Time {
        Time(0) + self.phases[id.origin.index()] + RATE.offset(id.tick)
    }

    /// Plays `ticks` ticks and runs until nothing is left. `link` loses a message with `None`.
    pub(crate) fn run(
        mut self,
        ticks: u32,
        mut link: impl FnMut(HostId, HostId) -> Option<Duration>,
    ) -> Self {
        let mut agenda = BTreeMap::new();
        let mut serial = 0..;
        for origin in HostId::all(self.peers.len()) {
            for tick in (0..ticks).map(Tick) {
                let due = self.due(InputId { origin, tick });
                agenda.insert((due, serial.next()), (origin, Step::Tick(tick)));
            }
        }
        loop {
            let timers = (0..).map(HostId).zip(&self.peers);
            let timer = timers.filter_map(|(host, peer)| Some((peer.poll_timeout()?, host))).min();
            let next = agenda.keys().next().map(|(time, _)| *time);
            let mut out = Outbox::default();
            let (now, host) = match timer.filter(|(due, _)| next.is_none_or(|next| *due < next)) {
                Some((now, host)) => {
                    self.peers[host.index()].handle_timeout(now, &mut out);
                    (now, host)
                }
                None => {
                    let Some(((now, _), (host, step))) = agenda.pop_first() else { return self };
                    let peer = &mut self.peers[host.index()];
                    match step {
                        Step::Tick(tick) => peer.handle_tick(now, tick, &mut out),
                        Step::Message(from, bytes) => {
                            peer.handle_message(now, from, &bytes, &mut out).unwrap();
                        }
                    }
                    (now, host)
                }
            };
            self.events[host.index()].extend(out.events().iter().map(|event| (now, *event)));
            for (to, bytes) in out.messages() {
                if let Some(delay) = link(host, to) {
                    let step = Step::Message(host, bytes.to_vec());
                    agenda.insert((now + delay, serial.next()), (to, step));
                }
            }
        }
    }

    /// Each delivery at `host`: the input, its latency, and whether it was forced.
    pub(crate) fn deliveries(&self, host: HostId) -> Vec<(InputId, Duration, bool)> {
        let deliveries = |&(now, event): &(Time, Event)| {
            let (InputId { origin, tick }, count, forced) = match event {
                Event::Delivered { id, forced, .. } => (id, 1, forced),
                Event::DeliveredTogether { first, count, .. } => (first, count, false),
                _ => return Vec::new(),
            };
            let ids = (tick.0..tick.0 + count).map(|tick| InputId { origin, tick: Tick(tick) });
            ids.map(|id| (id, now.since(self.due(id)), forced)).collect()
        };
        self.events[host.index()].iter().flat_map(deliveries).collect()
    }
}
