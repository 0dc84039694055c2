//! The secrets that keep others out of a run. They are made for the run, and travel only on the
//! control channel.

use std::io;

use paddlebench_netcode::HostId;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde::{Deserialize, Serialize};

/// The reserved domain that the run's certificate is issued for.
pub const TLS_DOMAIN: &str = "paddlebench.invalid";

/// A secret that TCP connections and UDP datagrams carry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Token([u8; 6]);

impl Token {
    /// What [`Self::append_to`] adds to a packet.
    pub const HEADER_BYTES: usize = 10;

    /// Makes a random token.
    pub fn generate() -> io::Result<Self> {
        let mut secret = [0; _];
        getrandom::fill(&mut secret)
            .map(|()| Self(secret))
            .map_err(|error| io::Error::other(error.to_string()))
    }

    /// Appends the token, the sender and a sequence number, by which a receiver recognises
    /// duplicates.
    pub fn append_to(self, sender: HostId, number: u16, packet: &mut Vec<u8>) {
        packet.extend(self.0);
        packet.extend([sender.0, number].map(u16::to_le_bytes).as_flattened());
    }

    /// If the packet starts with this token, returns its sender, its sequence number and its
    /// payload.
    pub fn verify(self, packet: &[u8]) -> Option<(HostId, u16, &[u8])> {
        let (sender, rest) = packet.strip_prefix(&self.0)?.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        Some((HostId(u16::from_le_bytes(*sender)), u16::from_le_bytes(*number), rest))
    }
}

/// The run's certificate authority, and the certificate that both ends of QUIC show.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    /// What link probes carry.
    pub probe_token: Token,
    /// The authority's certificate, in DER.
    pub authority: Vec<u8>,
    /// The hosts' certificate, in DER.
    pub certificate: Vec<u8>,
    /// Its private key, in DER.
    pub key: Vec<u8>,
}

impl Credentials {
    /// Makes new keys. They are Ed25519, which keeps every handshake the same size.
    pub fn generate() -> io::Result<Self> {
        let issue = |probe_token| {
            let mut authority = CertificateParams::default();
            authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            authority.distinguished_name.push(DnType::CommonName, "paddlebench run");
            let new_key = || KeyPair::generate_for(&rcgen::PKCS_ED25519);
            let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;
            let key = new_key()?;
            let mut certificate = CertificateParams::new([format!("*.{TLS_DOMAIN}")])?;
            // A random serial number is now and then a byte shorter.
            certificate.serial_number = Some(1.into());
            let certificate = certificate.signed_by(&key, &authority)?;
            Ok::<_, rcgen::Error>(Self {
                probe_token,
                authority: authority.der().to_vec(),
                certificate: certificate.der().to_vec(),
                key: key.serialize_der(),
            })
        };
        issue(Token::generate()?).map_err(io::Error::other)
    }
}
