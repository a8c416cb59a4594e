//! Flawed converters, transforms, predicates and definitions.

use klamm_api::{
    Bytes, Converter, Data, Definition, Error, Importance, Part, Predicate, Record, Result, Schema,
    SettingType, Settings, Struct, Transform, Value, Verdict, conformance,
};

use crate::{assert_breach, flaw, settings};

#[derive(Default)]
struct Planted(String);

impl Converter for Planted {
    fn configure(&mut self, _: Part, settings: &Settings) -> Result<()> {
        self.0 = flaw(settings);
        Ok(())
    }

    fn serialize(&mut self, _: &str, data: &Data) -> Result<Option<Bytes>> {
        match (&*self.0, data.value()) {
            ("empty null", Value::Null) => Ok(Some(Bytes::new())),
            (_, Value::Null) => Ok(None),
            ("trusts schemas", Value::Int16(_)) if data.schema().is_some() => {
                assert_eq!(data.schema(), Some(&Schema::INT16));
                Ok(None)
            }
            (_, Value::Bytes(bytes)) => Ok(Some(bytes.clone())),
            _ => Err(Error::new("not bytes")),
        }
    }

    fn deserialize(&mut self, _: &str, bytes: Option<&Bytes>) -> Result<Data> {
        match (&*self.0, bytes) {
            ("indexes", Some(bytes)) => Ok(Data::schemaless(i32::from(bytes[0]))),
            ("reads ASCII", Some(bytes)) if !bytes.is_ascii() => Err(Error::new("not ASCII")),
            ("trims", Some(bytes)) => Ok(Data::bytes(Some(bytes.slice(..bytes.len().min(20))))),
            _ => Ok(Data::bytes(bytes.cloned())),
        }
    }

    fn keeps_bytes(&self) -> bool {
        matches!(&*self.0, "" | "trims")
    }
}

impl Transform for Planted {
    fn definitions(&self) -> Vec<Definition> {
        vec![setting("needed"), setting("size").with_default("1")]
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0 = flaw(settings);
        match (&*self.0, settings.text("size")) {
            ("needs nothing", _) => {}
            ("blames no key", _) => _ = settings.required("needed").map_err(Error::new)?,
            ("unwraps", Some(size)) => _ = size.parse::<u8>().unwrap(),
            ("refuses its default", Some("1")) => return Err(Error::new("too small")),
            _ => _ = settings.required("needed")?,
        }
        Ok(())
    }

    fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
        let id = record.value().value().get("id").cloned();
        match (&*self.0, id) {
            ("negates", Some(Value::Int64(id))) => _ = id.checked_neg().unwrap(),
            ("keeps the schema", _) => *record.key_mut().value_mut() = 1.into(),
            ("retries late", None) => {
                record.set_topic("changed");
                return Err(Error::retriable("no id"));
            }
            _ => record.set_topic("changed"),
        }
        Ok(Verdict::Keep)
    }
}

impl Predicate for Planted {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0 = flaw(settings);
        Ok(())
    }

    fn test(&mut self, record: &Record) -> Result<bool> {
        let id = record.value().value().get("id");
        match &*self.0 {
            "unwraps" => Ok(id.unwrap().is_null()),
            "fails" => Err(Error::new("no answer")),
            _ => Ok(id.is_some()),
        }
    }
}

fn setting(name: &str) -> Definition {
    Definition::new(name, SettingType::String, Importance::Low, "Something.")
}

fn order() -> [Record; 1] {
    let schema = Schema::structure([("id", Schema::INT64)]).unwrap();
    let value = Struct::new(&schema).unwrap().with("id", 7_i64).unwrap();
    [Record::new("orders", Data::text("key"), value.into())]
}

#[test]
fn converters() {
    let examples = [Data::bytes(Some("sound".into()))];
    let check = |flaw| {
        conformance::converter(
            || Box::<Planted>::default(),
            Part::Value,
            &settings(flaw),
            &examples,
        )
    };
    assert_eq!(check(""), examples);
    for (flaw, words) in [
        ("empty null", "null reads as"),
        ("trusts schemas", "serialize panicked"),
        ("indexes", "deserialize panicked"),
        ("reads ASCII", "cannot read what it wrote"),
        ("trims", "keeps_bytes is true"),
    ] {
        assert_breach(words, || check(flaw));
    }
}

#[test]
fn transforms() {
    let check =
        |flaw| conformance::transform(|| Box::<Planted>::default(), &settings(flaw), &order());
    assert_eq!(&**check("")[0].topic(), "changed");
    for (flaw, words) in [
        ("needs nothing", "works without the required setting needed"),
        ("blames no key", "not refused with a SettingError"),
        ("unwraps", "configure panicked"),
        ("refuses its default", "the default"),
        ("negates", "apply panicked"),
        ("keeps the schema", "does not fit its schema"),
        ("retries late", "left the record changed"),
    ] {
        assert_breach(words, || check(flaw));
    }
}

#[test]
fn predicates() {
    let check =
        |flaw| conformance::predicate(|| Box::<Planted>::default(), &settings(flaw), &order());
    assert_eq!(check(""), [true]);
    assert_breach("test panicked", || check("unwraps"));
    assert_breach("test failed (no answer)", || check("fails"));
}

#[test]
fn definitions() {
    struct Defines(Vec<Definition>);

    impl Predicate for Defines {
        fn definitions(&self) -> Vec<Definition> {
            self.0.clone()
        }

        fn test(&mut self, _: &Record) -> Result<bool> {
            Ok(true)
        }
    }

    macro_rules! assert_caught {
        ($words:literal, $definitions:expr) => {
            let build = || Box::new(Defines($definitions)) as _;
            assert_breach($words, || conformance::predicate(build, &settings(""), &[]));
        };
    }
    assert_caught!("is called \"a b\"", vec![setting("a b")]);
    assert_caught!("defined twice", vec![setting("a").optional(); 2]);
    assert_caught!(
        "default is not valid",
        vec![setting("a").one_of(&["b"]).with_default("c")]
    );
    assert_caught!(
        "no documentation",
        vec![Definition::new("a", SettingType::Int, Importance::Low, "")]
    );
}
