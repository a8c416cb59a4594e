//! PLAIN (RFC 4616).

use async_trait::async_trait;

use super::{Exchange, Kind, Mechanism, scram};
use crate::Result;

pub const MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";

pub const KINDS: &[Kind] = &[Kind {
    name: "PLAIN",
    classes: &[MODULE, scram::MODULE],
    keys: "",
    build: |login, _| {
        let (user, password) = (login.required("username")?, login.required("password")?);
        Ok(Box::new(Plain(format!("\0{user}\0{password}"))))
    },
}];

struct Plain(String);

#[async_trait]
impl Mechanism for Plain {
    async fn converse(&self, exchange: &mut Exchange<'_>) -> Result<()> {
        exchange.send(self.0.clone()).await.map(drop)
    }
}
