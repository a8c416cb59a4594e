//! Holding a source to what its configuration asks of exactly-once delivery. The messages are Connect's.

use klamm_api::ExactlyOnce;

use super::Check;
use crate::guard::Fault;

const SUPPORT: &str = "exactly.once.support";
const BOUNDARY: &str = "transaction.boundary";

impl Check<'_> {
    pub(super) async fn exactly_once(&mut self, class: &str) -> Result<(), Fault> {
        let (services, settings) = (self.services, self.resolved);
        let is = |key, value: &str| {
            settings
                .text(key)
                .is_some_and(|own| own.eq_ignore_ascii_case(value))
        };
        if is(SUPPORT, "required") {
            if !services.config.is_exactly_once() {
                let cause = "This worker does not have exactly-once source support enabled.";
                self.validation.object(SUPPORT, cause.into());
            }
            let declared = self.guard.exactly_once(class, settings.clone()).await;
            self.judge(SUPPORT, declared.map(|declared| match declared {
                ExactlyOnce::Supported => None,
                ExactlyOnce::Unsupported => Some(
                    "The connector does not support exactly-once semantics with the provided configuration.",
                ),
                _ => Some(
                    "The connector does not implement the API required for preflight validation of exactly-once source \
                     support. With the value \"requested\" it runs without this check.",
                ),
            }))?;
        }
        if is(BOUNDARY, "connector") && !services.config.is_standalone() {
            let defines = self
                .guard
                .defines_transactions(class, settings.clone())
                .await;
            let cause = "The connector does not support connector-defined transaction boundaries with the given \
                         configuration. Please reconfigure it to use a different transaction boundary definition.";
            self.judge(BOUNDARY, defines.map(|defines| (!defines).then_some(cause)))?;
        }
        Ok(())
    }

    fn judge(&mut self, key: &str, objection: Result<Option<&str>, Fault>) -> Result<(), Fault> {
        match objection {
            Ok(None) => {}
            Ok(Some(cause)) => self.validation.object(key, cause.into()),
            Err(Fault::Error { error, .. }) => {
                let cause = format!("An unexpected error occurred during validation: {error}");
                self.validation.object(key, cause);
            }
            Err(fault) => return Err(fault),
        }
        Ok(())
    }
}
