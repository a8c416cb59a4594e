//! The key with which workers sign their requests to the leader.

use std::convert::Infallible;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::digest::KeyInit;
use hmac::{Hmac, Mac};
use klamm_kafka::{Backoff, now_ms};
use sha2::{Sha256, Sha384, Sha512};

use crate::ControlError;
use crate::store::{Change, SessionKey};
use crate::worker::Services;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    /// By Java's names.
    pub const ALL: [(&str, Self); 3] = [
        ("HmacSHA256", Self::Sha256),
        ("HmacSHA384", Self::Sha384),
        ("HmacSHA512", Self::Sha512),
    ];

    fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    fn code(self, key: &[u8], body: &[u8]) -> Vec<u8> {
        fn code<M: Mac + KeyInit>(key: &[u8], body: &[u8]) -> Vec<u8> {
            let mac = <M as Mac>::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(body).finalize().into_bytes().to_vec()
        }
        match self {
            Self::Sha256 => code::<Hmac<Sha256>>(key, body),
            Self::Sha384 => code::<Hmac<Sha384>>(key, body),
            Self::Sha512 => code::<Hmac<Sha512>>(key, body),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SessionConfig {
    /// `None` is for ever.
    pub lifetime: Option<Duration>,
    pub key_bytes: Option<usize>,
    pub generation: Algorithm,
    pub signature: Algorithm,
    pub verification: Vec<Algorithm>,
}

/// The two headers of a signed request.
#[derive(Clone)]
pub struct Signature {
    /// In Base64.
    pub code: String,
    pub algorithm: String,
}

impl SessionConfig {
    pub fn sign(&self, key: &SessionKey, body: &[u8]) -> Signature {
        Signature {
            code: BASE64_STANDARD.encode(self.signature.code(&key.bytes, body)),
            algorithm: self.signature.name().into(),
        }
    }

    pub fn verify(
        &self,
        key: Option<&SessionKey>,
        signature: Option<&Signature>,
        body: &[u8],
    ) -> Result<(), ControlError> {
        let bad = |message: &str| ControlError::BadRequest(message.into());
        let signature =
            signature.ok_or_else(|| bad("Internal request missing required signature"))?;
        let given = BASE64_STANDARD
            .decode(&signature.code)
            .map_err(|_| bad("The request's signature is not Base64"))?;
        let algorithm = self
            .verification
            .iter()
            .find(|algorithm| algorithm.name() == signature.algorithm);
        let algorithm = algorithm.ok_or_else(|| {
            bad("The request's signature algorithm is not in inter.worker.verification.algorithms")
        })?;
        let key = key.ok_or_else(|| {
            ControlError::Unavailable("This worker is still starting up and has not been able to read a session key from the config topic yet".into())
        })?;
        // Codes of the codes are compared, so that the time taken says nothing about the right one.
        let blind = |code: &[u8]| algorithm.code(&key.bytes, code);
        if blind(&given) != blind(&algorithm.code(&key.bytes, body)) {
            return Err(ControlError::Forbidden(
                "Internal request contained invalid signature.".into(),
            ));
        }
        Ok(())
    }

    /// How long the key may still be used.
    fn life_left(&self, key: Option<&SessionKey>) -> Duration {
        let fits = |key: &&SessionKey| {
            key.algorithm == self.generation.name()
                && self.key_bytes.is_none_or(|bytes| bytes == key.bytes.len())
        };
        key.filter(fits).map_or(Duration::ZERO, |key| {
            let age = Duration::from_millis(now_ms().saturating_sub(key.created_ms).max(0) as u64);
            self.lifetime
                .map_or(Duration::MAX, |lifetime| lifetime.saturating_sub(age))
        })
    }

    fn generate(&self) -> Result<SessionKey, String> {
        let mut bytes = vec![
            0;
            self.key_bytes
                .unwrap_or_else(|| self.generation.code(&[], &[]).len())
        ];
        getrandom::fill(&mut bytes).map_err(|error| error.to_string())?;
        Ok(SessionKey {
            bytes,
            algorithm: self.generation.name().into(),
            created_ms: now_ms(),
        })
    }
}

/// Writes a new key whenever this worker leads and the current one will not do.
pub(crate) async fn rotate_keys(services: &Services, config: &SessionConfig) -> Infallible {
    let mut standing = services.standing.subscribe();
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
    loop {
        drop(
            standing
                .wait_for(|standing| {
                    standing.leads() && standing.term.as_ref().is_some_and(|term| term.signed)
                })
                .await,
        );
        let mut pause = config.life_left(services.configs.snapshot().session_key.as_ref());
        if pause.is_zero() {
            let write = async {
                let generation = || services.standing.borrow().confirm_lead();
                services.configs.claim(generation()?).await?;
                let key = config.generate()?;
                (services.configs)
                    .write_if(&[Change::SessionKey(&key)], || generation().map(drop))
                    .await
            };
            match write.await {
                Ok(()) => backoff.reset(),
                Err(cause) => {
                    pause = backoff.delay();
                    tracing::warn!("cannot write a new session key: {cause}; retrying");
                }
            }
        }
        tokio::time::sleep(pause.min(Duration::from_secs(10))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_key_and_body_verify() {
        let sha256 = Algorithm::Sha256;
        let config = SessionConfig {
            lifetime: None,
            key_bytes: None,
            generation: sha256,
            signature: sha256,
            verification: vec![sha256],
        };
        let key = SessionKey {
            bytes: b"Jefe".into(),
            ..config.generate().unwrap()
        };
        let body = b"what do ya want for nothing?";
        let signature = config.sign(&key, body);
        // Test case 2 of RFC 4231.
        assert_eq!(
            signature.code,
            "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM="
        );
        assert!(config.verify(Some(&key), Some(&signature), body).is_ok());
        assert!(config.verify(Some(&key), Some(&signature), b"").is_err());
        assert!(
            config
                .verify(Some(&config.generate().unwrap()), Some(&signature), body)
                .is_err()
        );
        assert!(config.verify(Some(&key), None, body).is_err());
    }
}
