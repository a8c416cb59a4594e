//! Each plugin in memory, under the conformance suite.

use klamm_api::{Settings, conformance};

use super::*;

#[test]
fn a_log_becomes_anonymous_rows() {
    let log = Settings::from_iter([("file", "config/access.log"), ("topic", "visits")]);
    let visits = conformance::source::<AccessLog, AccessLogTask>(&log, 3);

    let field = Settings::from_iter([("field", "client")]);
    let visits = conformance::transform(|| Box::<Anonymize>::default(), &field, &visits);

    let file = tempfile::NamedTempFile::new().unwrap();
    let csv = Settings::from_iter([("file", file.path().to_str().unwrap())]);
    conformance::sink::<Csv, CsvTask>(&csv, &visits);

    let written = std::fs::read_to_string(&file).unwrap();
    assert_eq!(
        Vec::from_iter(written.lines().take(3)),
        [
            r#""203.0.113.0","GET / HTTP/1.1",200"#,
            r#""2001:db8:85a3::","POST /orders HTTP/2.0",201"#,
            r#""unknown","-","#,
        ]
    );
}
