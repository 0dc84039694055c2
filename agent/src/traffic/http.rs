//! Finds the requests and responses of cleartext HTTP/1.

use std::collections::VecDeque;

use httparse::{EMPTY_HEADER, Header, Status};
use paddlebench_control::OutcomeKind;
use paddlebench_model::Doubt;
use paddlebench_netcode::Time;

use super::exchange::Ended;
use super::stream::Piece;

const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

#[derive(Default)]
pub(super) struct Http {
    requests: Framer,
    responses: Framer,
    /// When each open request began, and its method.
    open: VecDeque<(Time, String)>,
    /// The status of the response that is arriving, and when its latest byte came.
    arriving: Option<(u16, Time)>,
    /// Whether the connection has gone over to another protocol.
    pub(super) has_switched: bool,
}

/// Whether the bytes start with a request line.
pub(super) fn is_request(bytes: &[u8]) -> bool {
    let mut request = httparse::Request::new(&mut []);
    let has_long_target = request.parse(bytes).is_ok()
        && bytes.len() > 500
        && request.method.is_some()
        && bytes.windows(2).take(9).any(|it| it == b" /");
    request.version.is_some() || has_long_target
}

/// Whether the bytes start with a status line.
pub(super) fn is_response(bytes: &[u8]) -> bool {
    bytes.starts_with(b"HTTP/1.")
}

impl Http {
    pub(super) fn oldest(&self) -> Option<Time> {
        self.open.front().map(|(began, _)| *began)
    }

    pub(super) fn handle_client(&mut self, now: Time, mut piece: Piece, ended: &mut Vec<Ended>) {
        if self.requests.part == Part::Lost && is_request(piece.bytes) {
            self.requests = Framer::default();
        }
        while piece.length > 0 {
            if self.requests.is_between_messages() {
                // Some clients add an empty line after a body, and servers ignore it.
                if matches!(piece.bytes, [b'\r' | b'\n', ..]) {
                    piece.skip(1);
                    continue;
                }
                if self.responses.part == Part::Lost {
                    self.end_response(ended);
                }
                let method = piece.bytes.split(|byte| *byte == b' ').next().unwrap_or_default();
                self.open.push_back((
                    now,
                    String::from_utf8_lossy(&method[..method.len().min(8)]).into_owned(),
                ));
            }
            self.requests.advance(&mut piece, |head| {
                let mut headers = [EMPTY_HEADER; MAX_HEADERS];
                let mut request = httparse::Request::new(&mut headers);
                Some(
                    complete(request.parse(head).ok()?)
                        .map(|length| (length, body_of(request.headers).unwrap_or(Part::Head))),
                )
            });
        }
    }

    pub(super) fn handle_server(&mut self, now: Time, mut piece: Piece, ended: &mut Vec<Ended>) {
        if self.responses.part == Part::Lost && is_response(piece.bytes) {
            self.end_response(ended);
        }
        if self.open.is_empty() && self.requests.part == Part::Lost && is_response(piece.bytes) {
            ended.push((now, now, OutcomeKind::Unknown(Doubt::Framing)));
        }
        let has_last_chunk =
            piece.bytes.len() == piece.length && piece.bytes.ends_with(b"\r\n0\r\n\r\n");
        while piece.length > 0 && !self.has_switched {
            let Self { responses, open, arriving, has_switched, .. } = self;
            let Some((_, method)) = open.front() else { return };
            responses.advance(&mut piece, |head| {
                let mut headers = [EMPTY_HEADER; MAX_HEADERS];
                let mut response = httparse::Response::new(&mut headers);
                let parsed = response.parse(head);
                let is_interim = |status: &u16| (100..200).contains(status) && *status != 101;
                *arriving =
                    response.code.filter(|status| !is_interim(status)).map(|status| (status, now));
                let Some((length, status)) = complete(parsed.ok()?).zip(response.code) else {
                    return Some(None);
                };
                *has_switched = status == 101 || (method == "CONNECT" && status / 100 == 2);
                let is_empty = *has_switched
                    || method == "HEAD"
                    || status < 200
                    || [204, 304].contains(&status);
                Some(Some((
                    length,
                    if is_empty {
                        Part::Head
                    } else {
                        body_of(response.headers).unwrap_or(Part::UntilClose)
                    },
                )))
            });
            if let Some((_, latest)) = arriving {
                *latest = now;
                if responses.is_between_messages()
                    || (responses.part == Part::Lost && has_last_chunk)
                {
                    self.end_response(ended);
                }
            }
        }
    }

    /// A client that closes during a reply which only the server's close can end has given up.
    pub(super) fn handle_client_close(&mut self, now: Time, ended: &mut Vec<Ended>) {
        if self.responses.part == Part::UntilClose {
            ended.extend(self.outcomes_if_ended(now, false));
            self.forget_requests();
        }
    }

