//! Data that Java has no good answer for: too deep, too large, or unlike its schema.

use klamm_api::{Data, Decimal, MAX_DEPTH, Map, Record, Schema, Struct, Value};
use klamm_plugins::TRANSFORMS;

use super::{cases, name_and_side, plugin, plugins};
use crate::generator::Generator;
use crate::plugin::Call;

fn apply(name: &str, settings: &[(&str, &str)], data: Data) -> Result<Data, String> {
    let plugin = plugin(name, settings);
    let mut transform = TRANSFORMS
        .iter()
        .find(|own| own.0 == plugin.class)
        .unwrap()
        .1();
    transform.configure(&plugin.settings).unwrap();
    let mut record = Record::new("t", Data::default(), data);
    transform
        .apply(&mut record)
        .map_err(|error| error.to_string())?;
    Ok(std::mem::take(record.value_mut()))
}

fn flatten(data: Data) -> Result<Data, String> {
    apply("Flatten$Value", &[], data)
}

#[test]
fn flattening_is_bounded() {
    let nest = |depth| {
        (0..depth).fold(Value::from(1), |inner, _| {
            Map::from_iter([("a", inner)]).into()
        })
    };
    let flat = flatten(Data::schemaless(nest(MAX_DEPTH))).unwrap();
    assert_eq!(
        flat.value().get(&["a"; MAX_DEPTH].join(".")),
        Some(&1.into())
    );
    assert!(
        flatten(Data::schemaless(nest(MAX_DEPTH + 1)))
            .unwrap_err()
            .contains("nests deeper")
    );

    let many = Map::from_iter((0..1000).map(|number| (number.to_string(), number)));
    let under_a_long_name = Map::from_iter([("x".repeat(100_000), many)]);
    assert!(
        flatten(Data::schemaless(under_a_long_name))
            .unwrap_err()
            .contains("16 MiB")
    );

    let double = |inner: Schema, _| {
        Schema::structure([("a", inner.clone()), ("b", inner)])
            .unwrap()
            .optional()
    };
    let huge = (0..60).fold(Schema::INT8, double);
    assert!(
        flatten(Struct::new(&huge).unwrap().into())
            .unwrap_err()
            .contains("16 MiB")
    );
}

#[test]
fn long_lists_of_fields_work_on_wide_records() {
    let names = Vec::from_iter((0..20_000).map(|number| format!("f{number}")));
    let spec =
        Vec::from_iter(names.iter().step_by(2).map(|name| format!("{name}:string"))).join(",");
    let schema =
        Schema::structure(names.iter().map(|name| (name.as_str(), Schema::INT32))).unwrap();
    let row = Struct::from_values(schema, (0..20_000).map(Value::from).collect()).unwrap();
    let map = Map::from_iter(names.into_iter().zip(0..).skip(1));
    for data in [row.into(), Data::schemaless(map)] {
        let cast = apply("Cast$Value", &[("spec", &spec)], data).unwrap();
        assert_eq!(cast.value().get("f19998"), Some(&"19998".into()));
        assert_eq!(cast.value().get("f19999"), Some(&19_999.into()));
        assert!(cast.value().get("f0").is_some());
    }
}

#[test]
fn an_error_names_the_field_and_shows_no_content() {
    let error = |name, settings| {
        let data = Data::schemaless(Map::from_iter([("card", "4111-secret")]));
        apply(name, settings, data).unwrap_err()
    };
    assert_eq!(
        error("Cast$Value", &[("spec", "card:int64")]),
        "field card: the string is not a number of type int64"
    );
    assert_eq!(
        error(
            "TimestampConverter$Value",
            &[
                ("field", "card"),
                ("target.type", "Date"),
                ("format", "yyyy-MM")
            ]
        ),
        "field card: the string does not fit the format's MM at byte 5"
    );
}

#[test]
fn results_that_differ_from_java_fit_their_schemas() {
    let schema = Schema::structure([("b", Schema::decimal(2))]).unwrap();
    let row = |unscaled| {
        Data::from(
            Struct::new(&schema)
                .unwrap()
                .with("b", Decimal::new(unscaled, 2))
                .unwrap(),
        )
    };
    assert_eq!(
        apply("MaskField$Value", &[("fields", "b")], row(150)),
        Ok(row(0))
    );
    assert_eq!(
        apply("ReplaceField$Value", &[("renames", "a:b")], row(150)),
        Ok(row(150))
    );

    let instant = Data::new(Schema::timestamp(), Value::Timestamp(7));
    assert_eq!(
        apply("Cast$Value", &[("spec", "int64")], instant),
        Ok(Data::new(Schema::INT64, 7_i64))
    );
}

#[test]
fn values_that_do_not_fit_their_schemas_cause_no_panic() {
    let (g, mut outcomes) = (&mut Generator::new(3), [0, 0]);
    for mut plugin in plugins() {
        for _ in 0..20 {
            plugin.settings = cases::settings(g, name_and_side(&plugin).0);
            let call = |_| {
                let (schema, mut value) = (g.data().into_parts().0, g.data().into_value());
                if let Value::Struct(row) = &mut value {
                    row.values_mut()
                        .iter_mut()
                        .for_each(|own| *own = g.data().into_value());
                }
                let data = Data::new(schema, value);
                Call::Record(g.record(data.clone(), data))
            };
            let calls = Vec::from_iter((0..8).map(call));
            for outcome in plugin.in_klamm(&calls).unwrap_or_default() {
                outcomes[usize::from(outcome.is_ok())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count > 500), "{outcomes:?}");
}
