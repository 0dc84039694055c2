use strum::{EnumString, IntoStaticStr, VariantNames};

/// What carries a protocol's messages between two hosts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum TransportKind {
    /// One QUIC stream each way.
    Quic,
    /// One QUIC stream for each message.
    QuicStreams,
    /// QUIC datagrams.
    QuicDatagram,
    /// The kernel's TCP.
    Tcp,
    /// One UDP datagram for each message.
    Udp,
}

impl TransportKind {
    /// The largest message that fits a QUIC datagram at the smallest MTU that QUIC allows.
    pub(crate) const DATAGRAM_LIMIT: usize = 1100;
    /// The largest message, in bytes, on a reliable transport.
    pub const MESSAGE_LIMIT: usize = 60_000;

    /// The name that a scenario gives.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether every message arrives in the end.
    pub fn is_reliable(self) -> bool {
        matches!(self, Self::Quic | Self::QuicStreams | Self::Tcp)
    }

    pub(crate) fn is_ordered(self) -> bool {
        matches!(self, Self::Quic | Self::Tcp)
    }

    pub(crate) fn is_quic(self) -> bool {
        matches!(self, Self::Quic | Self::QuicStreams | Self::QuicDatagram)
    }
}

/// QUIC's congestion controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Congestion {
    /// CUBIC.
    #[default]
    Cubic,
    /// NewReno.
    NewReno,
    /// BBR.
    Bbr,
}
