//! The transform that gives every record one more header.

use klamm_api::{Data, Definition, Importance, Record, Result, SettingType, Settings, Transform};

use super::literal;

const HEADER: &str = "header";
const LITERAL: &str = "value.literal";

#[derive(Debug, Default)]
pub struct InsertHeader {
    name: klamm_api::Text,
    value: Data,
}

impl InsertHeader {
    pub const CLASS: &str = "org.apache.kafka.connect.transforms.InsertHeader";
}

impl Transform for InsertHeader {
    fn definitions(&self) -> Vec<Definition> {
        let required =
            |key, text| Definition::new(key, SettingType::String, Importance::High, text);
        vec![
            required(
                HEADER,
                "What the new header is called. Headers that already have this name stay.",
            ),
            required(
                LITERAL,
                "What the new header holds. Text that spells null, a boolean or a whole number gets that type.",
            ),
        ]
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.name = settings.required(HEADER)?.into();
        self.value = literal::infer(settings.required(LITERAL)?);
        Ok(())
    }

    fn apply(&mut self, record: &mut Record) -> Result<klamm_api::Verdict> {
        record
            .headers_mut()
            .push((self.name.clone(), self.value.clone()));
        Ok(klamm_api::Verdict::Keep)
    }
}
