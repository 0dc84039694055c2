//! Finds the requests and replies in a TCP connection, from the client's side.

use paddlebench_control::OutcomeKind;
use paddlebench_model::Doubt;
use paddlebench_netcode::Time;

use super::connection::Segment;
use super::http::{self, Http};
use super::stream::{Piece, Stream};
use super::turns::Turns;

/// When a request began and ended, and how.
pub(super) type Ended = (Time, Time, OutcomeKind);

#[derive(Default)]
pub(super) struct Exchanges {
    from_client: Stream,
    from_server: Stream,
    /// The highest acknowledgement from the server, and when it came.
    acknowledged: (u32, Time),
    protocol: Protocol,
}

#[derive(Default)]
enum Protocol {
    /// Neither side has sent anything.
    #[default]
    Undecided,
    Http(Http),
    Turns(Turns),
    /// The packets do not show which reply answers which request.
    Unknown(Doubt),
}

impl Exchanges {
    pub(super) fn new(syn: &Segment) -> Self {
        Self { from_client: Stream::after_syn(syn), ..Self::default() }
    }

    pub(super) fn handle_syn_ack(&mut self, syn: &Segment) {
        (self.from_server, self.acknowledged) =
            (Stream::after_syn(syn), (syn.acknowledged, syn.time));
    }

    /// When the oldest request began whose outcome may still change.
    pub(super) fn oldest(&self, now: Time) -> Option<Time> {
        match &self.protocol {
            Protocol::Http(http) => http.oldest(),
            Protocol::Turns(turns) => turns.oldest(now),
            Protocol::Undecided | Protocol::Unknown(_) => None,
        }
    }

    pub(super) fn outcomes_if_ended(&self, now: Time) -> Vec<Ended> {
        let has_gap = self.from_server.has_gap();
        match &self.protocol {
            Protocol::Http(http) => http.outcomes_if_ended(now, self.from_server.has_ended()),
            Protocol::Turns(turns) => Vec::from_iter(turns.outcome_if_ended(now, has_gap)),
            Protocol::Undecided | Protocol::Unknown(_) => Vec::new(),
        }
    }

    pub(super) fn handle_client(&mut self, segment: &Segment, ended: &mut Vec<Ended>) {
        let Self { from_client, protocol, acknowledged, .. } = self;
        from_client.add(segment, |piece| {
            protocol.handle_client(segment.time, piece, acknowledged.1, ended)
        });
        match protocol {
            Protocol::Http(http) if segment.fin => http.handle_client_close(segment.time, ended),
            Protocol::Turns(turns) if segment.fin => turns.handle_client_close(segment.time),
            _ => {}
        }
    }

    pub(super) fn handle_server(&mut self, segment: &Segment, ended: &mut Vec<Ended>) {
        let Self { from_client, from_server, protocol, acknowledged } = self;
        let has_crossed = from_client.lead_of(segment.acknowledged) < 0;
        if from_client.lead_of(segment.acknowledged) > from_client.lead_of(acknowledged.0) {
            *acknowledged = (segment.acknowledged, segment.time);
        }
        from_server
            .add(segment, |piece| protocol.handle_server(segment.time, piece, has_crossed, ended));
        if from_server.has_ended() {
            ended.extend(self.outcomes_if_ended(segment.time));
            match &mut self.protocol {
                Protocol::Http(http) => http.forget_requests(),
                Protocol::Turns(turns) => turns.forget_request(),
                Protocol::Undecided | Protocol::Unknown(_) => {}
            }
        }
    }
}

impl Protocol {
    fn handle_client(&mut self, now: Time, piece: Piece, last_ack: Time, ended: &mut Vec<Ended>) {
        if let Self::Undecided = self {
            *self = match piece.bytes {
                start if start.starts_with(b"PRI * HTTP/2") => Self::Unknown(Doubt::Http2),
                start if http::is_request(start) => Self::Http(Http::default()),
                _ => Self::Turns(Turns::default()),
            };
        }
        match self {
            Self::Http(http) => http.handle_client(now, piece, ended),
            Self::Turns(turns) => {
                if let Err(doubt) = turns.handle_client(now, piece, last_ack, ended) {
                    self.give_up(now, doubt, ended);
                }
            }
            Self::Undecided | Self::Unknown(_) => {}
        }
        if let Self::Unknown(doubt) = *self {
            ended.push((now, now, OutcomeKind::Unknown(doubt)));
        }
    }

    fn handle_server(
        &mut self,
        now: Time,
        piece: Piece,
        has_crossed: bool,
        ended: &mut Vec<Ended>,
    ) {
        if let Self::Undecided = self {
            *self = Self::Turns(Turns::default());
        }
        match self {
            Self::Http(http) => {
                http.handle_server(now, piece, ended);
                if http.has_switched {
                    *self = Self::Undecided;
                }
            }
            Self::Turns(_) if http::is_response(piece.bytes) => {
                self.give_up(now, Doubt::Framing, ended)
            }
            Self::Turns(turns) => {
                if let Err(doubt) = turns.handle_server(now, piece, has_crossed) {
                    self.give_up(now, doubt, ended);
                }
            }
            Self::Undecided | Self::Unknown(_) => {}
        }
    }

    fn give_up(&mut self, now: Time, doubt: Doubt, ended: &mut Vec<Ended>) {
        if let Self::Turns(turns) = std::mem::replace(self, Self::Unknown(doubt)) {
            ended.extend(turns.began().map(|began| (began, now, OutcomeKind::Unknown(doubt))));
        }
    }
}
