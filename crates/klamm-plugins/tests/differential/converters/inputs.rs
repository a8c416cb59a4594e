//! What converters are given besides well-made data.

use klamm_api::{Bytes, Data, Value};

use crate::generator::Generator;

/// Generated data, in which now and then one value does not fit the schema.
pub fn any_data(generator: &mut Generator) -> Data {
    let mut data = generator.data();
    if data.schema().is_some() && generator.one_in(4) {
        spoil(generator, data.value_mut());
    } else if let Some(schema) = data.schema().filter(|_| generator.one_in(20)) {
        let other = [schema.clone().with_version(99), generator.struct_schema(1)];
        data = Data::new(generator.pick(&other), data.into_value());
    }
    data
}

fn spoil(generator: &mut Generator, value: &mut Value) {
    let parts = match value {
        Value::Array(items) => &mut items[..],
        Value::Struct(fields) => fields.values_mut(),
        _ => &mut [],
    };
    if parts.is_empty() || generator.one_in(5) {
        *value = generator.schemaless(1);
    } else {
        let place = generator.below(parts.len());
        spoil(generator, &mut parts[place]);
    }
}

/// A copy with a piece cut out, put in or replaced.
pub fn damage(generator: &mut Generator, input: &[u8]) -> Bytes {
    const PIECES: &[&str] = &[
        "", "", " ", "\n", "\"", "\\", ",", ":", "[", "]", "{", "}", "0", "9", "-", ".", "e",
        "E+2", "x", "=", "é", "null", "true", "\0", "\\u00e9",
    ];
    let length = input.len();
    // The payload stands last, and is often much shorter than its schema.
    let start = length
        - generator
            .below(length + 1)
            .min(generator.below(2 * length + 1));
    let rest = &input[start..];
    let (start, end, piece) = match rest.iter().position(|byte| *byte == b':') {
        Some(colon) if generator.one_in(2) => {
            let value = rest[colon..].iter().position(|byte| b",}".contains(byte));
            let values = [
                "null", "true", "7", "-1.5", "\"AQ==\"", "[]", "[1]", "{}", "\"int8\"",
            ];
            let end = start + colon + value.unwrap_or(1);
            (start + colon + 1, end, generator.pick(&values))
        }
        _ => {
            let end = start + generator.pick(&[0, 0, 1, 1, 2, 5, length]);
            (start, end.min(length), generator.pick(PIECES))
        }
    };
    [&input[..start], piece.as_bytes(), &input[end..]]
        .concat()
        .into()
}

/// Bytes that matter to UTF-8 and UTF-16.
pub fn flawed_text(generator: &mut Generator) -> Bytes {
    let bytes = b"\0\0a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xd8\xd8\xdc\xdc\xe0\xed\xed\xef\xf0\xf4\xf5\xfe\xff";
    generator.some(7, |own| own.pick(bytes)).into()
}

/// Cases stand between bars and line breaks.
fn cases(text: &str) -> impl Iterator<Item = String> {
    let cases = text.split(['|', '\n']).map(str::trim);
    cases.filter(|case| !case.is_empty()).map(String::from)
}

