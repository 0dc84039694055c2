//! What can be told of TLS without its keys.

use super::stream::Piece;

const CHANGE_CIPHER_SPEC: &[u8] = &[20, 3, 3, 0, 1, 1];
const HEADER: usize = 5;
/// Session tickets take less than this, even with a client's certificate in them.
const MAX_TICKET_BYTES: usize = 5000;

/// How far the client has come.
pub(super) enum Tls {
    /// With as much of the `ClientHello` as has been sent.
    Hello(Vec<u8>),
    ServerHelloReceived,
    /// In TLS 1.3, tickets come first and look like a reply. This holds what the server has sent.
    FirstExchange(Vec<u8>),
    Established,
}

pub(super) fn is_hello(bytes: &[u8]) -> bool {
    matches!(bytes, [22, 3, _, _, _, 1, ..])
}

/// Whether it starts with a record that carries no application data. TLS 1.3 disguises an alert as
/// data, but its length gives it away.
pub(super) fn is_control(piece: Piece) -> bool {
    matches!((piece.bytes, piece.length), ([20..=22, 3, 3, ..], _) | ([23, 3, 3, 0, 19, ..], 24))
}

impl Tls {
    /// Returns whether the client's bytes hold application data.
    pub(super) fn handle_client(&mut self, piece: Piece) -> bool {
        match self {
            Self::Hello(hello) => {
                hello.extend(piece.bytes.iter().take(MAX_TICKET_BYTES.saturating_sub(hello.len())))
            }
            Self::ServerHelloReceived => {
                let record = piece.bytes.strip_prefix(CHANGE_CIPHER_SPEC).unwrap_or(piece.bytes);
                let length = piece.length - (piece.bytes.len() - record.len());
                *self = match *record {
                    [] => return false,
                    _ if is_hello(record) => Self::Hello(record.to_vec()),
                    [23, ..] => Self::FirstExchange(Vec::new()),
                    _ => Self::Established,
                };
                // In TLS 1.3, `Finished` has one of two lengths. A request may follow it at once.
                return matches!(*record, [23, 3, 3, 0, size @ (53 | 69), ..] if length > HEADER + usize::from(size));
            }
            Self::FirstExchange(_) | Self::Established => return !is_control(piece),
        }
        false
    }

    /// Returns whether the server's bytes may hold application data.
    pub(super) fn handle_server(&mut self, piece: Piece) -> bool {
        match self {
            Self::Hello(_) | Self::ServerHelloReceived => *self = Self::ServerHelloReceived,
            _ if is_control(piece) => {}
            Self::FirstExchange(sent) => {
                sent.extend(piece.bytes);
                if piece.bytes.len() < piece.length || !may_be_tickets(sent) {
                    *self = Self::Established;
                }
                return true;
            }
            Self::Established => return true,
        }
        false
    }

    /// Whether the `ClientHello` lists `h2` for ALPN, or was not captured whole.
    pub(super) fn may_use_http2(&self) -> bool {
        let Self::Hello(hello) = self else { return false };
        let is_cut = record_length(hello).is_none_or(|length| hello.len() < HEADER + length);
        let offers = |at: usize| match hello[at..] {
            [0, 16, 0, outer, 0, inner, ref names @ ..] if inner.checked_add(2) == Some(outer) => {
                names[..names.len().min(inner.into())].windows(3).any(|name| name == b"\x02h2")
            }
            _ => false,
        };
        is_cut || (0..hello.len()).any(offers)
    }
}

fn record_length(record: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*record.get(3..)?.first_chunk()?).into())
}

/// A server's tickets are records of one length. An alert may follow them.
fn may_be_tickets(mut records: &[u8]) -> bool {
    let (first, is_small) = (record_length(records), records.len() < MAX_TICKET_BYTES);
    while let Some(length) = record_length(records) {
        if Some(length) != first && length != 19 {
            return false;
        }
        records = records.get(HEADER + length..).unwrap_or_default();
    }
    is_small
}
