use std::net::Ipv4Addr;

use etherparse::{IpFragOffset, IpNumber, Ipv4Header, TcpHeader, UdpHeader};
use paddlebench_control::OutcomeKind::{self, *};
use paddlebench_model::{Doubt, Statistic};
use proptest::prelude::*;

use super::*;

const CLIENT: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const SERVER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const HELLO: &[u8] = &[22, 3, 1, 0, 3, 1, 0, 0];
const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n";
/// `ChangeCipherSpec`, and the header of a `Finished` record of 53 bytes.
const FINISHED: &[u8] = &[20, 3, 3, 0, 1, 1, 23, 3, 3, 0, 53];
const ENCRYPTED: &[u8] = &[23, 3, 3, 1, 0, 7, 7];

fn host(address: Ipv4Addr) -> Endpoint {
    Endpoint::Host(HostId(u16::from(address == SERVER)))
}

fn hosts_of(packet: &[u8]) -> [Endpoint; 2] {
    let (header, _) = Ipv4Header::from_slice(packet).unwrap();
    [header.source, header.destination].map(|address| host(address.into()))
}

fn at(ms: i64) -> Time {
    Time(ms * 1_000_000)
}

fn ip_packet(from: Ipv4Addr, to: Ipv4Addr, protocol: u8, body: &[u8]) -> Ipv4Header {
    Ipv4Header::new(body.len() as u16, 64, IpNumber(protocol), from.octets(), to.octets()).unwrap()
}

/// A connection as its client's host sees it. Sequence numbers start just below their wrap-around.
struct Conversation {
    table: FlowTable,
    /// The next sequence number of the client, and of the server.
    next: [u32; 2],
}

impl Conversation {
    /// Connects from 0 ms to 80 ms.
    fn new() -> Self {
        let mut this = Self::unanswered();
        this.server(80, "SA", b"");
        this
    }

    fn unanswered() -> Self {
        let mut this = Self { table: FlowTable::new(HostId(0), vec![22]), next: [u32::MAX - 3; 2] };
        this.table.set_window(at(0)..at(1000));
        this.client(0, "S", b"");
        this
    }

    fn segment(&mut self, side: usize, flags: &str, payload: &[u8]) -> Vec<u8> {
        let ends = [(CLIENT, 5000), (SERVER, 6379)];
        let (from, to) = (ends[side], ends[1 - side]);
        let mut tcp = TcpHeader::new(from.1, to.1, self.next[side], 1000);
        tcp.acknowledgment_number = self.next[1 - side];
        [tcp.syn, tcp.ack, tcp.fin, tcp.rst] = ['S', 'A', 'F', 'R'].map(|it| flags.contains(it));
        let used = payload.len() as u32 + u32::from(tcp.syn || tcp.fin);
        self.next[side] = self.next[side].wrapping_add(used);
        let body = [&tcp.to_bytes()[..], payload].concat();
        [&ip_packet(from.0, to.0, TCP, &body).to_bytes()[..], &body].concat()
    }

    fn see(&mut self, ms: i64, packet: &[u8]) {
        assert!(self.table.add(
            at(ms),
            hosts_of(packet),
            &packet[..packet.len().min(1950)],
            packet.len(),
            0
        ));
    }

    fn client(&mut self, ms: i64, flags: &str, payload: &[u8]) -> Vec<u8> {
        let packet = self.segment(0, flags, payload);
        self.see(ms, &packet);
        packet
    }

    fn server(&mut self, ms: i64, flags: &str, payload: &[u8]) {
        let packet = self.segment(1, flags, payload);
        self.see(ms, &packet);
    }

    fn outcomes(&mut self) -> Vec<(i64, i64, OutcomeKind)> {
        let all = [self.table.take_outcomes(), self.table.totals(at(1000)).open_requests].concat();
        all.iter().map(|it| (it.began.0 / 1_000_000, it.ended.0 / 1_000_000, it.kind)).collect()
    }
}

#[test]
fn a_response_runs_from_the_first_byte_to_the_last_through_losses() {
    let mut talk = Conversation::new();
    let lost = talk.client(100, "A", b"first half");
    talk.client(101, "A", b"second half");
    talk.see(400, &lost);
    talk.server(480, "A", b"");
    let overtaken = talk.segment(1, "A", b"the reply's start");
    talk.server(500, "AF", b"and its end");
    talk.see(700, &overtaken);
    assert_eq!(talk.outcomes(), [(100, 700, Answered)]);

    let totals = talk.table.totals(at(2000));
    let [(key, sent)] = &totals.sent[..] else { panic!("{totals:?}") };
    assert_eq!((key.from, key.to), ((host(CLIENT), 0), (host(SERVER), 6379)));
    assert_eq!((sent.packets, sent.bytes, sent.retransmissions), (4, 4 * 40 + 31, 1));
    assert_eq!(sent.connections, 1);
    assert_eq!(sent.connect_times.get(Statistic::Mean).map(f64::round), Some(80.0));
    assert_eq!(totals.silences[&(host(SERVER), TCP, 6379)], Duration::from_millis(400));
}

