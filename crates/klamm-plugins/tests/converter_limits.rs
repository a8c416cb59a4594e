//! Deep, wide and huge data fails its own record, and the converter goes on.

use klamm_api::{Bytes, Converter, Data, MAX_DEPTH, Map, Part, Result, Schema, Struct, Value};
use klamm_plugins::{CONVERTERS, HEADER_CONVERTERS};

fn converter(name: &str, settings: &[(&str, &str)]) -> Box<dyn Converter> {
    let mut all = CONVERTERS.iter().chain(HEADER_CONVERTERS);
    let mut converter = all.find(|(class, _)| class.ends_with(name)).unwrap().1();
    let settings = settings.iter().copied().collect();
    converter.configure(Part::Value, &settings).unwrap();
    converter
}

fn plain_json() -> Box<dyn Converter> {
    converter("JsonConverter", &[("schemas.enable", "false")])
}

fn read(converter: &mut dyn Converter, text: impl Into<Bytes>) -> Result<Data> {
    converter.deserialize("topic", Some(&text.into()))
}

fn enveloped(schema: &str, payload: &str) -> Result<Data> {
    let envelope = format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
    read(&mut *converter("JsonConverter", &[]), envelope)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, cause: &str) {
    let message = result.err().expect("a failure").to_string();
    assert!(message.ends_with(cause), "{message}");
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

/// With half the stack that a plugin's thread has.
fn on_a_plugin_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

const TOO_DEEP: &str = "deeper than 1000 levels";
const TOO_MANY: &str = "more than 4000000 values";
const TOO_LONG: &str = "longer than 64 MiB";

#[test]
fn text_nests_up_to_the_limit() {
    on_a_plugin_stack(|| {
        for mut converter in [plain_json(), converter("SimpleHeaderConverter", &[])] {
            for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
                for depth in [MAX_DEPTH + 1, 200_000] {
                    assert_fails(
                        read(&mut *converter, nest(open, "1", close, depth)),
                        TOO_DEEP,
                    );
                }
                let deepest = nest(open, "1", close, MAX_DEPTH);
                let data = read(&mut *converter, deepest.clone()).unwrap();
                assert_eq!(
                    converter.serialize("topic", &data).unwrap().unwrap(),
                    deepest
                );
            }
        }
    });
}

