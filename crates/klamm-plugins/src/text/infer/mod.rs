//! The type that Connect sees in a header's text.

mod collection;
mod word;

use klamm_api::{Data, Error, Result, Schema};

use super::limits::{MAX_VALUES, SCHEMA_COST, check_length, deeper, too_many};

/// Like [`try_infer`], but text beyond the limits stays a string.
pub(crate) fn infer(text: &str) -> Data {
    try_infer(text).unwrap_or_else(|_| Data::text(text))
}

/// Reads a null, boolean, number, date, time, array or map. Any other text is a string.
///
/// As in Java, what follows a number, date or collection is ignored, so `12:30` is 12.
/// A collection whose items no one schema describes has no schema.
pub(crate) fn try_infer(text: &str) -> Result<Data> {
    check_length(text.len())?;
    let mut reader = Reader {
        rest: text,
        values: 0,
    };
    match reader.item(0) {
        Ok(data) => {
            let (schema, value) = data.into_parts();
            Ok(Data::new(
                schema.filter(|schema| schema.check(&value).is_ok()),
                value,
            ))
        }
        Err(Stop::Malformed) => Ok(Data::text(text)),
        Err(Stop::Limit(error)) => Err(error),
    }
}

enum Stop {
    Malformed,
    Limit(Error),
}

struct Reader<'a> {
    rest: &'a str,
    values: usize,
}

impl<'a> Reader<'a> {
    fn item(&mut self, depth: usize) -> Result<Data, Stop> {
        let token = trim(self.token().ok_or(Stop::Malformed)?);
        let nests = matches!(token, "[" | "{");
        self.values += if nests { SCHEMA_COST } else { 1 };
        if self.values > MAX_VALUES {
            return Err(Stop::Limit(too_many()));
        }
        let complete = depth > 0 || self.rest.is_empty();
        match token {
            "[" => self.array(deeper(depth).map_err(Stop::Limit)?),
            "{" => self.map(deeper(depth).map_err(Stop::Limit)?),
            "\"" if depth > 0 => Ok(self.string()),
            "null" if complete => Ok(Data::default()),
            "true" | "false" if complete => Ok(Data::new(Schema::BOOLEAN, token == "true")),
            _ => self.word(token).ok_or(Stop::Malformed),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Data, Stop> {
        let mut items = Vec::new();
        while !self.skip("]") {
            items.push(self.item(depth)?);
            if self.skip("]") {
                break;
            }
            self.expect(",")?;
        }
        collection::array(items).ok_or(Stop::Malformed)
    }

    fn map(&mut self, depth: usize) -> Result<Data, Stop> {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        while !self.skip("}") {
            keys.push(self.item(depth)?);
            self.expect(":")?;
            values.push(self.item(depth)?);
            self.skip(",");
        }
        collection::map(keys, values).ok_or(Stop::Malformed)
    }

    /// As in Java, backslashes stay, and blanks that stand alone between delimiters go.
    fn string(&mut self) -> Data {
        let tokens = std::iter::from_fn(|| self.token());
        let content: String = tokens.take_while(|token| *token != "\"").collect();
        word::temporal(&content).unwrap_or_else(|| Data::text(content))
    }

    fn word(&mut self, token: &str) -> Option<Data> {
        if token.starts_with(|first: char| first.is_ascii_digit()) {
            // The two colons of a time cut it into five tokens.
            let after = (0..4).try_fold(self.rest, |rest, _| Some(split(rest)?.1));
            let more = after.map_or("", |after| &self.rest[..self.rest.len() - after.len()]);
            if let Some(after) = after
                && token.len() + more.len() <= word::LONGEST_TEMPORAL
                && let Some(data) = word::temporal(&[token, more].concat())
            {
                self.rest = after;
                return Some(data);
            }
            if let Some(data) = word::temporal(token) {
                return Some(data);
            }
        }
        word::number(token)
    }

    /// The next token that is not blank.
    fn token(&mut self) -> Option<&'a str> {
        loop {
            let token;
            (token, self.rest) = split(self.rest)?;
            if !trim(token).is_empty() {
                return Some(token);
            }
        }
    }

    fn skip(&mut self, delimiter: &str) -> bool {
        let rest = self.rest.trim_start_matches(is_blank);
        let after = rest.strip_prefix(delimiter);
        after.map(|after| self.rest = after).is_some()
    }

    fn expect(&mut self, delimiter: &str) -> Result<(), Stop> {
        self.skip(delimiter).then_some(()).ok_or(Stop::Malformed)
    }
}

/// Cuts off one delimiter, or all before the next one that no backslash escapes.
fn split(text: &str) -> Option<(&str, &str)> {
    let mut escaped = false;
    let delimiter = text.bytes().position(|byte| {
        let found = !escaped && b":,\"[]{}".contains(&byte);
        escaped = !escaped && byte == b'\\';
        found
    });
    text.split_at_checked(delimiter.unwrap_or(text.len()).max(1))
}

fn is_blank(character: char) -> bool {
    character <= ' '
}

fn trim(text: &str) -> &str {
    text.trim_matches(is_blank)
}

#[cfg(test)]
mod tests {
    use klamm_api::{Decimal, Map, Value};

    use super::*;
    use crate::text::header;

    #[test]
    fn text_gets_the_type_that_java_gives_it() {
        let numbers = Value::from(vec![1_i16.into(), 300_i16.into()]);
        for (text, value) in [
            ("null", Value::Null),
            (" true ", true.into()),
            ("007", 7_i8.into()),
            ("1e3", 1000_i16.into()),
            ("12:30", 12_i8.into()),
            ("-2147483649", (-2_147_483_649_i64).into()),
            ("0.5", 0.5_f32.into()),
            ("1e300", 1e300.into()),
            ("1e999999999", Decimal::new(1, -999_999_999).into()),
            ("1970-01-03", Value::Date(2)),
            ("00:00:01.500Z", Value::Time(1500)),
            ("1970-01-02T00:00:00.001Z", Value::Timestamp(86_400_001)),
            ("[1, 300]", numbers.clone()),
            (r#"{"a": [1,300]}"#, Map::from_iter([("a", numbers)]).into()),
        ] {
            let data = infer(text);
            assert_eq!(data.value(), &value, "{text}");
            assert_eq!(data.schema().map(Schema::kind), value.kind(), "{text}");
        }
        for text in [
            "", " ", "true,", ".5", "1x", "[1", "[a]", "[1,null]", "\"a\"",
        ] {
            assert_eq!(infer(text), Data::text(text));
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let text = r#"[1,"a",null,{"b":2024-02-29T23:59:59.999Z},[12:00:00.000Z],2024-02-29]"#;
        let data = infer(text);
        assert!(matches!(data.value(), Value::Array(_)) && data.schema().is_none());
        assert_eq!(header(None, data.value()).unwrap(), text);
    }
}
