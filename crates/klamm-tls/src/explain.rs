//! What a client's failed handshake means, and which setting to look at.

use std::io;

use rustls::{AlertDescription as Alert, CertificateError as Bad, Error};

const OWN: &str = "ssl.keystore.location or ssl.keystore.certificate.chain";
const TRUSTED: &str = "ssl.truststore.location or ssl.truststore.certificates";
const COMMON_GROUND: &str = "ssl.enabled.protocols and ssl.cipher.suites";

/// `None` unless trying again is useless until something is changed.
pub fn explain(error: &io::Error) -> Option<String> {
    Some(match error.get_ref()?.downcast_ref::<Error>()? {
        Error::InvalidCertificate(bad) => certificate(bad),
        Error::AlertReceived(Alert::CertificateRequired) => {
            format!("it demands a client certificate from a CA that it trusts; check {OWN}")
        }
        Error::AlertReceived(Alert::CertificateExpired) => {
            format!("it says that the client's certificate has expired; renew the one in {OWN}")
        }
        // Java answers so for a missing certificate, and for an expired one too.
        Error::AlertReceived(
            Alert::BadCertificate
            | Alert::CertificateUnknown
            | Alert::UnknownCA
            | Alert::UnsupportedCertificate,
        ) => format!(
            "it refuses the client's certificate as missing, expired or from an unknown CA; check {OWN}"
        ),
        Error::AlertReceived(Alert::HandshakeFailure) => format!(
            "it refuses the handshake, for want of a client certificate or of a common cipher; check {OWN}, \
             and {COMMON_GROUND}"
        ),
        Error::AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity)
        | Error::PeerIncompatible(_) => {
            format!(
                "it has no version of TLS or cipher in common with the client; check {COMMON_GROUND}"
            )
        }
        _ => return None,
    })
}

fn certificate(bad: &Bad) -> String {
    match bad {
        // A CA that was made anew often has the name of the old one.
        Bad::UnknownIssuer | Bad::BadSignature => {
            format!("its certificate is from an unknown CA; add that CA to {TRUSTED}")
        }
        Bad::Expired | Bad::ExpiredContext { .. } => format!(
            "its certificate has expired, and must be renewed there; no entry in {TRUSTED} makes it valid"
        ),
        Bad::NotValidYet | Bad::NotValidYetContext { .. } => {
            "its certificate is not valid yet; check the clocks".into()
        }
        Bad::NotValidForName | Bad::NotValidForNameContext { .. } => format!(
            "its certificate is for another host name ({bad}); use a name that it lists, or turn the check off \
             with an empty ssl.endpoint.identification.algorithm"
        ),
        other => format!("its certificate cannot be accepted ({other}); check {TRUSTED}"),
    }
}
