//! A converter and a transform.

use klamm_api::{
    Bytes, Converter, Data, Definition, Part, Record, Result, Settings, Text, Transform, Value,
    Verdict,
};

use crate::script::Script;

/// Writes text, followed by its setting `suffix`.
pub struct Suffix<const COPY: usize>(Script, String);

impl<const COPY: usize> Default for Suffix<COPY> {
    fn default() -> Self {
        Self(Script::new("converter", COPY), String::new())
    }
}

impl<const COPY: usize> Converter for Suffix<COPY> {
    fn definitions(&self) -> Vec<Definition> {
        self.0.enter_infallible("definitions");
        Vec::new()
    }

    fn configure(&mut self, _: Part, settings: &Settings) -> Result<()> {
        self.0.adopt(settings);
        self.1 = settings.text("suffix").unwrap_or_default().into();
        self.0.enter("configure")
    }

    fn serialize(&mut self, _: &str, data: &Data) -> Result<Option<Bytes>> {
        self.0.enter("serialize")?;
        Ok(match data.value() {
            Value::Text(text) => Some(format!("{text}{}", self.1).into()),
            _ => None,
        })
    }

    fn deserialize(&mut self, _: &str, bytes: Option<&Bytes>) -> Result<Data> {
        self.0.enter("deserialize")?;
        Ok(Data::schemaless(bytes.map(Text::from_utf8_lossy)))
    }

    fn keeps_bytes(&self) -> bool {
        self.0.enter_infallible("keeps_bytes");
        false
    }
}

/// Changes nothing.
pub struct Pass<const COPY: usize>(Script);

impl<const COPY: usize> Default for Pass<COPY> {
    fn default() -> Self {
        Self(Script::new("transform", COPY))
    }
}

impl<const COPY: usize> Transform for Pass<COPY> {
    fn definitions(&self) -> Vec<Definition> {
        self.0.enter_infallible("definitions");
        Vec::new()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0.adopt(settings);
        self.0.enter("configure")
    }

    fn apply(&mut self, _: &mut Record) -> Result<Verdict> {
        self.0.enter("apply").map(|()| Verdict::Keep)
    }
}