    /// The outcomes of the open requests, if nothing more comes. `is_whole` says whether the server
    /// has just closed its side with nothing lost.
    pub(super) fn outcomes_if_ended(&self, now: Time, is_whole: bool) -> Vec<Ended> {
        let mut arriving = self.arriving;
        let outcome = |&(began, _): &(Time, String)| match (arriving.take(), self.responses.part) {
            (Some((400.., latest)), _) => (began, latest, OutcomeKind::ErrorStatus),
            (Some(_), Part::UntilClose) if is_whole => (began, now, OutcomeKind::Answered),
            (Some(_), Part::Lost) => (began, now, OutcomeKind::Unknown(Doubt::Framing)),
            _ => (began, now, OutcomeKind::Unanswered),
        };
        self.open.iter().map(outcome).collect()
    }

    pub(super) fn forget_requests(&mut self) {
        (self.open, self.arriving) = Default::default();
    }

    fn end_response(&mut self, ended: &mut Vec<Ended>) {
        self.responses = Framer::default();
        if let Some((status, latest)) = self.arriving.take() {
            ended.extend(
                self.open.pop_front().map(|(began, _)| (began, latest, outcome_of(status))),
            );
        }
    }
}

fn outcome_of(status: u16) -> OutcomeKind {
    if status >= 400 { OutcomeKind::ErrorStatus } else { OutcomeKind::Answered }
}

fn complete<T>(status: Status<T>) -> Option<T> {
    if let Status::Complete(value) = status { Some(value) } else { None }
}

/// What follows a head, if its headers say so.
fn body_of(headers: &[Header]) -> Option<Part> {
    let value = |name: &str| {
        let header = headers.iter().rfind(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(header.value).trim().to_ascii_lowercase())
    };
    if value("transfer-encoding").is_some_and(|it| it.ends_with("chunked")) {
        return Some(Part::ChunkSize);
    }
    value("content-length")?
        .parse()
        .ok()
        .map(|length| if length == 0 { Part::Head } else { Part::Body(length) })
}

/// The part of a message that comes next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Part {
    #[default]
    Head,
    /// With how many of its bytes are still to come.
    Body(u64),
    ChunkSize,
    Chunk(u64),
    Trailer,
    UntilClose,
    /// Some framing was not captured, or is not HTTP. The message ends where the next one starts.
    Lost,
}

/// Follows the messages of one direction.
#[derive(Default)]
struct Framer {
    part: Part,
    /// As much of a head, a chunk's size or a trailer as has come.
    text: Vec<u8>,
}

/// A part's length and what follows it. The outer `None` is an error, and the inner needs more bytes.
type Parsed = Option<Option<(usize, Part)>>;

impl Framer {
    fn is_between_messages(&self) -> bool {
        self.part == Part::Head && self.text.is_empty()
    }

    /// Takes the piece's bytes up to the end of the current part.
    fn advance(&mut self, piece: &mut Piece, parse_head: impl FnOnce(&[u8]) -> Parsed) {
        let mut pass = |left: u64| {
            let count = left.min(piece.length as u64);
            piece.skip(count as usize);
            Some(left - count).filter(|left| *left > 0)
        };
        self.part = match self.part {
            Part::Body(left) => pass(left).map_or(Part::Head, Part::Body),
            Part::Chunk(left) => pass(left).map_or(Part::ChunkSize, Part::Chunk),
            Part::UntilClose | Part::Lost => return piece.skip(piece.length),
            Part::Head => self.read_text(piece, parse_head),
            Part::ChunkSize => self.read_text(piece, |text| {
                let part = |size: u64| {
                    if size == 0 { Part::Trailer } else { Part::Chunk(size.saturating_add(2)) }
                };
                Some(
                    complete(httparse::parse_chunk_size(text).ok()?)
                        .map(|(length, size)| (length, part(size))),
                )
            }),
            Part::Trailer => self.read_text(piece, |text| {
                Some(
                    complete(httparse::parse_headers(text, &mut [EMPTY_HEADER; MAX_HEADERS]).ok()?)
                        .map(|(length, _)| (length, Part::Head)),
                )
            }),
        };
    }

    fn read_text(&mut self, piece: &mut Piece, parse: impl FnOnce(&[u8]) -> Parsed) -> Part {
        let earlier = self.text.len();
        self.text.extend(piece.bytes);
        let (length, next) = match parse(&self.text) {
            Some(Some((length, next))) => (length - earlier, next),
            Some(None) if piece.bytes.len() == piece.length && self.text.len() < MAX_HEAD => {
                piece.skip(piece.length);
                return self.part;
            }
            _ => (piece.length, Part::Lost),
        };
        self.text.clear();
        piece.skip(length);
        next
    }
}
