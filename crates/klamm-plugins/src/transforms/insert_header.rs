//! The transform that gives every record one more header.

use klamm_api::{Data, Definition, Importance, Record, Result, SettingError, Settings, Text};

use super::support::{Change, Setup, keys};
use crate::text;

const HEADER: &str = "header";
const LITERAL: &str = "value.literal";

pub struct InsertHeader((Text, Data));

impl Setup for InsertHeader {
    fn definitions() -> Vec<Definition> {
        vec![
            keys::string(
                HEADER,
                Importance::High,
                "What the new header is called. Headers that already have this name stay.",
            ),
            keys::string(
                LITERAL,
                Importance::High,
                "What the new header holds. Text that spells null, a boolean, number, date, array or map gets that type.",
            ),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let name = settings.required(HEADER)?.into();
        Ok(Self((name, text::infer(settings.required(LITERAL)?))))
    }
}

impl Change for InsertHeader {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        record.headers_mut().push(self.0.clone());
        Ok(())
    }
}