#[test]
fn a_greeting_that_crossed_the_request_is_not_its_reply() {
    let mut talk = Conversation::new();
    let (before, push) = (talk.next[1], talk.segment(1, "A", b"hello"));
    let after = std::mem::replace(&mut talk.next[1], before);
    talk.client(100, "A", b"get");
    talk.see(105, &push);
    talk.next[1] = after;
    talk.server(180, "A", b"value");
    assert_eq!(talk.outcomes(), [(100, 180, Answered)]);
}

#[test]
fn a_request_with_no_reply_is_counted_however_it_ends_unless_it_is_a_goodbye() {
    let ending = |end: fn(&mut Conversation)| {
        let mut talk = Conversation::new();
        talk.client(100, "A", b"get");
        talk.server(180, "A", b"value");
        talk.client(200, "A", b"quit");
        end(&mut talk);
        talk.outcomes().split_off(1)
    };
    assert_eq!(ending(|_| {}), [(200, 1000, Unanswered)]);
    assert_eq!(ending(|talk| talk.server(280, "R", b"")), [(200, 280, Unanswered)]);
    assert_eq!(ending(|talk| talk.server(280, "AF", b"")), [(200, 280, Unanswered)]);
    let gives_up = |talk: &mut Conversation| {
        talk.client(500, "AF", b"");
        talk.server(580, "AF", b"");
    };
    assert_eq!(ending(gives_up), [(200, 580, Unanswered)]);
    let says_goodbye = |talk: &mut Conversation| {
        talk.client(200, "AF", b"");
        talk.server(280, "AF", b"");
    };
    assert_eq!(ending(says_goodbye), []);
    let resets_after_goodbye = |talk: &mut Conversation| {
        talk.client(200, "AF", b"");
        talk.client(280, "R", b"");
    };
    assert_eq!(ending(resets_after_goodbye), []);

    let mut refused = Conversation::unanswered();
    assert_eq!(refused.outcomes(), [(0, 1000, NotConnected)]);
    refused.server(80, "AR", b"");
    assert_eq!(refused.outcomes(), [(0, 80, NotConnected)]);
}

/// A TLS record of data with this length.
fn record(length: u16) -> Vec<u8> {
    [&[23, 3, 3][..], &length.to_be_bytes(), &vec![7; length.into()]].concat()
}

#[test]
fn a_first_tls_exchange_has_a_time_only_if_more_than_tickets_came() {
    let first_exchange = |hello: &[u8], reply: &[u8]| {
        let mut talk = Conversation::new();
        talk.client(80, "A", hello);
        talk.server(160, "A", &[22; 900]);
        talk.client(161, "A", &[FINISHED, &[7; 53], ENCRYPTED].concat());
        talk.server(241, "A", &record(250));
        talk.server(241, "A", &record(250));
        talk.server(300, "A", reply);
        talk.client(410, "A", &record(19));
        talk.outcomes()
    };
    assert_eq!(first_exchange(HELLO, &record(40)), [(161, 300, Answered)]);
    assert_eq!(first_exchange(HELLO, &record(19)), [(161, 1000, Unknown(Doubt::TlsTickets))]);
    let with_h2 = b"\x16\x03\x01\x00\x0a\x01\x00\x10\x00\x05\x00\x03\x02h2";
    assert_eq!(first_exchange(with_h2, &record(40))[0], (161, 161, Unknown(Doubt::Http2)));
}

#[test]
fn overlapping_requests_and_a_server_that_pushes_have_no_times() {
    let mut pipelined = Conversation::new();
    for ms in [100, 120] {
        pipelined.client(ms, "A", b"get");
    }
    pipelined.server(600, "A", b"first");
    pipelined.client(601, "A", b"get");
    pipelined.server(620, "A", b"second");
    assert_eq!(
        Vec::from_iter(pipelined.outcomes().iter().map(|it| it.2)),
        [Unknown(Doubt::Overlap); 3]
    );
    let mut pushed = Conversation::new();
    pushed.client(100, "A", b"get");
    for ms in [120, 140, 160] {
        pushed.server(ms, "A", b"news");
    }
    assert_eq!(pushed.outcomes(), [(100, 160, Unknown(Doubt::Push))]);
}

