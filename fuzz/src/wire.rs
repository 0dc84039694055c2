//! What comes from another process or from the kernel.

use std::sync::LazyLock;
use std::time::Duration;

use paddlebench_control::{HostRecord, PairRecord, Reply, Request, Schedule, Slice, ToProgram};
use paddlebench_netcode::{HostId, Outbox, Peer, Tick, Time};
use paddlebench_scenario::{Scenario, Selector, Source};

const PROTOCOLS: &str = "hosts: 3\nnetworks: { bare: {} }
workloads:
  - { protocol: arrow, flush: [all, stale, partial], queue: [paper, tails], predecessor_window: 3 }
  - { protocol: client-server, transport: [quic, udp], send: [every-tick, on-change] }
  - { protocol: probe }
  - { protocol: sequencer }
  - { protocol: flood }
  - { protocol: lockstep }";

static SCENARIO: LazyLock<Scenario> = LazyLock::new(|| {
    Scenario::parse(&Source::new("fuzz", PROTOCOLS.as_bytes())).expect("it is valid")
});

pub(crate) fn control(bytes: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .expect("it needs no files");
    runtime.block_on(async {
        let (mut requests, _) =
            paddlebench_control::open::<_, Request, ()>(bytes, tokio::io::sink());
        let (mut replies, _) = paddlebench_control::open::<_, Reply, ()>(bytes, tokio::io::sink());
        while requests.receive().await.is_ok() {}
        while replies.receive().await.is_ok() {}
    });
}

pub(crate) fn control_seeds() -> Vec<Vec<u8>> {
    let mut pair = PairRecord::new(HostId(1));
    for tick in 1..9 {
        pair.record(Tick(tick), Duration::from_micros(100 << tick));
    }
    let slice = Slice { latency: pair.latency.clone(), ..Slice::default() };
    let record = Reply::Record(Box::<HostRecord>::default(), Default::default());
    let replies =
        [Reply::Pair(pair.into()), Reply::Slice(slice.into()), record, Reply::Failed("why".into())];
    let requests =
        [Request::Start(Schedule::default()), Request::Program(1, ToProgram::Input(vec![7; 9]))];
    let bodies = replies
        .iter()
        .flat_map(postcard::to_stdvec)
        .chain(requests.iter().flat_map(postcard::to_stdvec));
    bodies.map(|body| [&(body.len() as u32).to_be_bytes()[..], &body, &[0; 4]].concat()).collect()
}

fn peers(point: usize) -> Vec<Box<dyn Peer>> {
    let trials = SCENARIO.trials(&Selector::default());
    let trial = trials[point % trials.len()];
    let layout = trial.layout(&trial.network.spec(&SCENARIO.hosts), |_, _| Duration::ZERO);
    SCENARIO
        .hosts
        .ids()
        .filter_map(|me| Some(trial.point.kind.protocol()?.build(&trial.setup(me, layout.clone()))))
        .collect()
}

/// The first byte picks the protocol. Then each message has a byte for its receiver and one for its
/// length, and the receiver ticks after it. Every protocol joins the first host to the second.
pub(crate) fn protocols(bytes: &[u8]) {
    let Some((point, mut rest)) = bytes.split_first() else { return };
    let (mut peers, mut ticks, out) =
        (peers(usize::from(*point)), [Tick(0); 2], &mut Outbox::default());
    let mut now = Time(0);
    while let [to, length, more @ ..] = rest {
        let (to, message) = (usize::from(to % 2), &more[..more.len().min(usize::from(*length))]);
        (rest, now) = (&more[message.len()..], now + Duration::from_millis(40));
        let _ = peers[to].handle_message(now, HostId(1 - to as u16), message, out);
        peers[to].handle_tick(now, ticks[to], out);
        peers[to].handle_timeout(now, out);
        ticks[to] = ticks[to].next();
        out.clear();
    }
}

/// What the first two hosts really say to each other.
pub(crate) fn protocol_seeds() -> Vec<Vec<u8>> {
    let conversation = |point: usize| {
        let (mut peers, mut bytes) = (peers(point), vec![point as u8]);
        for (tick, from) in (0..8).flat_map(|tick| [(tick, 0), (tick, 1)]) {
            let (mut said, mut answered) = (Outbox::default(), Outbox::default());
            peers[from].handle_tick(Time(0), Tick(tick), &mut said);
            for (_, message) in said.messages().filter(|(to, _)| to.index() == 1 - from) {
                let _ = peers[1 - from].handle_message(
                    Time(0),
                    HostId(from as u16),
                    message,
                    &mut answered,
                );
            }
            for (to, message) in
                said.messages().chain(answered.messages()).filter(|(to, _)| to.index() < 2)
            {
                bytes.extend([&[to.0 as u8, message.len() as u8], message].concat());
            }
        }
        bytes
    };
    (0..SCENARIO.points.len()).map(conversation).collect()
}

/// A netem's options, a qdisc that has them, a link, and an error with the kernel's words.
pub(crate) fn netlink_seeds() -> Vec<Vec<u8>> {
    let attribute = |kind: u16, value: &[u8]| {
        [&(value.len() as u16 + 4).to_ne_bytes(), &kind.to_ne_bytes(), value].concat()
    };
    let message = |kind: u16, body: &[u8]| {
        [&(body.len() as u32 + 16).to_ne_bytes()[..], &kind.to_ne_bytes(), &[0; 10], body].concat()
    };
    let bursts = attribute(5, &attribute(2, &[1; 16]));
    let netem = [
        vec![1; 24],
        attribute(10, &[2; 8]),
        attribute(11, &[3; 8]),
        attribute(6, &[4; 16]),
        bursts,
    ]
    .concat();
    let counters = attribute(7, &[attribute(1, &[1; 16]), attribute(3, &[1; 20])].concat());
    vec![
        message(
            36,
            &[vec![0; 20], attribute(1, b"netem\0\0\0"), attribute(2, &netem), counters].concat(),
        ),
        message(16, &[vec![0; 16], attribute(3, b"eth\0"), attribute(4, &[5; 4])].concat()),
        message(2, &[&(-22i32).to_ne_bytes()[..], &[0; 16], &attribute(1, b"bad\0")].concat()),
        netem,
    ]
}
