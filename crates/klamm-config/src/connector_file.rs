//! A connector's file: properties, a flat JSON object, or the body of a request to create it.

#![allow(
    clippy::result_large_err,
    reason = "a file is loaded once, so the size of a notice costs nothing"
)]

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;

use crate::file::unreadable;
use crate::properties::{Encoding, Entry, Properties, decode, lines, read_bounded};
use crate::{File, Notice};

const NAME: &str = "name";
const CONFIG: &str = "config";
const INITIAL_STATE: &str = "initial_state";

pub struct ConnectorFile {
    /// As it is written, with any blanks: Java stores offsets under exactly this.
    pub name: String,
    /// The connector's settings with their placeholders, `name` among them.
    pub config: File,
    /// What a request's body has beside `config`. The other forms have nothing here.
    pub request: File,
    pub warnings: Vec<Notice>,
}

impl ConnectorFile {
    /// The content decides the form, as in Java.
    pub fn read(path: &Path) -> Result<Self, Notice> {
        let bytes = read_bounded(path).map_err(|error| unreadable(path, &error))?;
        Self::parse(path, &bytes)
    }

    /// One that a file of another format describes.
    pub fn derived(name: &str, config: File) -> Self {
        Self {
            name: name.into(),
            request: File::new(&config.path, Properties::default()),
            config,
            warnings: Vec::new(),
        }
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Notice> {
        let decode = |encoding| decode(bytes, encoding).map_err(|error| unreadable(path, &error));
        let properties = Properties::parse(bytes, Encoding::Latin1);
        // A file that is meant as JSON gets JSON's error, whatever it starts with.
        let is_json = decode(Encoding::Latin1)?
            .trim_start()
            .starts_with(['{', '['])
            || path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("json"))
                && !properties
                    .as_ref()
                    .is_ok_and(|file| file.settings().raw(NAME).is_some());
        let [config, request] = match is_json {
            true => Json::new(path, &decode(Encoding::Utf8)?).split()?,
            false => [
                properties.map_err(|error| unreadable(path, &error))?,
                Properties::default(),
            ],
        };
        let (config, request) = (File::new(path, config), File::new(path, request));
        let Some(name) = config.settings.raw(NAME) else {
            return Err(config.notice(NAME, "a connector's file must have this key"));
        };
        let mut warnings = warnings(&config, &request);
        warnings.extend(misread_utf8(&config).filter(|_| !is_json));
        Ok(Self {
            name: name.into(),
            warnings,
            config,
            request,
        })
    }
}

fn warnings(config: &File, request: &File) -> Vec<Notice> {
    let others = request
        .settings
        .iter()
        .filter(|(key, _)| ![NAME, INITIAL_STATE].contains(key));
    let mut warnings = Vec::from_iter(others.map(|(key, _)| {
        let help = "beside `config`, only `name` and `initial_state` count";
        request.notice(key, "has no effect").help(help)
    }));
    if config.entry(INITIAL_STATE).is_some() {
        let help = r#"write {"name": ..., "config": {...}, "initial_state": ...}"#;
        warnings.push(
            config
                .notice(INITIAL_STATE, "has no effect among the settings")
                .help(help),
        );
    }
    if config.settings.raw(NAME) != config.settings.text(NAME) {
        warnings.push(config.notice(NAME, "the blanks around it are part of the name"));
    }
    warnings.extend(
        config
            .properties
            .broken_continuations
            .iter()
            .map(|line| Notice {
                line: Some(*line),
                ..Notice::new(
                    &config.path,
                    "blanks follow the backslash, so the next line does not continue this one",
                )
            }),
    );
    warnings
}

/// Names and paths end up in offsets' keys, so they must be read as Java reads them, however odd the result.
fn misread_utf8(file: &File) -> impl Iterator<Item = Notice> {
    let is_utf8 = |entry: &&Entry| {
        let written = &file.properties.text[entry.value_span.clone()];
        let bytes = written
            .chars()
            .map(u8::try_from)
            .collect::<Result<Vec<_>, _>>();
        !written.is_ascii() && bytes.is_ok_and(|bytes| str::from_utf8(&bytes).is_ok())
    };
    file.properties.entries.iter().filter(is_utf8).map(|entry| {
        file.notice(
            &entry.key,
            "looks like UTF-8, but is read as ISO-8859-1, as Java reads it",
        )
        .help("write \\uXXXX escapes, or write the file as JSON")
    })
}

