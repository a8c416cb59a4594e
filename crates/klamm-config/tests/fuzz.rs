//! Damaged properties, JAAS, placeholders and regular expressions.

use klamm_config::properties::{Encoding, Properties, write};
use klamm_config::{JavaRegex, jaas, placeholders};
use klamm_fuzz::{fuzz, fuzz_within};

#[test]
fn fuzz_properties() {
    let samples: [&[u8]; 3] = [
        b"# note\r\nclusters = A, \\\n   B\nkey\\ a:\\u00e9\\ud83d\\ude00\\t\n!other\nempty\nlast\\",
        b"\xef\xbb\xbfname=caf\xc3\xa9\rpath=${file:/a:b}",
        b"\xff\xfea\0=\0b\0\n\0",
    ];
    fuzz(&samples, |input| {
        let _ = Properties::parse(input, Encoding::Utf8);
        Properties::parse(input, Encoding::Latin1).inspect(|found| {
            for entry in &found.entries {
                assert!(found.text.get(entry.key_span.clone()).is_some());
                assert!(found.text.get(entry.value_span.clone()).is_some());
                placeholders(&entry.value).for_each(drop);
            }
            let again = Properties::parse(write(&found.settings()).as_bytes(), Encoding::Latin1);
            assert!(again.unwrap().settings() == found.settings());
        })
    });
}

#[test]
fn fuzz_jaas() {
    let entry =
        r#"a.b.Module required user="n\"a\101me" /* why */ password='p' debug=true; // end"#;
    let samples = [
        entry.to_owned(),
        format!("Other {{ m optional; }};\nKafka {{\n{entry}\n}};"),
    ];
    fuzz(&samples, |input| {
        let text = String::from_utf8_lossy(input);
        let quoted = format!("m required k=\"{}\";", jaas::escape(&text));
        assert!(jaas::entry(&quoted).is_ok());
        (jaas::entry(&text).map(drop)).or_else(|_| jaas::section(&text, "Kafka").map(drop))
    });
}

#[test]
fn fuzz_regular_expressions() {
    let samples = [
        r"(?i)orders-\d{1,3}|[a-f&&[^c]]+\Q.*\E",
        r"^(?<n>.*?)[\w-.]\p{Lower}(?!x)\k<n>$",
    ];
    fuzz_within(16 << 20, &samples, |input| {
        JavaRegex::new(&String::from_utf8_lossy(input)).map(|own| own.matches("orders-12.internal"))
    });
}
