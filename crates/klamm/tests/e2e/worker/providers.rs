//! What the file, directory and environment providers resolve.

use klamm_testkit::ScratchDir;
use serde_json::json;

use super::numbers::Numbers;
use super::rig::{Rig, side_by_side, text};

#[test]
fn placeholders_resolve_within_what_each_provider_allows() {
    let (allowed, other) = (ScratchDir::new("allowed"), ScratchDir::new("other"));
    for (dir, word) in [(&allowed, "inside"), (&other, "outside")] {
        dir.write("words.properties", format!("word = {word}\n"));
        dir.write("word", format!("{word}\n"));
    }
    let (inside, outside) = (allowed.path().display(), other.path().display());
    let other_name = other.path().file_name().unwrap().display();
    let limit = format!("allowed.paths={inside}");
    let rig = Rig::new()
        .with("config.providers=file,dir,env,fewFiles,fewDirs,fewVars")
        .with_provider("file", "File", &[])
        .with_provider("dir", "Directory", &[])
        .with_provider("env", "EnvVar", &[])
        .with_provider("fewFiles", "File", &[&limit])
        .with_provider("fewDirs", "Directory", &[&limit])
        .with_provider("fewVars", "EnvVar", &["allowlist.pattern=OPEN_.*"])
        .with("value.converter=test.converter0\nvalue.converter.suffix=${env:OPEN_WORD}");
    let command = rig.command().env("OPEN_WORD", "ajar");
    let worker = command.env("SHUT_WORD", "locked").start();

    // Without a value, the placeholder stays as it is.
    let cases = [
        (
            format!("file:{outside}/words.properties:word"),
            Some("outside"),
        ),
        (format!("file:{outside}/words.properties:absent"), None),
        (
            format!("fewFiles:{inside}/words.properties:word"),
            Some("inside"),
        ),
        (format!("fewFiles:{outside}/words.properties:word"), None),
        (
            format!("fewFiles:{inside}/../{other_name}/words.properties:word"),
            None,
        ),
        (format!("dir:{outside}:word"), Some("outside\n")),
        (format!("dir:{outside}/absent:word"), None),
        (format!("fewDirs:{inside}:word"), Some("inside\n")),
        (format!("fewDirs:{outside}:word"), None),
        (format!("fewDirs:{inside}:../{other_name}/word"), None),
        ("env:SHUT_WORD".into(), Some("locked")),
        ("fewVars:OPEN_WORD".into(), Some("ajar")),
        ("fewVars:SHUT_WORD".into(), None),
        ("undeclared:word".into(), None),
    ];
    side_by_side(&cases, |(reference, value)| {
        let placeholder = format!("${{{reference}}}");
        let config = json!({"word": format!("<{placeholder}>"), "below": "1"});
        let numbers = Numbers::run(&rig, &worker, config);
        let expected = format!("<{}>", value.unwrap_or(&placeholder));
        numbers.wait_for_header(0, "word", &expected);
        numbers.wait_for_record(0, "the worker's own placeholder", |record| {
            text(&record.value) == "0ajar"
        });
    });
}