pub fn json_payloads() -> Vec<Bytes> {
    let written = cases(
        r#"
        null | true | false | nul | truex | true, | true-1 | null_ | NaN | Infinity | -Infinity | 'a' | /**/1 | x
        0 | -0 | -0.0 | 0e5 | 007 | -007.50 | 00 | +1 | 1. | .5 | -.5 | - | 1e | 1e+ | 1.e3 | 0x10 | 1, | 1 2 | 1x | 1.5]
        7 | 300 | -129 | 70000 | 86400000 | 86400001 | -1 | 2147483647 | 2147483648 | -2147483649 | 9223372036854775807
        9223372036854775808 | -9223372036854775809 | 123456789012345678901234567890 | 18446744073709551616
        1.0 | 1.50 | -1.99 | 0.1 | 1e3 | 1E-3 | 1.5e1 | 12345678901.9 | 1e19 | 1e70 | 1e400 | -1e-400 | 1e-46 | 4.9e-324
        16777217 | 1.00000005960464477539062500001 | 9007199254740993 | 0.30000000000000004 | 1e2147483648 | 1e00000000002
        "" | "7" | "true" | "NaN" | "a" "b" | "a | "\x" | "\/\b\f\n\r\t\"\\" | "\u00e9\u00E9" | "\u12" | "\ud83d\ude00"
        "\ud83d" | "\ude00\ud83dx" | "\ud83d\u0041" | "é日本😀" | "AQ==" | "AQ" | "AQ=" | "AR==" | "AQI=" | "AQID" | "A==="
        "AQ==AQ==" | " AQID\nAQ== " | "AQ ID" | "-_-_" | "====" | "AQé" | "/w==" | "AQ=x"
        [] | [1,2] | [1,] | [,] | [1 2] | [1 | [null] | ["a",1] | [[]] | [1}| []x | [[1,2]] | [[1,2],[1,3],[0,4]] | [[1]]
        [[1,2,3]] | [[null,null]] | [["a",1]] | [{"a":1},{}] | [true,"x",1.5]
        {} | {"a":1} | {"a":null} | {"a":"x"} | {"b":"x","a":2} | {"a":1,"a":2} | {"a":1,"z":[{"y":0}],"b":"y"} | {"a":1,}
        {a:1} | {"a"} | {"a":} | {"a" : 1 , "b" : "x" } | {"\u0061":5} | {"":1} | {"a":1,"b":7} | {"a":[1]} | {"a":["x",1]}
        {"a":1}} | {"b":"x"} | {"a":1,"z":tru} | {"q\"":3} | {"a":{"a":1}} | {"a":null,"a":1}
        "#,
    );
    let digits = |count| "1".repeat(count);
    let made = [
        String::new(),
        " \t\r\n".into(),
        " 1 ".into(),
        "\u{feff}{\"a\":1}".into(),
        "\"a\tb\"".into(),
        "\u{c}1".into(),
        digits(1000),
        digits(1001),
        format!("0.{}", digits(900)),
        format!("1.{}", digits(1000)),
    ];
    let text = r#"{"a":1,"b":"é😀"}"#;
    let marked = format!("\u{feff}{text}");
    let wide = [text, &marked].map(|text| -> [Vec<u8>; 4] {
        let codes = || text.chars().map(u32::from);
        [
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            codes().flat_map(u32::to_be_bytes).collect(),
            codes().flat_map(u32::to_le_bytes).collect(),
        ]
    });
    let flawed: [&[u8]; 7] = [
        b"\"\xff\"",
        b"\"\xc3\"",
        b"{}\xff",
        b"1\xff",
        b"1 \xff",
        b"\"\xc0\x80\"",
        b"\0\0\0\0\x07\x02a",
    ];
    let all = written
        .chain(made)
        .map(Bytes::from)
        .chain(flawed.map(Bytes::from));
    all.chain(wide.into_iter().flatten().map(Bytes::from))
        .collect()
}

pub fn json_schemas() -> Vec<String> {
    let schemas = cases(
        r#"
        {"type":"boolean"} | {"type":"int8"} | {"type":"int16","optional":true} | {"type":"int32","default":5}
        {"type":"int64"} | {"type":"float"} | {"type":"double"} | {"type":"string"} | {"type":"bytes"}
        {"default":"d","optional":true,"type":"string"} | {"type":"array","items":{"type":"string"}}
        {"type":"bytes","name":"@Decimal","parameters":{"scale":"2"}} | {"type":"bytes","name":"@Decimal"}
        {"type":"int32","name":"@Date"} | {"type":"int32","name":"@Time"} | {"type":"int64","name":"@Timestamp"}
        {"type":"string","name":"@Date"} | {"type":"array","items":{"type":"int8","default":3}}
        {"type":"map","keys":{"type":"string"},"values":{"type":"int32"}}
        {"type":"map","keys":{"type":"int8","optional":true},"values":{"type":"int32","optional":true}}
        {"type":"struct","fields":[{"field":"a","type":"int32"},{"field":"b","type":"string","default":"d"}]}
        {"type":"struct","fields":[{"field":"b","type":"string","optional":true,"default":"d"},{"field":"q\"","type":"int8","optional":true}]}
        {"type":"struct","fields":[{"field":"a","type":"array","items":{"type":"string"}}]}
        {"type":"float32"} | {"type":7} | [] | "int8" | {"type":"array"} | {"type":"array","items":null}
        {"type":"map","keys":null,"values":{"type":"int8"}} | {"type":"struct"} | {"type":"struct","fields":[7]}
        {"type":"struct","fields":[{"field":"","type":"int8"}]} | {"type":"int8","default":null}
        {"type":"struct","fields":[{"field":"a","type":"int8"},{"field":"a","type":"int8"}]}
        {"type":"int8","parameters":{"a":1}} | {"type":"string","default":1}
        "#,
    );
    schemas
        .map(|schema| schema.replace('@', "org.apache.kafka.connect.data."))
        .collect()
}