/// A JSON text, whose values are found as slices of it.
struct Json<'a> {
    path: &'a Path,
    text: &'a str,
    line_starts: Vec<usize>,
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

impl<'a> Json<'a> {
    fn new(path: &'a Path, text: &'a str) -> Self {
        let line_starts = lines(text).map(|line| line.start).collect();
        Self {
            path,
            text,
            line_starts,
        }
    }

    /// The settings, and the fields beside them.
    fn split(&self) -> Result<[Properties; 2], Notice> {
        let mut top = self.object(self.text)?;
        let (config, request) = match top.remove(CONFIG) {
            Some(config) if config.get().starts_with('{') => {
                let mut config = self.settings(self.object(config.get())?)?;
                top.retain(|_, value| value.get() != "null");
                let request = top.into_iter().map(|(key, value)| self.entry(key, value));
                let request = request.collect::<Result<Vec<_>, _>>()?;
                self.share_name(&mut config, &request)?;
                (config, request)
            }
            setting => {
                top.extend(setting.map(|value| (CONFIG.into(), value)));
                (self.settings(top)?, Vec::new())
            }
        };
        Ok([config, request].map(|entries| Properties {
            text: self.text.into(),
            entries,
            broken_continuations: Vec::new(),
        }))
    }

    fn share_name(&self, config: &mut Vec<Entry>, request: &[Entry]) -> Result<(), Notice> {
        let find = |entries: &[Entry]| entries.iter().find(|entry| entry.key == NAME).cloned();
        match (find(request), find(config)) {
            (Some(outer), Some(inner)) if outer.value != inner.value => Err(self.refuse(
                &inner,
                format!("differs from the name on line {}", outer.line),
            )),
            (None, Some(inner)) => Err(self.refuse(&inner, "must also stand beside `config`")),
            (outer, None) => {
                config.extend(outer);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// `part` is a slice of the text.
    fn object(&self, part: &'a str) -> Result<Object<'a>, Notice> {
        serde_json::from_str(part).map_err(|error| {
            let cause = error.to_string();
            // An error of type quotes the value, which may be a secret.
            let cause = match error.is_data() {
                true => "expected one object",
                false => cause.split(" at line ").next().unwrap_or_default(),
            };
            self.malformed(part, &error, cause)
        })
    }

    fn malformed(&self, part: &str, error: &serde_json::Error, cause: &str) -> Notice {
        let before = part
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1));
        let at = before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        Notice {
            line: Some(self.line(self.start(part) + at)),
            ..Notice::new(self.path, format!("not a connector in JSON: {cause}"))
        }
    }

    fn settings(&self, object: Object) -> Result<Vec<Entry>, Notice> {
        let setting = |(key, value): (String, &RawValue)| {
            let entry = self.entry(key, value)?;
            match value.get().starts_with(['{', '[', 'n']) {
                true => Err(self.refuse(&entry, "expected a string, a number or a boolean")),
                false => Ok(entry),
            }
        };
        object.into_iter().map(setting).collect()
    }

    /// Anything but a string keeps its spelling, so that `1.50` is not `1.5`.
    fn entry(&self, key: String, value: &RawValue) -> Result<Entry, Notice> {
        let (written, start) = (value.get(), self.start(value.get()));
        let value = match written.starts_with('"') {
            true => serde_json::from_str(written).map_err(|error| {
                self.malformed(written, &error, "an escape is half a character")
            })?,
            false => written.into(),
        };
        let key_end = self.text[..start].rfind('"').unwrap_or_default();
        let key_start = self.text[..key_end].rfind('"').unwrap_or_default();
        Ok(Entry {
            key,
            value,
            line: self.line(key_start),
            key_span: key_start..key_end + 1,
            value_span: start..start + written.len(),
        })
    }

    fn refuse(&self, entry: &Entry, message: impl Into<String>) -> Notice {
        Notice {
            line: Some(entry.line),
            key: Some(entry.key.clone()),
            ..Notice::new(self.path, message)
        }
    }

    fn start(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn line(&self, at: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, text: impl AsRef<[u8]>) -> Result<ConnectorFile, Notice> {
        ConnectorFile::parse(Path::new(name), text.as_ref())
    }

    #[test]
    fn every_form_gives_the_same_settings_and_lines() {
        let flat = "\u{feff} {\r\n\"name\": \"é\",\r\n\"n\" : 1.50, \"on\": true}\r\n";
        let wide = Vec::from_iter(flat.encode_utf16().flat_map(u16::to_le_bytes));
        let request = "{\n\"name\": \"\\u00e9\",\n\"config\": {\"n\": \"1.50\", \"on\": true}, \"initial_state\": null}";
        let properties = b"# {\nname=\xe9\nn=1.50\non=true";
        for bytes in [flat.as_bytes(), &wide, request.as_bytes(), properties] {
            for name in ["c.json", "c.properties"] {
                let file = parse(name, bytes).unwrap();
                let settings = Vec::from_iter(file.config.settings.iter());
                assert_eq!(settings, [("n", "1.50"), ("name", "é"), ("on", "true")]);
                let lines = ["name", "n"].map(|key| file.config.entry(key).unwrap().line);
                assert_eq!((lines, file.warnings), ([2, 3], Vec::new()));
            }
        }
    }

    #[test]
    fn a_refusal_has_the_line_and_no_value() {
        for (text, line, cause) in [
            (
                "{\"name\": \"c\",\n\"a\": \"hunter2\",\n}",
                3,
                "trailing comma",
            ),
            (
                "{\"name\": \"c\"}\n\n{\"name\": \"d\"}",
                3,
                "trailing characters",
            ),
            ("{\r\"name\": \"c\"\r\"a\": 1}", 3, "expected `,`"),
            ("// hunter2\n{\"name\": \"c\"}", 1, "expected value"),
            ("\n\"hunter2\"", 2, "one object"),
            ("[{\"name\": \"c\"}]", 1, "one object"),
            (
                "{\"name\": \"c\",\n\"a\": [\"hunter2\"]}",
                2,
                "a: expected a string",
            ),
            (
                "{\"name\": \"c\",\n\"config\": {\n\"a\": null}}",
                3,
                "a: expected a string",
            ),
            (
                "{\"name\": \"c\",\n\"a\": \"\\ud800\"}",
                2,
                "half a character",
            ),
            (
                "{\"name\": \"c\",\n\"config\": {\"name\": \"d\"}}",
                2,
                "on line 1",
            ),
            ("{\n\"config\": {\"name\": \"d\"}}", 2, "beside `config`"),
        ] {
            let notice = parse("c.json", text).err().expect(text);
            assert_eq!(notice.line, Some(line), "{notice}");
            assert!(notice.to_string().contains(cause), "{notice}");
            assert!(!format!("{notice:?}").contains("hunter2"), "{notice}");
        }
        for text in ["", "a=1", "{}", "{\"config\": {}}"] {
            assert_eq!(parse("c", text).err().unwrap().key.unwrap(), NAME);
        }
    }

    #[test]
    fn what_java_ignores_gets_a_warning() {
        for text in [
            "{\"name\": \"c\", \"config\": {},\n\"initialState\": \"PAUSED\"}",
            "{\"name\": \"c\", \"config\": {},\n\"tasks\": []}",
            "{\"name\": \"c\",\n\"initial_state\": \"PAUSED\"}",
            "a=1\nname=c ",
            "name=\\u00c3\\u00a9\nfile=café.txt",
            "name=c\ntopics=a,\\ \nb",
        ] {
            let warnings = parse("c", text).unwrap().warnings;
            assert_eq!(
                Vec::from_iter(warnings.iter().map(|notice| notice.line)),
                [Some(2)],
                "{text}"
            );
        }
    }
}
