//! Mutual TLS with the run's own certificates.

use std::sync::Arc;

use paddlebench_control::{Credentials, TLS_DOMAIN};
use paddlebench_netcode::HostId;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;

pub(super) fn configs(
    credentials: &Credentials,
) -> Result<(QuicClientConfig, QuicServerConfig), Box<dyn std::error::Error>> {
    // The keys last one run and guard synthetic traffic, so classical key exchange will do.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from(credentials.authority.clone()))?;
    let roots = Arc::new(roots);
    let chain = || vec![CertificateDer::from(credentials.certificate.clone())];
    let key = || PrivatePkcs8KeyDer::from(credentials.key.clone()).into();

    let client = rustls::ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(chain(), key())?;
    let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider.clone()).build()?;
    let mut server = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain(), key())?;
    server.send_tls13_tickets = 0;
    Ok((client.try_into()?, server.try_into()?))
}

/// The server name that a client asks for. It carries the client's own id, which saves a message.
pub(super) fn server_name_for(client: HostId) -> String {
    format!("h{}.{TLS_DOMAIN}", client.0)
}

pub(super) fn client_host(server_name: &str) -> Option<HostId> {
    server_name.strip_prefix('h')?.split('.').next()?.parse().ok().map(HostId)
}
