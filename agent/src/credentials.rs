//! What lets only a run's own agents join it. All of it is made for the run, and travels only
//! on the control channel.

use std::io;
use std::sync::Arc;

use paddlebench_netcode::HostId;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use serde::{Deserialize, Serialize};

const DOMAIN: &str = "paddlebench.invalid";

/// A secret that TCP connections and UDP datagrams carry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Token([u8; 6]);

impl Token {
    pub(crate) const SIGNATURE: usize = 10;

    pub fn generate() -> io::Result<Self> {
        let mut secret = [0; _];
        getrandom::fill(&mut secret)
            .map(|()| Self(secret))
            .map_err(|error| io::Error::other(error.to_string()))
    }

    /// `number` tells a packet from its copies.
    pub(crate) fn sign(self, sender: HostId, number: u16, packet: &mut Vec<u8>) {
        packet.extend(self.0);
        packet.extend([sender.0, number].map(u16::to_le_bytes).as_flattened());
    }

    /// The sender, the number and what follows the signature, if the packet carries this token.
    pub(crate) fn verify(self, packet: &[u8]) -> Option<(HostId, u16, &[u8])> {
        let (sender, rest) = packet.strip_prefix(&self.0)?.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        Some((HostId(u16::from_le_bytes(*sender)), u16::from_le_bytes(*number), rest))
    }
}

/// The run's certificate authority, and the certificate that both ends of QUIC show.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub(crate) probe_token: Token,
    pub(crate) authority: Vec<u8>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Credentials {
    /// Ed25519 keeps every handshake the same size.
    pub fn generate() -> io::Result<Self> {
        let issue = |probe_token| {
            let mut authority = CertificateParams::default();
            authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            authority.distinguished_name.push(DnType::CommonName, "paddlebench run");
            let new_key = || KeyPair::generate_for(&rcgen::PKCS_ED25519);
            let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;
            let key = new_key()?;
            let mut certificate = CertificateParams::new([format!("*.{DOMAIN}")])?;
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

    pub(crate) fn tls(
        &self,
    ) -> Result<(QuicClientConfig, QuicServerConfig), Box<dyn std::error::Error>> {
        // The keys last one run and guard synthetic traffic, so classical key exchange will do.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from(self.authority.clone()))?;
        let roots = Arc::new(roots);
        let chain = || vec![CertificateDer::from(self.certificate.clone())];
        let key = || PrivatePkcs8KeyDer::from(self.key.clone()).into();

        let client = rustls::ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_root_certificates(roots.clone())
            .with_client_auth_cert(chain(), key())?;
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots, provider.clone()).build()?;
        let mut server = rustls::ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain(), key())?;
        server.send_tls13_tickets = 0;
        Ok((client.try_into()?, server.try_into()?))
    }
}

/// A dialler says who it is in the server name that it asks for, which saves a greeting.
pub(crate) fn name_for(dialler: HostId) -> String {
    format!("h{}.{DOMAIN}", dialler.0)
}

pub(crate) fn dialler_of(server_name: &str) -> Option<HostId> {
    server_name.strip_prefix('h')?.split('.').next()?.parse().ok().map(HostId)
}