#[test]
fn an_http_response_ends_with_its_last_byte_and_its_status_counts() {
    let chunked = format!(
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n{}",
        "400\r\n".to_owned() + &"x".repeat(1024) + "\r\n"
    );
    for (first, rest, flags, kind) in [
        ("HTTP/1.1 103 Hints\r\n\r\n", "HTTP/1.1 204 None\r\n\r\n", "A", Answered),
        ("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", "ok", "A", Answered),
        ("HTTP/1.1 200 OK\r\nContent-", "Length: 9\r\n\r\ncut", "AF", Unanswered),
        ("HTTP/1.0 200 OK\r\n\r\nuntil", " it closes", "AF", Answered),
        ("HTTP/1.1 503 Busy\r\nContent-Length: 2\r\n\r\n", "no", "A", ErrorStatus),
        (&chunked, "0\r\n\r\n", "A", Answered),
        (&chunked, "", "AF", Unanswered),
        ("HTTP/1.0 200 OK\r\n\r\nit ends with the close", "", "AF", Answered),
        (
            &format!("HTTP/1.1 200 OK\r\nX: {}\r\n\r\n", "x".repeat(3000)),
            "",
            "AF",
            Unknown(Doubt::Framing),
        ),
        (
            &chunked.replace("400", "800").replace('x', "xx").repeat(2),
            "x\r\n0\r\n\r\n",
            "A",
            Answered,
        ),
    ] {
        let mut talk = Conversation::new();
        talk.client(100, "A", GET);
        talk.server(180, "A", first.as_bytes());
        talk.server(400, flags, rest.as_bytes());
        assert_eq!(talk.outcomes(), [(100, 400, kind)], "{first}");
    }
}

#[test]
fn odd_http_hides_no_failure() {
    let busy = b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n";
    let mut talk = Conversation::new();
    for at in [100, 300] {
        talk.client(at, "A", &[b"\r\n", GET, b"\r\n"].concat());
        talk.server(at + 80, "A", busy);
    }
    assert_eq!(talk.outcomes(), [(100, 180, ErrorStatus), (300, 380, ErrorStatus)]);

    let mut talk = Conversation::new();
    talk.client(100, "A", &[b"PROXY UNKNOWN\r\n", GET].concat());
    talk.server(180, "A", busy);
    assert_eq!(talk.outcomes(), [(100, 180, Unknown(Doubt::Framing))]);

    let mut talk = Conversation::new();
    talk.client(100, "A", GET);
    talk.server(180, "A", b"HTTP/1.0 200 OK\r\n\r\nhalf");
    talk.client(600, "AF", b"");
    talk.server(680, "AF", b"");
    assert_eq!(talk.outcomes(), [(100, 600, Unanswered)]);
}

