use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use super::*;

impl DatagramSender for Vec<Vec<u8>> {
    fn send(&mut self, _: SocketAddr, datagram: &[u8], _: Ecn) {
        self.push(datagram.to_vec());
    }
}

/// Never sent to: datagrams are carried over in memory.
const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1);

fn join(
    kind: TransportKind,
    me: u16,
    (credentials, token): &(Credentials, Token),
) -> Box<dyn Transport> {
    let config = TransportConfig {
        asks_for_ecn: false,
        me: HostId(me),
        neighbours: vec![(HostId(1 - me), ADDRESS)],
        reach: &Reach::default(),
        token: *token,
        credentials,
        congestion: Congestion::Cubic,
        aggregates: false,
        seed: Seed(me.into()),
    };
    let registry = mio::Poll::new().unwrap().registry().try_clone().unwrap().into();
    open(kind, &config, Some(Sockets { registry, first_token: 0 })).unwrap()
}

fn secrets() -> (Credentials, Token) {
    (Credentials::generate().unwrap(), Token::generate().unwrap())
}

/// How many of the client's messages the server accepts, and how many packets and connections it
/// rejects.
fn exchange(
    kind: TransportKind,
    client: &(Credentials, Token),
    listener: &(Credentials, Token),
) -> (usize, u64) {
    let mut ends = [join(kind, 0, client), join(kind, 1, listener)];
    let (mut inbox, mut rejected) = (Inbox::default(), 0);
    ends[0].connect(Time(0));
    for step in 0..20 {
        let (now, mut sender) = (Time(step as i64 * 1_000_000), Vec::new());
        if step == 10 {
            ends[0].send(HostId(1), b"hello");
        }
        ends[step % 2].flush(now, &mut sender);
        for datagram in sender {
            rejected += u64::from(!ends[1 - step % 2].handle_datagram(
                now,
                ADDRESS,
                &datagram,
                Ecn::Incapable,
                &mut inbox,
            ));
        }
    }
    (inbox.messages.len(), rejected + ends[1].unauthenticated())
}

#[test]
fn only_the_runs_own_credentials_get_a_message_through() {
    let ours = secrets();
    // It trusts the run, so that it is the listener that has to do the refusing.
    let mut impostor = secrets();
    impostor.0.authority.clone_from(&ours.0.authority);
    for kind in <TransportKind as strum::VariantNames>::VARIANTS
        .iter()
        .map(|name| name.parse::<TransportKind>().unwrap())
        .filter(|kind| *kind != TransportKind::Tcp)
    {
        assert_eq!(exchange(kind, &ours, &ours), (1, 0), "{kind:?}");
        assert_eq!(exchange(kind, &impostor, &ours), (0, 1), "{kind:?}");
    }
}

#[test]
fn a_tcp_connection_needs_the_trials_token() {
    let ours = secrets();
    let mut tcp = join(TransportKind::Tcp, 1, &ours);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    for (key, (token, messages)) in [(secrets().1, 0), (ours.1, 1)].into_iter().enumerate() {
        let mut bytes = Vec::new();
        token.append_to(HostId(0), 0, &mut bytes);
        framing::frame(b"hello", &mut bytes);
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(&bytes).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        accepted.peek(&mut [0]).unwrap();
        accepted.set_nonblocking(true).unwrap();
        assert!(tcp.handle_connection(mio::net::TcpStream::from_std(accepted)));
        let mut inbox = Inbox::default();
        tcp.handle_ready(mio::Token(key), &mut inbox);
        assert_eq!(
            (inbox.messages.len(), tcp.unauthenticated(), tcp.failure()),
            (messages, 1, None)
        );
    }
}
