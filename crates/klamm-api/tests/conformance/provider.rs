//! Flawed config providers.

use std::time::Duration;

use klamm_api::{ConfigProvider, Result, Settings, async_trait, conformance};

use crate::{assert_breach, flaw, settings};

#[derive(Default)]
struct Planted(String);

#[async_trait(?Send)]
impl ConfigProvider for Planted {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0 = flaw(settings);
        Ok(())
    }

    async fn get(&mut self, _: &str, key: &str) -> Result<Option<String>> {
        let value = (key == "key").then(|| "value".to_owned());
        Ok(match &*self.0 {
            "unwraps" => value.or_else(|| panic!("no such key")),
            "invents" => value.or(Some(String::new())),
            _ => value,
        })
    }

    fn lifetime(&self) -> Option<Duration> {
        (self.0 == "expires at once").then_some(Duration::ZERO)
    }
}

#[test]
fn providers() {
    let check =
        |flaw| conformance::provider(|| Box::<Planted>::default(), &settings(flaw), "", "key");
    assert_eq!(check(""), "value");
    assert_breach("get panicked", || check("unwraps"));
    assert_breach("the unknown key", || check("invents"));
    assert_breach("lifetime of zero", || check("expires at once"));
}
