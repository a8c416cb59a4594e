use klamm_api::{Bytes, Data, Decimal, MAX_DEPTH, Map, Schema, Struct, Value};

use super::{Decoder, Encoder, Schemas, tag};

fn encode(schemas: &mut Schemas, data: &Data) -> Bytes {
    let mut encoder = Encoder::new(schemas);
    encoder.data(data).unwrap();
    encoder.finish()
}

fn order() -> Data {
    let place = Schema::structure([("day", Schema::date())]).unwrap();
    let home = Struct::from_values(place.clone(), vec![Value::Date(-3)]).unwrap();
    let schema = Schema::structure([
        ("price", Schema::decimal(2).with_doc("net")),
        ("state", Schema::TEXT.with_default("new")),
        ("place", place.with_default(home.clone()).optional()),
        ("sizes", Schema::map(Schema::INT16, Schema::FLOAT32)),
    ]);
    let values = vec![
        Decimal::new(-1234, 2).into(),
        Value::Null,
        home.into(),
        Map::from_iter([(-7_i16, 0.5_f32)]).into(),
    ];
    let schema = schema.unwrap().with_name("Order").with_version(3);
    Struct::from_values(schema, values).unwrap().into()
}

#[test]
fn data_comes_back_exactly_and_a_schema_crosses_once() {
    let (mut ours, mut theirs) = (Schemas::default(), Schemas::default());
    let [first, second] = [(); 2].map(|()| encode(&mut ours, &order()));
    assert!(second.len() < 60 && first.len() > 200);
    for bytes in [first, second] {
        assert_eq!(Decoder::new(&mut theirs, bytes).data().unwrap(), order());
    }
}

#[test]
fn a_message_that_is_cut_short_or_too_deep_or_boastful_is_an_error() {
    let decode = |bytes: Bytes| Decoder::new(&mut Schemas::default(), bytes).data();
    let whole = encode(&mut Schemas::default(), &order());
    assert!((0..whole.len()).all(|end| decode(whole.slice(..end)).is_err()));

    let array_of = |count: i32| [&[tag::ARRAY as u8][..], &count.to_be_bytes()].concat();
    assert!(decode([vec![0xff; 4], array_of(i32::MAX)].concat().into()).is_err());
    let deep = [vec![0xff; 4], array_of(1).repeat(MAX_DEPTH + 1), vec![0]].concat();
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    let error = thread.spawn(move || decode(deep.into()).unwrap_err().to_string());
    assert!(error.unwrap().join().unwrap().contains("levels deep"));
}

#[test]
fn fuzz_data_from_a_jvm() {
    let run = || {
        klamm_fuzz::fuzz(&[encode(&mut Schemas::default(), &order())], |input| {
            Decoder::new(&mut Schemas::default(), input.to_vec().into()).data()
        })
    };
    // The stack of a plugin's thread.
    let thread = std::thread::Builder::new().stack_size(16 << 20);
    thread.spawn(run).unwrap().join().unwrap();
}
