//! Watches the packets of the user's programs, on one thread for all the agent's hosts. The kernel stamps
//! each packet, so the thread only has to read them before the ring is full.

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use paddlebench_control::{
    CAPTURE_LIMIT, CapturedPacket, HostFlows, Outbound, Reply, TrafficReport,
};
use paddlebench_netcode::Time;
use paddlebench_netem::PacketTap;

use crate::clock;
use crate::traffic::FlowTable;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A capture keeps a whole packet, and the start of a batch.
const SNAPSHOT_LENGTH: usize = 1950;
/// The shorter is for the drain, whose end depends on the reports.
const REPORT_INTERVALS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
/// A larger change between the wall clock and the monotonic clock means that the first was stepped.
const CLOCK_STEP_NS: i64 = 200_000;
/// What pcapng stores beside a packet, at most.
const BLOCK_OVERHEAD: usize = 36;

/// The thread runs for as long as this is not empty.
static MONITORS: Mutex<Vec<Weak<Mutex<State>>>> = Mutex::new(Vec::new());

/// Dropping it ends the watch.
pub(super) struct Monitor(Arc<Mutex<State>>);

struct State {
    tap: PacketTap,
    table: FlowTable,
    replies: Outbound<Reply>,
    wall_offset: i64,
    /// How many more bytes may be captured. `None` if no capture was asked for.
    capture_room: Option<usize>,
    next_report: Time,
    window: Option<Range<Time>>,
    /// The kernel's counts of dropped datagrams, at the window's start and at its end.
    socket_drops: [Option<[u64; 2]>; 2],
    /// `snmp` and `snmp6`. They go on showing the namespace in which they were opened.
    counter_files: [Option<File>; 2],
}

impl Monitor {
    pub(super) fn start(
        tap: PacketTap,
        table: FlowTable,
        captures: bool,
        replies: Outbound<Reply>,
    ) -> io::Result<Self> {
        let (wall_offset, next_report) = (clock::wall_offset(), clock::now());
        let capture_room = captures.then_some(CAPTURE_LIMIT);
        let state = State {
            tap,
            table,
            replies,
            wall_offset,
            capture_room,
            next_report,
            window: None,
            socket_drops: [None; 2],
            counter_files: ["snmp", "snmp6"]
                .map(|name| File::open(format!("/proc/thread-self/net/{name}")).ok()),
        };
        let monitor = Self(Arc::new(Mutex::new(state)));
        let mut all = MONITORS.lock().unwrap_or_else(PoisonError::into_inner);
        if all.is_empty() {
            std::thread::Builder::new().name("monitor".to_owned()).spawn(poll_all)?;
        }
        all.push(Arc::downgrade(&monitor.0));
        Ok(monitor)
    }

    pub(super) fn set_window(&self, window: Range<Time>) {
        let mut state = self.state();
        state.window = Some(window.clone());
        state.next_report = state.next_report.min(window.end);
        state.table.set_window(window);
    }

    /// Reports everything up to now, and returns the totals.
    pub(super) fn read(&self) -> HostFlows {
        let mut state = self.state();
        state.next_report = clock::now();
        state.poll();
        let [start, end] = state
            .socket_drops
            .map(|it| it.unwrap_or_else(|| count_socket_drops(&state.counter_files)));
        HostFlows {
            socket_drops: [0, 1].map(|kind| end[kind].saturating_sub(start[kind])),
            strays: state.tap.strays(),
            is_capture_full: state.capture_room == Some(0),
            ..state.table.totals(clock::now())
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn poll_all() {
    super::priority::favour_bulk_work();
    loop {
        let mut all = MONITORS.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|state| state.strong_count() > 0);
        let states = all.clone();
        drop(all);
        if states.is_empty() {
            return;
        }
        let mut pacer = super::priority::Pacer::start();
        for state in states.iter().filter_map(Weak::upgrade) {
            pacer.rest_if_due();
            Monitor(state).state().poll();
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

impl State {
    fn poll(&mut self) {
        let (now, wall_offset) = (clock::now(), clock::wall_offset());
        for (counts, due) in
            self.socket_drops.iter_mut().zip(self.window.iter().flat_map(|it| [it.start, it.end]))
        {
            if now >= due {
                counts.get_or_insert_with(|| count_socket_drops(&self.counter_files));
            }
        }
        let was_stepped = (wall_offset - self.wall_offset).abs() > CLOCK_STEP_NS;
        if was_stepped {
            self.wall_offset = wall_offset;
        }
        let mut packets = Vec::new();
        let missed = self.tap.read(|packet| {
            // It is not known on which side of the step the packet was stamped.
            if was_stepped {
                return self.table.add_missed(1);
            }
            let time = Time(packet.since_epoch.as_nanos() as i64 - self.wall_offset);
            if (packet.is_damaged
                || self.table.add(
                    time,
                    packet.ends,
                    packet.bytes,
                    packet.length,
                    packet.segment_size,
                ))
                && let Some(room) = &mut self.capture_room
            {
                let bytes = &packet.bytes[..packet.bytes.len().min(SNAPSHOT_LENGTH)];
                *room = room.saturating_sub(bytes.len() + BLOCK_OVERHEAD);
                packets.extend((*room > 0).then(|| CapturedPacket {
                    since_epoch: packet.since_epoch,
                    length: packet.length as u32,
                    bytes: bytes.to_vec(),
                }));
            }
        });
        // If the count cannot be read, nothing may rest on the figures either.
        self.table.add_missed(missed.unwrap_or(1));

        if now >= self.next_report || !packets.is_empty() {
            let until_end =
                self.window.as_ref().map_or(Duration::MAX, |window| window.end.since(now));
            self.next_report = now + until_end.clamp(REPORT_INTERVALS[0], REPORT_INTERVALS[1]);
            let settled_until = self.table.oldest_request(now).map_or(now, |began| began.min(now));
            let report = TrafficReport {
                settled_until,
                outcomes: self.table.take_outcomes(),
                marks: self.table.take_marks(),
                packets,
            };
            let _ = self.replies.send(Reply::Traffic(Box::new(report)));
        }
    }
}

/// procfs refuses these files on kernels that no longer have UDP-Lite.
fn count_socket_drops(files: &[Option<File>; 2]) -> [u64; 2] {
    let read = |mut file: &File| file.rewind().and_then(|()| io::read_to_string(file)).ok();
    let [v4, v6] = files.each_ref().map(|file| file.as_ref().and_then(read).unwrap_or_default());
    let mut rows = v4.lines().filter_map(|it| it.strip_prefix("Udp:")).map(str::split_whitespace);
    let of_v4 = rows.next().into_iter().flatten().zip(rows.next().into_iter().flatten());
    let of_v6 =
        v6.lines().filter_map(|it| it.strip_prefix("Udp6")?.split_once(char::is_whitespace));
    let counts = Vec::from_iter(of_v4.chain(of_v6));
    ["RcvbufErrors", "NoPorts"].map(|wanted| {
        counts
            .iter()
            .filter(|(name, _)| *name == wanted)
            .filter_map(|(_, count)| count.trim().parse::<u64>().ok())
            .sum()
    })
}
