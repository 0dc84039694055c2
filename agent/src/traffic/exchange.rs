//! Finds the requests and replies in a TCP connection, from the client's side, without knowing the
//! protocol: a request is what the client sends while it waits for nothing, and its reply is the
//! next data from the server.

use std::time::Duration;

use paddlebench_control::{OutcomeKind, RequestOutcome};
use paddlebench_netcode::Time;

use super::connection::{Segment, is_after};

/// A client that closes this soon after a message, such as `QUIT`, expects no reply to it.
const IMMEDIATELY: Duration = Duration::from_millis(5);
/// A TLS 1.3 server's first bytes after the handshake are session tickets, which look like a reply.
/// They take less than this, or than the second figure if they hold a client's certificate.
const TICKET_BYTES: [u32; 2] = [1000, 5000];

#[derive(Default)]
pub(super) struct Exchanges {
    stage: Stage,
    request: Option<Request>,
    has_been_answered: bool,
    has_client_certificate: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Cleartext,
    /// Requests and replies do not alternate, so nothing is measured.
    Http2,
    ClientHelloSent,
    ServerHelloReceived,
    FirstTlsExchange,
    Tls,
}

struct Request {
    began: Time,
    sequence: u32,
    last_sent: Time,
    /// The sequence number at which the reply will start.
    reply_sequence: u32,
    /// In the first TLS exchange, the latest segment so far that may be the reply's first.
    possible_reply: Option<Time>,
    expects_no_reply: bool,
}

impl Exchanges {
    pub(super) fn request_began(&self) -> Option<Time> {
        self.request.as_ref().map(|request| request.began)
    }

    pub(super) fn outcome_if_ended(&self, now: Time) -> Option<RequestOutcome> {
        let request = self.request.as_ref()?;
        let (ended, kind) = match request.possible_reply {
            Some(reply) => (reply, OutcomeKind::Answered),
            None if request.expects_no_reply => return None,
            None => (now, OutcomeKind::Unanswered),
        };
        Some(RequestOutcome { began: request.began, ended, kind })
    }

    /// For a segment that is not a retransmission.
    pub(super) fn handle_client(&mut self, segment: &Segment) -> Option<RequestOutcome> {
        // The client goes on, so it has had its reply.
        let has_reply = self.request.as_ref().is_some_and(|it| it.possible_reply.is_some());
        let outcome = if has_reply && segment.length > 0 { self.end(segment.time) } else { None };
        if segment.length > 0 {
            match &mut self.request {
                Some(request) if !is_tls_control(segment) => request.last_sent = segment.time,
                Some(_) => {}
                None => self.handle_first_segment(segment),
            }
        }
        if let Some(request) = self.request.as_mut().filter(|_| segment.fin) {
            request.expects_no_reply =
                self.has_been_answered && segment.time.since(request.last_sent) < IMMEDIATELY;
        }
        outcome
    }

    pub(super) fn handle_server(&mut self, segment: &Segment) -> Option<RequestOutcome> {
        if self.stage == Stage::ClientHelloSent && segment.length > 0 {
            self.stage = Stage::ServerHelloReceived;
        }
        let request = self.request.as_mut()?;
        let has_new_data =
            segment.length > 0 && is_after(segment.payload_end(), request.reply_sequence);
        let is_in_order = !is_after(segment.sequence, request.reply_sequence);
        let is_alert = self.stage != Stage::Cleartext && is_tls_control(segment);
        if has_new_data && request.possible_reply.is_some() {
            let tickets = TICKET_BYTES[usize::from(self.has_client_certificate)];
            if is_after(segment.sequence, request.reply_sequence.wrapping_add(tickets)) {
                return self.end(segment.time);
            }
            if !is_alert {
                request.possible_reply = Some(segment.time);
            }
        } else if has_new_data && is_in_order {
            // What the server sent before it had the request is no reply to it.
            if is_alert || !is_after(segment.acknowledged, request.sequence) {
                request.reply_sequence = segment.payload_end();
            } else {
                request.possible_reply = Some(segment.time);
                if self.stage != Stage::FirstTlsExchange {
                    return self.end(segment.time);
                }
            }
        }
        // A FIN that has overtaken a lost reply ends nothing yet.
        if segment.fin && (is_in_order || request.possible_reply.is_some()) {
            return self.end(segment.time);
        }
        None
    }

    /// For data that the client sends while no request is open.
    fn handle_first_segment(&mut self, segment: &Segment) {
        const CHANGE_CIPHER_SPEC: &[u8] = &[20, 3, 3, 0, 1, 1];
        match (self.stage, segment.payload) {
            (Stage::Cleartext, start) if start.starts_with(b"PRI * HTTP/2") => {
                self.stage = Stage::Http2
            }
            (Stage::Cleartext, [22, 3, _, _, _, 1, ..]) => self.stage = Stage::ClientHelloSent,
            (Stage::ServerHelloReceived, _) if segment.payload != CHANGE_CIPHER_SPEC => {
                self.stage = Stage::FirstTlsExchange;
                // In TLS 1.3, `Finished` has one of two lengths. A request may follow in the same segment.
                let record =
                    segment.payload.strip_prefix(CHANGE_CIPHER_SPEC).unwrap_or(segment.payload);
                let skipped = (segment.payload.len() - record.len()) as u32;
                match *record {
                    [23, 3, 3, 0, length @ (53 | 69), ..]
                        if segment.length > skipped + 5 + u32::from(length) =>
                    {
                        self.begin(segment)
                    }
                    [23, 3, 3, 0, 53 | 69, ..] => {}
                    [23, ..] => self.has_client_certificate = true,
                    _ => {}
                }
            }
            (Stage::Http2 | Stage::ClientHelloSent | Stage::ServerHelloReceived, _) => {}
            (Stage::FirstTlsExchange | Stage::Tls, _) if is_tls_control(segment) => {}
            _ => self.begin(segment),
        }
    }

    fn begin(&mut self, segment: &Segment) {
        self.request = Some(Request {
            began: segment.time,
            sequence: segment.sequence,
            last_sent: segment.time,
            reply_sequence: segment.acknowledged,
            possible_reply: None,
            expects_no_reply: false,
        });
    }

    fn end(&mut self, now: Time) -> Option<RequestOutcome> {
        let outcome = self.outcome_if_ended(now);
        self.request = None;
        let outcome = outcome?;
        self.has_been_answered |= outcome.kind == OutcomeKind::Answered;
        if self.stage == Stage::FirstTlsExchange {
            self.stage = Stage::Tls;
        }
        Some(outcome)
    }
}

/// Whether it starts with a TLS record that carries no application data. TLS 1.3 disguises an alert
/// as data, but its length gives it away.
fn is_tls_control(segment: &Segment) -> bool {
    matches!(
        (segment.payload, segment.length),
        ([20..=22, 3, 3, ..], _) | ([23, 3, 3, 0, 19, ..], 24)
    )
}
