//! A converter, a transform and a predicate.

use klamm_api::{
    Bytes, Converter, Data, Definition, Error, Part, Predicate, Record, Result, Settings, Text,
    Transform, Value, Verdict,
};

use crate::script::Script;

/// Writes text, followed by its setting `suffix`, and reads text. The value in its setting `refuse` is an error.
pub struct Suffix<const COPY: usize>(Script, Settings);

impl<const COPY: usize> Suffix<COPY> {
    fn admit(&self, data: &Data) -> Result<()> {
        match data.value().as_str() {
            text @ Some(_) if text == self.1.text("refuse") => Err(Error::new("a refused value")),
            _ => Ok(()),
        }
    }
}

impl<const COPY: usize> Default for Suffix<COPY> {
    fn default() -> Self {
        Self(Script::new("converter", COPY), Settings::new())
    }
}

impl<const COPY: usize> Converter for Suffix<COPY> {
    fn definitions(&self) -> Vec<Definition> {
        self.0.enter_infallible("definitions");
        Vec::new()
    }

    fn configure(&mut self, _: Part, settings: &Settings) -> Result<()> {
        self.0.adopt(settings);
        self.1 = settings.clone();
        self.0.enter("configure")
    }

    fn serialize(&mut self, _: &str, data: &Data) -> Result<Option<Bytes>> {
        self.0.enter("serialize")?;
        self.admit(data)?;
        Ok(match data.value() {
            Value::Text(text) => {
                Some(format!("{text}{}", self.1.text("suffix").unwrap_or_default()).into())
            }
            _ => None,
        })
    }

    fn deserialize(&mut self, _: &str, bytes: Option<&Bytes>) -> Result<Data> {
        self.0.enter("deserialize")?;
        let data = Data::schemaless(bytes.map(Text::from_utf8_lossy));
        self.admit(&data).map(|()| data)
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

/// Chooses every record.
pub struct Always<const COPY: usize>(Script);

impl<const COPY: usize> Default for Always<COPY> {
    fn default() -> Self {
        Self(Script::new("predicate", COPY))
    }
}

impl<const COPY: usize> Predicate for Always<COPY> {
    fn definitions(&self) -> Vec<Definition> {
        self.0.enter_infallible("definitions");
        Vec::new()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0.adopt(settings);
        self.0.enter("configure")
    }

    fn test(&mut self, _: &Record) -> Result<bool> {
        self.0.enter("test").map(|()| true)
    }
}
