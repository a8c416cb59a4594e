//! The cases of transforms and predicates.

use klamm_api::{Data, Decimal, Record, Schema, Struct, Value, conformance};
use klamm_plugins::{PREDICATES, TRANSFORMS};

use super::{Keys, builder, settings, short, uncovered};

pub fn order() -> Data {
    let fields = [
        ("id", Schema::INT64),
        ("at", Schema::timestamp()),
        ("price", Schema::decimal(2)),
    ];
    let values = vec![
        7_i64.into(),
        Value::Timestamp(86_400_000),
        Decimal::new(150, 2).into(),
    ];
    Struct::from_values(Schema::structure(fields).unwrap(), values)
        .unwrap()
        .into()
}

fn record(data: Data) -> Record {
    let record = Record::new("orders", data.clone(), data).with_header("trace", Data::text("x"));
    record.with_partition(0).with_offset(5).with_timestamp(1)
}

pub fn transform(class: &str) {
    let build = builder(TRANSFORMS, class);
    let changes_whole = |data: Data, keys: Keys<'_>| {
        let examples = [record(data)];
        let kept = conformance::transform(build, &settings(keys), &examples);
        assert_ne!(format!("{kept:?}"), format!("{examples:?}"));
    };
    let changes = |keys: Keys<'_>| changes_whole(order(), keys);
    let keeps_nulls = ("replace.null.with.default", "false");
    match short(class).split('$').next().unwrap() {
        "Cast" => {
            changes(&[("spec", "id:int8,at:string,price:float32")]);
            changes(&[("spec", "id:boolean"), keeps_nulls]);
            changes_whole(Data::text("7"), &[("spec", "int32")]);
        }
        "DropHeaders" => changes(&[("headers", "trace")]),
        "ExtractField" => {
            changes(&[("field", "id")]);
            changes(&[("field", "id"), ("field.syntax.version", "V2"), keeps_nulls]);
        }
        "Filter" => changes(&[]),
        "Flatten" => {
            let (schema, value) = order().into_parts();
            let outer = Schema::structure([("order", schema.unwrap())]).unwrap();
            changes_whole(Struct::from_values(outer, vec![value]).unwrap().into(), &[]);
        }
        "HeaderFrom" => changes(&[("fields", "id"), ("headers", "id"), ("operation", "move")]),
        "HoistField" => changes(&[("field", "order")]),
        "InsertField" => changes(&[
            ("topic.field", "topic!"),
            ("partition.field", "partition!"),
            ("offset.field", "offset"),
            ("timestamp.field", "timestamp"),
            ("static.field", "shop"),
            ("static.value", "north"),
        ]),
        "InsertHeader" => changes(&[("header", "shop"), ("value.literal", "[1,300]")]),
        "MaskField" => {
            changes(&[("fields", "id,at,price")]);
            changes(&[("fields", "id"), ("replacement", "1")]);
        }
        "RegexRouter" => changes(&[("regex", "(.*)s"), ("replacement", "$1")]),
        "ReplaceField" => changes(&[("exclude", "price"), ("renames", "id:number")]),
        "SetSchemaMetadata" => changes(&[("schema.name", "Order"), ("schema.version", "2")]),
        "TimestampConverter" => {
            let format = ("format", "yyyy-MM-dd");
            for target in ["string", "unix", "Date", "Time"] {
                changes(&[("field", "at"), ("target.type", target), format]);
            }
            changes_whole(
                Data::text("2024-02-29"),
                &[("target.type", "Timestamp"), format],
            );
        }
        "TimestampRouter" => changes(&[]),
        "ValueToKey" => changes(&[("fields", "id")]),
        _ => uncovered(class),
    }
}

pub fn predicate(class: &str) {
    let build = builder(PREDICATES, class);
    let examples = [
        record(order()),
        Record::new("other", Data::default(), Data::default()),
    ];
    let answers = |keys: Keys<'_>| conformance::predicate(build, &settings(keys), &examples);
    match short(class) {
        "HasHeaderKey" => assert_eq!(answers(&[("name", "trace")]), [true, false]),
        "RecordIsTombstone" => assert_eq!(answers(&[]), [false, true]),
        "TopicNameMatches" => assert_eq!(answers(&[("pattern", "ord.*")]), [true, false]),
        _ => uncovered(class),
    }
}
