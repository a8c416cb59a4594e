//! SCRAM (RFC 5802). Like Kafka, this hashes the password's UTF-8 as it is, without SASLprep.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use klamm_api::SettingError;
use ring::{digest, hmac, pbkdf2, rand};

use super::jaas::Login;
use super::{Exchange, Kind, Mechanism, plain};
use crate::Result;

pub const MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

pub const KINDS: &[Kind] = &[
    Kind {
        name: "SCRAM-SHA-256",
        classes: &[MODULE, plain::MODULE],
        keys: "",
        build: |login, _| Scram::build(login, hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
    },
    Kind {
        name: "SCRAM-SHA-512",
        classes: &[MODULE, plain::MODULE],
        keys: "",
        build: |login, _| Scram::build(login, hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
    },
];

/// Fewer would make the password cheap to guess from the proof, and more would keep a thread busy.
const ITERATIONS: RangeInclusive<u32> = 4096..=100_000;

struct Scram {
    user: String,
    password: String,
    /// Says that the two belong to a delegation token.
    extension: &'static str,
    mac: hmac::Algorithm,
    stretch: pbkdf2::Algorithm,
}

impl Scram {
    fn build(
        login: &Login,
        mac: hmac::Algorithm,
        stretch: pbkdf2::Algorithm,
    ) -> Result<Box<dyn Mechanism>, SettingError> {
        let is_token = login.options.boolean("tokenauth") == Ok(Some(true));
        Ok(Box::new(Self {
            user: login
                .required("username")?
                .replace('=', "=3D")
                .replace(',', "=2C"),
            password: login.required("password")?.into(),
            extension: if is_token { ",tokenauth=true" } else { "" },
            mac,
            stretch,
        }))
    }

    /// The client's second message and the answer that only the true server can give. `None` for a bad challenge.
    fn respond(&self, nonce: &str, first: &str, challenge: &str) -> Option<(String, String)> {
        let field = |name| {
            challenge
                .split(',')
                .find_map(|field| field.strip_prefix(name))
        };
        let both = field("r=").filter(|both| both.starts_with(nonce))?;
        let salt = BASE64.decode(field("s=")?).ok()?;
        let iterations = field("i=")?
            .parse()
            .ok()
            .filter(|count| ITERATIONS.contains(count))?;

        let hash = self.mac.digest_algorithm();
        let mut salted = vec![0; hash.output_len()];
        pbkdf2::derive(
            self.stretch,
            NonZeroU32::new(iterations)?,
            &salt,
            self.password.as_bytes(),
            &mut salted,
        );
        let sign =
            |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(self.mac, key), text.as_bytes());

        let unproven = format!("c=biws,r={both}");
        let transcript = format!("{first},{challenge},{unproven}");
        let key = sign(&salted, "Client Key");
        let mask = sign(digest::digest(hash, key.as_ref()).as_ref(), &transcript);
        let proof = Vec::from_iter(key.as_ref().iter().zip(mask.as_ref()).map(|(a, b)| a ^ b));
        let answer = sign(sign(&salted, "Server Key").as_ref(), &transcript);
        Some((
            format!("{unproven},p={}", BASE64.encode(proof)),
            format!("v={}", BASE64.encode(answer)),
        ))
    }
}

#[async_trait]
impl Mechanism for Scram {
    async fn converse(&self, exchange: &mut Exchange<'_>) -> Result<()> {
        let random = rand::generate::<[u8; 24]>(&rand::SystemRandom::new());
        let random = random.map_err(|_| {
            exchange
                .peer()
                .unreachable("the system gives no random numbers")
        })?;
        let nonce = BASE64.encode(random.expose());
        let first = format!("n={},r={nonce}{}", self.user, self.extension);
        let challenge = exchange.send(format!("n,,{first}")).await?;
        let Some((proof, expected)) =
            self.respond(&nonce, &first, &String::from_utf8_lossy(&challenge))
        else {
            let cause = "its SCRAM challenge is malformed, or not of 4,096 to 100,000 iterations";
            return Err(exchange.peer().refused(cause));
        };
        let answer = exchange.send(proof).await?;
        match answer.split(|byte| *byte == b',').next() == Some(expected.as_bytes()) {
            true => Ok(()),
            false => Err(exchange
                .peer()
                .refused("it cannot prove that it knows the password in sasl.jaas.config")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example of RFC 7677.
    #[test]
    fn the_proof_is_the_standards_and_weak_challenges_get_none() {
        let scram = Scram {
            user: "user".into(),
            password: "pencil".into(),
            extension: "",
            mac: hmac::HMAC_SHA256,
            stretch: pbkdf2::PBKDF2_HMAC_SHA256,
        };
        let respond = |challenge: &str| {
            scram.respond(
                "rOprNGfwEbeRWgbNEkqO",
                "n=user,r=rOprNGfwEbeRWgbNEkqO",
                challenge,
            )
        };
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        let (proof, answer) = respond(challenge).unwrap();
        assert!(proof.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(answer, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        for (good, bad) in [
            ("i=4096", "i=1"),
            ("i=4096", "i=4000000000"),
            ("r=rO", "r=xx"),
        ] {
            assert_eq!(respond(&challenge.replace(good, bad)), None);
        }
    }
}
