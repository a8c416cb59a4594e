//! The transform that gives every record one more header.

use klamm_api::{
    Data, Definition, Importance, Result, SettingType, Settings, Transform, TypedRecord,
};

use super::literal;

const HEADER: &str = "header";
const LITERAL: &str = "value.literal";

#[derive(Debug, Default)]
pub struct InsertHeader {
    name: String,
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

    fn apply(&mut self, record: TypedRecord) -> Result<Option<TypedRecord>> {
        Ok(Some(
            record.with_header(self.name.clone(), self.value.clone()),
        ))
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::{Kind, Schema, Value};

    use super::*;

    #[test]
    fn the_header_is_appended() {
        let mut transform = InsertHeader::default();
        assert!(
            transform
                .configure(&Settings::from_iter([(HEADER, "h")]))
                .is_err()
        );
        transform
            .configure(&Settings::from_iter([(HEADER, "h"), (LITERAL, " 7 ")]))
            .unwrap();
        let record = TypedRecord::new("t", Data::default(), Data::default())
            .with_header("h", Data::text("old"));
        let seven = Data::new(Schema::new(Kind::Int8), Value::Int8(7));
        assert_eq!(
            transform.apply(record).unwrap().unwrap().headers(),
            [("h".into(), Data::text("old")), ("h".into(), seven)]
        );
    }
}
