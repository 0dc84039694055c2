//! Times an unknown protocol, as long as client and server take turns: a request is what the client
//! sends, and its reply is all that the server sends until the client goes on.

use std::time::Duration;

use paddlebench_control::OutcomeKind;
use paddlebench_model::Doubt;
use paddlebench_netcode::Time;

use super::exchange::Ended;
use super::stream::Piece;
use super::tls::{self, Tls};

/// Writes this close together are one message. A client that closes this soon after a message, such
/// as `QUIT`, expects no reply to it.
const AT_ONCE: Duration = Duration::from_millis(5);
/// A server that was silent for this long after a write has made a new one.
const PAUSE: Duration = Duration::from_millis(10);
/// A reply that has been quiet for this long no longer holds the drain up.
const QUIET: Duration = Duration::from_millis(500);
/// A segment that is shorter than the least MSS ends a write.
const SHORT: usize = 536;

#[derive(Default)]
pub(super) struct Turns {
    tls: Option<Tls>,
    request: Option<Request>,
    has_been_answered: bool,
    /// The server's latest data, and how often it has paused since the client last spoke.
    last_from_server: Option<Write>,
    server_pauses: u32,
}

#[derive(Clone, Copy)]
struct Write {
    at: Time,
    is_complete: bool,
}

impl Write {
    fn of(at: Time, piece: Piece) -> Self {
        Self { at, is_complete: piece.length < SHORT }
    }

    fn was_before(self, now: Time, pause: Duration) -> bool {
        self.is_complete && now.since(self.at) > pause
    }
}

struct Request {
    began: Time,
    last: Write,
    /// A header and a body may be written apart. More writes are more requests.
    writes: u32,
    /// When its reply's latest byte came.
    replied: Option<Time>,
    expects_no_reply: bool,
}

impl Turns {
    /// When the request began whose outcome may still change.
    pub(super) fn oldest(&self, now: Time) -> Option<Time> {
        let is_open = |it: &&Request| it.replied.is_none_or(|at| now.since(at) < QUIET);
        self.request.as_ref().filter(is_open).map(|request| request.began)
    }

    pub(super) fn began(&self) -> Option<Time> {
        self.request.as_ref().map(|request| request.began)
    }

    /// `last_ack` is when the server last acknowledged more. TCP may have held data back until then.
    pub(super) fn handle_client(
        &mut self,
        now: Time,
        piece: Piece,
        last_ack: Time,
        ended: &mut Vec<Ended>,
    ) -> Result<(), Doubt> {
        if self.tls.is_none() && tls::is_hello(piece.bytes) {
            ended.extend(self.outcome_if_ended(now, false));
            (self.request, self.tls) = (None, Some(Tls::Hello(Vec::new())));
        }
        if self.tls.as_mut().is_some_and(|tls| !tls.handle_client(piece)) {
            return Ok(());
        }
        let (last, is_first_tls) =
            (Write::of(now, piece), matches!(self.tls, Some(Tls::FirstExchange(_))));
        if let Some(request) = self.request.as_mut().filter(|it| it.replied.is_none()) {
            request.writes += u32::from(request.last.is_complete);
            let is_another = request.last.was_before(now, AT_ONCE) && now.since(last_ack) > AT_ONCE;
            request.last = last;
            // A client's certificate is written in more parts.
            return if is_another || (request.writes > 2 && !is_first_tls) {
                Err(Doubt::Overlap)
            } else {
                Ok(())
            };
        }
        if let Some(outcome) = self.outcome_if_ended(now, false) {
            ended.push(outcome);
            self.has_been_answered = true;
            self.tls = self.tls.take().map(|_| Tls::Established);
        }
        self.request =
            Some(Request { began: now, last, writes: 1, replied: None, expects_no_reply: false });
        (self.last_from_server, self.server_pauses) = (None, 0);
        Ok(())
    }

    /// `has_crossed` says that the server sent this before it had all that the client has sent.
    pub(super) fn handle_server(
        &mut self,
        now: Time,
        piece: Piece,
        has_crossed: bool,
    ) -> Result<(), Doubt> {
        if self.tls.as_ref().is_some_and(Tls::may_use_http2) {
            return Err(Doubt::Http2);
        }
        if self.tls.as_mut().is_some_and(|tls| !tls.handle_server(piece)) {
            return Ok(());
        }
        if matches!(self.tls, Some(Tls::FirstExchange(_)))
            && (has_crossed || self.request.is_none())
        {
            return Ok(());
        }
        let before = self.last_from_server.replace(Write::of(now, piece));
        self.server_pauses += u32::from(before.is_some_and(|it| it.was_before(now, PAUSE)));
        // One pause is a reply whose body is late, and a greeting may cross the first request.
        if self.server_pauses > 1 || (has_crossed && self.has_been_answered) {
            return Err(if self.request.as_ref().is_some_and(|it| it.writes > 1) {
                Doubt::Overlap
            } else {
                Doubt::Push
            });
        }
        if let Some(request) = self.request.as_mut().filter(|_| !has_crossed) {
            request.replied = Some(now);
        }
        Ok(())
    }

    pub(super) fn forget_request(&mut self) {
        self.has_been_answered |= self.request.take().is_some_and(|it| it.replied.is_some());
    }

    pub(super) fn handle_client_close(&mut self, now: Time) {
        if let Some(request) = &mut self.request {
            request.expects_no_reply =
                self.has_been_answered && now.since(request.last.at) < AT_ONCE;
        }
    }

    /// The open request's outcome, if nothing more comes. With a gap, a part of its reply is lost.
    pub(super) fn outcome_if_ended(&self, now: Time, has_gap: bool) -> Option<Ended> {
        let request = self.request.as_ref()?;
        let (ended, kind) = match request.replied.filter(|_| !has_gap) {
            Some(_) if matches!(self.tls, Some(Tls::FirstExchange(_))) => {
                (now, OutcomeKind::Unknown(Doubt::TlsTickets))
            }
            Some(at) => (at, OutcomeKind::Answered),
            None if request.expects_no_reply => return None,
            None => (now, OutcomeKind::Unanswered),
        };
        Some((request.began, ended, kind))
    }
}