#[test]
fn pipelined_http_is_answered_in_order_and_a_request_to_a_closed_server_fails() {
    let mut talk = Conversation::new();
    talk.client(
        100,
        "A",
        b"HEAD / HTTP/1.1\r\n\r\nPOST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nGET",
    );
    talk.client(110, "A", GET);
    talk.server(200, "A", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 304 Same\r\n\r\n");
    talk.server(300, "AF", b"HTTP/1.1 204 None\r\n\r\n");
    talk.client(400, "A", GET);
    assert_eq!(
        talk.outcomes(),
        [(100, 200, Answered), (100, 200, Answered), (110, 300, Answered), (400, 1000, Unanswered)]
    );
}

#[test]
fn batches_and_fragments_count_as_the_packets_on_the_link() {
    let mut table = FlowTable::new(HostId(0), Vec::new());
    let udp = UdpHeader { source_port: 7, destination_port: 9, length: 0, checksum: 0 };
    let body = [&udp.to_bytes()[..], &[0; 2500]].concat();
    let mut add = |header: Ipv4Header, body: &[u8], segment_size| {
        let packet = [&header.to_bytes()[..], body].concat();
        table.add(at(0), hosts_of(&packet), &packet, packet.len(), segment_size);
    };
    add(ip_packet(CLIENT, SERVER, UDP, &body), &body, 1000);
    let (start, rest) = body.split_at(1480);
    add(Ipv4Header { more_fragments: true, ..ip_packet(CLIENT, SERVER, UDP, start) }, start, 0);
    let fragment_offset = IpFragOffset::try_new(1480 / 8).unwrap();
    add(Ipv4Header { fragment_offset, ..ip_packet(CLIENT, SERVER, UDP, rest) }, rest, 0);
    let [(key, counts)] = &table.totals(at(0)).sent[..] else { panic!("not one flow") };
    assert_eq!((key.to.1, counts.packets), (9, 5));
    assert_eq!(counts.bytes, (2500 + 3 * 28) + (2508 + 2 * 20));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_request_has_one_outcome_whatever_is_repeated(
        exchanges in prop::collection::vec((1..3usize, 1..4usize, 1..50i64, any::<bool>()), 1..20),
    ) {
        let (mut talk, mut now, mut expected) = (Conversation::new(), 100, Vec::new());
        let mut earlier_reply = None::<Vec<u8>>;
        for (request_parts, reply_parts, wait, is_duplicated) in exchanges {
            let sent = Vec::from_iter((0..request_parts).map(|_| talk.client(now, "A", b"part")));
            if let Some(reply) = earlier_reply.filter(|_| is_duplicated) {
                talk.see(now, &reply);
            }
            let reply = Vec::from_iter((0..reply_parts).map(|_| talk.segment(1, "A", b"part")));
            reply.iter().for_each(|part| talk.see(now + wait, part));
            if is_duplicated {
                talk.see(now + wait, &sent[0]);
            }
            expected.push((now, now + wait, Answered));
            (now, earlier_reply) = (now + wait + 1, reply.last().cloned());
        }
        prop_assert_eq!(talk.outcomes(), expected);
    }

    #[test]
    fn any_bytes_are_counted_or_refused(rest: Vec<u8>, protocol: bool, segment_size in 0..9usize) {
        let header = ip_packet(CLIENT, SERVER, if protocol { TCP } else { UDP }, &rest);
        let (mut table, packet) = (FlowTable::new(HostId(0), Vec::new()), [&header.to_bytes()[..], &rest].concat());
        prop_assert!(table.add(at(0), hosts_of(&packet), &packet, packet.len(), segment_size));
        prop_assert_eq!(table.totals(at(0)).sent.len(), 1);
    }
}

/// The digests, and whether each is data, that a host makes of these packets and segment sizes.
fn marks(me: u16, packets: &[(Vec<u8>, usize)]) -> Vec<(u64, bool)> {
    let mut table = FlowTable::new(HostId(me), Vec::new());
    for (packet, segment_size) in packets {
        table.add(at(0), hosts_of(packet), packet, packet.len(), *segment_size);
    }
    table.take_marks().iter().map(|mark| (mark.digest, mark.is_data)).collect()
}

fn numbered(protocol: u8, identification: u16, body: &[u8]) -> Vec<u8> {
    let header = Ipv4Header { identification, ..ip_packet(CLIENT, SERVER, protocol, body) };
    [&header.to_bytes(), body].concat()
}

#[test]
fn a_batch_has_the_marks_of_its_packets_whatever_their_ports() {
    let payload = Vec::from_iter((0..2500).map(|byte| (byte / 7) as u8));
    let datagram = |port, identification, part: &[u8]| {
        let header = UdpHeader {
            source_port: port,
            destination_port: 9,
            length: 8 + part.len() as u16,
            checksum: 0,
        };
        numbered(UDP, identification, &[&header.to_bytes(), part].concat())
    };
    let segment = |port, identification: u16, part: &[u8]| {
        let header = TcpHeader::new(port, 9, 1000 * u32::from(identification), 1);
        numbered(TCP, identification, &[&header.to_bytes(), part].concat())
    };
    for make in [&datagram as &dyn Fn(u16, u16, &[u8]) -> Vec<u8>, &segment] {
        let sent = marks(0, &[(make(5000, 40, &payload), 1000)]);
        let arrived = Vec::from_iter(
            (40..).zip(payload.chunks(1000)).map(|(id, part)| (make(6000, id, part), 0)),
        );
        assert_eq!(sent, marks(1, &arrived));
        assert_eq!(std::collections::BTreeSet::from_iter(sent).len(), 3);
    }
}

#[test]
fn a_segment_behind_a_lost_one_gives_nothing_to_read() {
    let segment = |sequence| {
        (
            numbered(
                TCP,
                0,
                &[&TcpHeader::new(5000, 9, sequence, 1).to_bytes()[..], &[0; 10]].concat(),
            ),
            0,
        )
    };
    let seen = marks(1, &[0, 20, 30, 10, 10].map(segment));
    assert_eq!(Vec::from_iter(seen.iter().map(|it| it.1)), [true, false, false, true, false]);
}