pub fn json_envelopes() -> Vec<Bytes> {
    let whole = cases(
        r#"
        null | 1 | [] | {} | {"schema":null} | {"payload":1} | {"schema":null,"payload":1,"x":1} | {"schema":null,"payload":null}
        {"payload":[1.5],"schema":null} | {"payload":"AQ==","schema":{"type":"bytes"}} | {"schema":null,"payload":1}x
        {"schema":null,"payload":1,"schema":{"type":"int8"}} | {"schema":{"type":"int8"},"payload":1,"payload":2}
        { "schema" : { "type" : "int8" } , "payload" : 1 } | {"\u0073chema":null,"payload":1} | {"schema":null,"payload":1
        "#,
    );
    let schemas = cases(
        r#"
        {"type":"int8","optional":"true","name":1,"version":1.0,"doc":[],"parameters":[],"items":5,"x":{"default":1}}
        {"type":"int8","version":4294967298,"name":"","doc":"\n","optional":true,"default":null}
        {"type":"int8","parameters":{"b":"1","default":"2","b":"3"},"type":"int16"} | {"type":"int8","parameters":{}}
        {"type":"int8","default":"x"} | {"type":"string","optional":true,"default":1}
        {"type":"array","items":{"type":"int8","default":1},"default":[null,2]}
        {"type":"array","items":{"type":"string"},"default":[1]} | {"type":"struct","fields":[],"default":{}}
        {"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"+1"},"default":1.250}
        "#,
    );
    let around = |schema: String| {
        ["null", "1", r#"{"a":1}"#]
            .map(|payload| format!(r#"{{"schema":{schema},"payload":{payload}}}"#))
    };
    let enveloped = schemas.chain(json_schemas()).flat_map(around);
    whole.chain(enveloped).map(Bytes::from).collect()
}

pub fn headers() -> Vec<Bytes> {
    let cases = cases(
        r#"
        null | true | TRUE | false, | 007 | +5 | -0.0 | 1.0 | 1. | .5 | -.5 | 1e3 | 1e19 | 1e39 | 1e309 | 1e-50 | 12:30 | 1,2
        127 | 128 | 32768 | 2147483648 | 9223372036854775807 | 9223372036854775808 | -9223372036854775808.0 | 3.141592653589793
        2024-02-29 | 2023-02-29 | 1582-10-10 | 0001-01-01 | 555-12-345 | 1-2-3 abcd | 2024-02-29, | 23:59:59.999Z | 99:99:99.999Z
        12\:00\:00.000Z | 2024-02-29T13:45:10.123Z | 1500-02-29T00:00:00.000Z | 2024-02-29T13:45:10Z | 123e4567-e89b-12d3
        [] | [null] | [1,null] | [1,"a",null] | [1,300,70000] | [1,2.5] | [2.5,1e300,7] | [1,] | [,1] | [1 2] | [1] x | [[1],[300]]
        [[],[1]] | ["a","b\"c","d\\"] | ["a, ,b"," "] | ["2024-02-29","x"] | [true,false] | [a] | [12:00:00.000Z,13:00:00.000Z]
        [2024-02-29,2024-02-29T13:45:10.123Z] | [1,2024-02-29] | [2024-02-29,12:00:00.000Z] | [1e400,1e500]
        {} | {"a":1,"b":300} | {"a":1 "b":2} | {"a":1,"a":"x"} | {1:2,300:4} | {1:"a","b":null} | {"a":null} | {"a":1,"b":null}
        {null:1} | {"a"} | {"a":} | {,} | {"a":{"b":[1,2]}} | { "a" : 1 } | {[1]:2} | "a" | \[1] | a\
        "#,
    );
    let others: [&[u8]; 6] = [b"", b" ", b" 12 ", b" true ", b" [1", b"1\xff"];
    cases
        .map(Bytes::from)
        .chain(others.map(Bytes::from))
        .collect()
}
