//! Simpler peer-to-peer protocols to hold Arrow against.

pub(crate) mod flood;
pub(crate) mod lockstep;
pub(crate) mod sequencer;
