//! Puts one direction of a TCP connection in order, as its reader gets it.

use std::collections::BTreeMap;

use super::connection::Segment;

/// Segments beyond this many behind a loss keep only their length.
const MAX_HELD: usize = 256;

/// The next bytes of a stream.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    /// As much of its start as was captured.
    pub(super) bytes: &'a [u8],
    pub(super) length: usize,
}

impl Piece<'_> {
    pub(super) fn skip(&mut self, count: usize) {
        (self.bytes, self.length) =
            (self.bytes.get(count..).unwrap_or_default(), self.length.saturating_sub(count));
    }
}

#[derive(Default)]
pub(super) struct Stream {
    /// The sequence number of its first byte.
    first: u32,
    /// How many bytes have been passed on.
    read: i64,
    /// What has overtaken a loss, by its place in the stream, with its length.
    held: BTreeMap<i64, (Vec<u8>, usize)>,
    /// Where its FIN is.
    end: Option<i64>,
}

impl Stream {
    pub(super) fn after_syn(syn: &Segment) -> Self {
        Self { first: syn.sequence.wrapping_add(1), ..Self::default() }
    }

    /// How far a sequence number is ahead of what has been passed on.
    pub(super) fn lead_of(&self, sequence: u32) -> i64 {
        (sequence.wrapping_sub(self.first.wrapping_add(self.read as u32)) as i32).into()
    }

    pub(super) fn has_gap(&self) -> bool {
        !self.held.is_empty() || self.end > Some(self.read)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.end.is_some_and(|end| end <= self.read)
    }

    /// Passes on all that this segment makes readable.
    pub(super) fn add(&mut self, segment: &Segment, mut pass: impl FnMut(Piece)) {
        let (place, length) = (self.read + self.lead_of(segment.sequence), segment.length as usize);
        self.end = self.end.or(segment.fin.then_some(place + length as i64));
        let bytes = &segment.payload[..segment.payload.len().min(length)];
        if place <= self.read {
            self.take(place, Piece { bytes, length }, &mut pass);
        } else if length > self.held.get(&place).map_or(0, |held| held.1) {
            self.held.insert(
                place,
                (if self.held.len() < MAX_HELD { bytes.to_vec() } else { Vec::new() }, length),
            );
        }
        while let Some(entry) = self.held.first_entry().filter(|it| *it.key() <= self.read) {
            let (place, (bytes, length)) = entry.remove_entry();
            self.take(place, Piece { bytes: &bytes, length }, &mut pass);
        }
    }

    fn take(&mut self, place: i64, mut piece: Piece, pass: &mut impl FnMut(Piece)) {
        piece.skip((self.read - place) as usize);
        if piece.length > 0 {
            self.read += piece.length as i64;
            pass(piece);
        }
    }
}