#[test]
fn schemas_and_ignored_members_nest_up_to_the_limit() {
    on_a_plugin_stack(|| {
        let core = r#"{"type":"int8","optional":false}"#;
        let schema = |depth| {
            nest(
                r#"{"type":"array","items":"#,
                core,
                r#","optional":false}"#,
                depth,
            )
        };
        let (deepest, payload) = (schema(MAX_DEPTH - 2), nest("[", "1", "]", MAX_DEPTH - 2));
        let data = enveloped(&deepest, &payload).unwrap();
        let mut json = converter("JsonConverter", &[]);
        let written = json.serialize("topic", &data).unwrap().unwrap();
        assert_eq!(
            written,
            format!(r#"{{"schema":{deepest},"payload":{payload}}}"#)
        );
        let deeper = Data::new(Schema::array(data.schema().unwrap().clone()), Vec::new());
        assert_fails(json.serialize("topic", &deeper), TOO_DEEP);
        assert_fails(enveloped(&schema(MAX_DEPTH - 1), "[]"), TOO_DEEP);
        assert_fails(enveloped(core, &"[".repeat(200_000)), TOO_DEEP);
    });
}

#[test]
fn values_are_written_up_to_the_limit() {
    on_a_plugin_stack(|| {
        let wrap = |data: Data, _| {
            let (schema, value) = data.into_parts();
            let schema = Schema::structure([("a", schema.unwrap())]).unwrap();
            Struct::from_values(schema, vec![value]).unwrap().into()
        };
        let nested = |depth| (0..depth).fold(Data::text("x"), wrap);
        let others = ["StringConverter", "SimpleHeaderConverter"].map(|name| converter(name, &[]));
        for mut converter in others.into_iter().chain([plain_json()]) {
            assert_fails(
                converter.serialize("topic", &nested(MAX_DEPTH + 1)),
                TOO_DEEP,
            );
            converter.serialize("topic", &nested(MAX_DEPTH)).unwrap();
        }
    });
}

#[test]
fn a_document_has_a_size_and_a_number_of_values() {
    let mut json = plain_json();
    assert_fails(read(&mut *json, vec![b' '; (64 << 20) + 1]), TOO_LONG);
    assert_fails(read(&mut *json, list("1", 4_000_001)), TOO_MANY);
    assert_fails(read(&mut *json, "1".repeat(1001)), "more than 1000 digits");
    let data = read(&mut *json, list("1", 500_000)).unwrap();
    assert_eq!(data.value(), &Value::Array(vec![Value::Int64(1); 500_000]));
    let mut header = converter("SimpleHeaderConverter", &[]);
    assert_fails(read(&mut *header, list("[]", 500_001)), TOO_MANY);
}

#[test]
fn defaults_and_absent_fields_cannot_multiply_without_bound() {
    let array = |items: &str| format!(r#"{{"type":"array","items":{items}}}"#);
    let doubling =
        |items, _| format!(r#"{{"type":"array","items":{items},"default":[null,null]}}"#);
    let schema = (0..60).fold(r#"{"type":"int8","default":1}"#.into(), doubling);
    assert_fails(enveloped(&schema, "null"), TOO_MANY);

    let fields = (0..3000).map(|n| format!(r#"{{"field":"f{n}","type":"int8","optional":true}}"#));
    let wide = format!(
        r#"{{"type":"struct","fields":[{}]}}"#,
        Vec::from_iter(fields).join(",")
    );
    assert_fails(enveloped(&array(&wide), &list("{}", 3000)), TOO_MANY);

    // The copies of a string share its memory until they are written.
    let long = format!(r#"{{"type":"string","default":"{}"}}"#, "x".repeat(1 << 20));
    let data = enveloped(&array(&long), &list("null", 100_000)).unwrap();
    for name in ["JsonConverter", "StringConverter", "SimpleHeaderConverter"] {
        assert_fails(converter(name, &[]).serialize("topic", &data), TOO_LONG);
    }
}

#[test]
fn a_huge_exponent_is_never_expanded() {
    let read = |schema| enveloped(schema, "1e999999999").unwrap();
    assert_eq!(read("null").value(), &Value::Float64(f64::INFINITY));
    assert_eq!(read(r#"{"type":"int64"}"#).value(), &Value::Int64(0));
    let decimal = read(r#"{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"}"#);
    let settings = [("schemas.enable", "false"), ("decimal.format", "NUMERIC")];
    let written = converter("JsonConverter", &settings).serialize("topic", &decimal);
    assert_eq!(written.unwrap().unwrap(), "1E+999999999");
}

/// In quadratic time this would not end.
#[test]
fn wide_objects_are_read_in_any_order() {
    const WIDTH: i64 = 100_000;
    let join = |part: fn(i64) -> String| Vec::from_iter((0..WIDTH).map(part)).join(",");
    let fields = join(|n| format!(r#"{{"field":"f{}","type":"int64"}}"#, WIDTH - 1 - n));
    let parameters = join(|n| format!(r#""p{n}":"""#));
    let schema =
        format!(r#"{{"type":"struct","fields":[{fields}],"parameters":{{{parameters}}}}}"#);
    let payload = format!("{{{}}}", join(|n| format!(r#""f{n}":{n}"#)));
    let Value::Struct(fields) = enveloped(&schema, &payload).unwrap().into_value() else {
        panic!("no struct");
    };
    assert!(
        fields
            .values()
            .iter()
            .rev()
            .map(Value::as_i64)
            .eq((0..WIDTH).map(Some))
    );
    let map = Map::from_iter((0..WIDTH).map(|n| (format!("f{n}"), n)));
    assert!(enveloped("null", &payload).unwrap().into_value() == map.into());
}

#[test]
fn errors_name_the_field_and_show_no_content() {
    let inner = r#"{"field":"b","type":"struct","fields":[{"field":"c","type":"bytes"}]}"#;
    let schema = format!(r#"{{"type":"struct","fields":[{inner}]}}"#);
    for (payload, message) in [
        (
            r#"{"b":{"c":"secret"}}"#,
            "field b: field c: the string is not padded Base64",
        ),
        (
            r#"{"b":{}}"#,
            "field b: field c: found null or nothing where bytes is required",
        ),
        (
            r#"{"b":"secret"}"#,
            "field b: found a string where struct is required",
        ),
    ] {
        assert_eq!(
            enveloped(&schema, payload).unwrap_err().to_string(),
            message
        );
    }
    let error = read(&mut *plain_json(), r#"{"a":secret}"#).unwrap_err();
    assert_eq!(
        error.to_string(),
        "malformed JSON at byte 5 of 12: expected a value"
    );
    let schema = Schema::structure([("id", Schema::INT64)]).unwrap();
    let data = Struct::from_values(schema, vec!["secret".into()])
        .unwrap()
        .into();
    let error = plain_json().serialize("topic", &data).unwrap_err();
    assert_eq!(
        error.to_string(),
        "field id: found string where int64 is required"
    );
}
