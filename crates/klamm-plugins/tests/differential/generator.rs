//! Schemas, values and records from a seed.

use klamm_api::{Bytes, Data, Decimal, Kind, Logical, Map, Record, Schema, Struct, Value};

/// The names of fields, headers and schemaless keys. They are few, so that settings often find them.
pub const NAMES: &[&str] = &["a", "b", "c", "d", "a.b", "é `x`"];

pub const TOPICS: &[&str] = &["orders", "orders.eu", "logs-2024", "a", "A_b.c"];

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "x", "plain text", "null", "true", "TRUE", "false", " true", "0", "7", "-1", "+5", "007", "128", " 12 ",
    "40000", "3000000000", "9223372036854775808", "1.5", "-0.0", ".5", "1e3", "1e400", "2.5f", "NaN", "-Infinity",
    "inf", "1_0", "12:30", "2024-02-29", "13:45:10.123Z", "2024-02-29T13:45:10.123Z", "[1, 2]", "{\"a\":1}", "a,b",
    "\"quoted\"", "back\\slash", "tab\tline\nreturn\r", "\0\u{1}\u{1f}\u{7f}", "é ß İ", "日本語", "😀", "\u{2028}\u{feff}",
    "</script>", "$1 ${topic}",
];

const DAY: i64 = 86_400_000;

pub struct Generator(u64);

impl Generator {
    /// `KLAMM_SEED` changes every sequence, to look for more cases.
    pub fn new(seed: u64) -> Self {
        let extra = std::env::var("KLAMM_SEED")
            .map_or(0, |text| text.parse().expect("KLAMM_SEED is a number"));
        Self(Self(seed).bits().wrapping_add(extra))
    }

    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Up to `most` results of `make`.
    pub fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    /// A signed number of up to `width` bits, often small or extreme.
    pub fn integer(&mut self, width: u32) -> i64 {
        match self.below(4) {
            0 => self.pick(&[i64::MIN, i64::MAX, -1, 0]) >> (64 - width),
            1 => self.below(10) as i64,
            _ => self.bits() as i64 >> (63 - self.below(width as usize)),
        }
    }

    pub fn float(&mut self) -> f64 {
        let odd = [
            f64::NAN,
            f64::INFINITY,
            f64::NEG_INFINITY,
            f64::MAX,
            f64::MIN_POSITIVE,
        ];
        match self.below(6) {
            0 => self.pick(&odd),
            1 => self.pick(&[0.0, -0.0, 0.5, 1.0, -1.5, 0.001, 0.0001, 1e7, 9_999_999.0]),
            2 => f64::from_bits(self.bits()),
            _ => self.integer(32) as f64 / self.pick(&[1.0, 8.0, 100.0, 1e6]),
        }
    }

    pub fn text(&mut self) -> String {
        match self.below(8) {
            0 => self.some(3, |own| own.pick(TEXTS)).concat(),
            _ => self.pick(TEXTS).into(),
        }
    }

    pub fn bytes(&mut self) -> Bytes {
        self.some(6, |own| own.bits() as u8).into()
    }

    /// Milliseconds since 1970: mostly of our time, but also whole days, and far from it.
    pub fn instant(&mut self) -> i64 {
        match self.below(8) {
            0 => self.integer(64),
            1 => self.integer(48),
            2 => self.integer(21) * DAY,
            _ => (self.bits() % 4_000_000_000_000) as i64,
        }
    }

    /// The schema of a primitive or logical type, with nothing else set.
    pub fn scalar_schema(&mut self) -> Schema {
        match self.below(16) {
            0 => Schema::BOOLEAN,
            1 => Schema::INT8,
            2 => Schema::INT16,
            3 => Schema::INT32,
            4 | 5 => Schema::INT64,
            6 => Schema::FLOAT32,
            7 => Schema::FLOAT64,
            8 => Schema::BYTES,
            9 => Schema::decimal(self.pick(&[0, 2, 2, 9, -2])),
            10 => Schema::date(),
            11 => Schema::time(),
            12 => Schema::timestamp(),
            _ => Schema::TEXT,
        }
    }

    /// Any schema that nests at most `depth` levels.
    pub fn schema(&mut self, depth: usize) -> Schema {
        let bare = match if depth == 0 {
            usize::MAX
        } else {
            self.below(12)
        } {
            0 | 1 => return self.struct_schema(depth),
            2 => Schema::array(self.schema(depth - 1)),
            3 if self.one_in(2) => Schema::map(Schema::TEXT, self.schema(depth - 1)),
            3 => Schema::map(self.schema(depth - 1), self.schema(depth - 1)),
            _ => self.scalar_schema(),
        };
        self.decorate(bare)
    }

    /// The schema of a struct. `depth` is at least 1.
    pub fn struct_schema(&mut self, depth: usize) -> Schema {
        let fields = self
            .names()
            .into_iter()
            .map(|name| (name, self.schema(depth - 1)));
        let bare = Schema::structure(fields).unwrap();
        self.decorate(bare)
    }

    /// Now and then makes a schema optional, or gives it a name, version, description, parameters or default.
    pub fn decorate(&mut self, bare: Schema) -> Schema {
        let mut schema = bare.with_optional(self.one_in(2));
        if schema.logical().is_none() && self.one_in(6) {
            schema = schema.with_name(self.pick(&["shop.Order", "n", "é\""]));
        }
        if self.one_in(8) {
            schema = schema.with_version(self.pick(&[1, 2, 0, -3]));
        }
        if self.one_in(10) {
            schema = schema.with_doc(self.text());
        }
        while self.one_in(10) {
            schema = schema.with_parameter(self.pick(NAMES), self.text());
        }
        // A default that holds a struct fails most of Java's own checks.
        if self.one_in(if schema.kind() == Kind::Struct { 40 } else { 5 }) {
            let default = self.present(&schema);
            schema = schema.with_default(default);
        }
        schema
    }

    /// A value that fits `schema`, which is null only if that is optional.
    pub fn value(&mut self, schema: &Schema) -> Value {
        if schema.is_optional() && self.one_in(4) {
            return Value::Null;
        }
        self.present(schema)
    }

    /// What JSON without schemas gives, and now and then any other type.
    pub fn schemaless(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 9 } else { 12 }) {
            0 => Value::Null,
            1 => self.one_in(2).into(),
            2 | 3 => self.integer(64).into(),
            4 => self.float().into(),
            5..=7 => self.text().into(),
            8 => match self.scalar_schema() {
                // Without a schema, Java cannot tell a date or time from a timestamp.
                own if matches!(own.logical(), Some(Logical::Date | Logical::Time)) => {
                    Value::Timestamp(self.instant())
                }
                own => self.present(&own),
            },
            9 => self.some(3, |own| own.schemaless(depth - 1)).into(),
            _ => self.object(depth).into(),
        }
    }

    /// A schemaless map, whose keys are nearly always strings. `depth` is at least 1.
    pub fn object(&mut self, depth: usize) -> Map {
        let mut map: Map = self
            .names()
            .into_iter()
            .map(|name| (name, self.schemaless(depth - 1)))
            .collect();
        if self.one_in(30) {
            map.insert(self.integer(8), self.schemaless(0));
        }
        map
    }

    /// Anything: mostly a struct or a schemaless map, but also other values and tombstones.
    pub fn data(&mut self) -> Data {
        let schema = match self.below(12) {
            0 => return Data::default(),
            1 => return Data::schemaless(self.schemaless(2)),
            2..=4 => return Data::schemaless(self.object(3)),
            5..=7 => self.schema(2),
            _ => self.struct_schema(3),
        };
        let value = self.value(&schema);
        Data::new(schema, value)
    }

    /// A sink's or a source's record around `key` and `value`.
    pub fn record(&mut self, key: Data, value: Data) -> Record {
        let mut record = Record::new(self.pick(TOPICS), key, value);
        if self.one_in(2) {
            record = record.with_offset(self.integer(64) & i64::MAX);
        }
        if record.offset().is_some() || self.one_in(2) {
            record.set_partition(self.below(50) as i32);
        }
        if !self.one_in(5) {
            record.set_timestamp(self.instant() & i64::MAX);
        }
        for _ in 0..self.below(4) {
            let schema = self.scalar_schema().with_optional(self.one_in(2));
            let value = self.value(&schema);
            record = record.with_header(self.pick(NAMES), Data::new(schema, value));
        }
        record
    }

    /// Some of the names, in any order.
    fn names(&mut self) -> Vec<&'static str> {
        let mut names = NAMES.to_vec();
        let count = self.below(names.len() + 1);
        (0..count)
            .map(|_| names.swap_remove(self.below(names.len())))
            .collect()
    }

    fn present(&mut self, schema: &Schema) -> Value {
        match (schema.logical(), schema.kind()) {
            (Some(Logical::Decimal), _) => {
                let factor = if self.one_in(5) { self.integer(64) } else { 1 };
                let unscaled = i128::from(self.integer(64)) * i128::from(factor);
                Decimal::new(unscaled, schema.scale().unwrap()).into()
            }
            (Some(Logical::Date), _) => Value::Date((self.instant() / DAY) as i32),
            (Some(Logical::Time), _) => Value::Time(self.instant().rem_euclid(DAY) as i32),
            (Some(_), _) => Value::Timestamp(self.instant()),
            (_, Kind::Boolean) => self.one_in(2).into(),
            (_, Kind::Int8) => (self.integer(8) as i8).into(),
            (_, Kind::Int16) => (self.integer(16) as i16).into(),
            (_, Kind::Int32) => (self.integer(32) as i32).into(),
            (_, Kind::Int64) => self.integer(64).into(),
            (_, Kind::Float32) => (self.float() as f32).into(),
            (_, Kind::Float64) => self.float().into(),
            (_, Kind::Text) => self.text().into(),
            (_, Kind::Bytes) => self.bytes().into(),
            (_, Kind::Array) => self
                .some(3, |own| own.value(schema.items().unwrap()))
                .into(),
            (_, Kind::Map) => {
                let (keys, items) = (schema.keys().unwrap(), schema.items().unwrap());
                let mut entries = self.some(3, |own| (own.value(keys), own.value(items)));
                // Java takes two NaNs for one key, and Klamm for two.
                entries.retain(|(key, _)| *key == key.clone());
                Map::from(entries).into()
            }
            _ => {
                let values = schema
                    .fields()
                    .iter()
                    .map(|field| self.value(field.schema()));
                Struct::from_values(schema.clone(), values.collect())
                    .unwrap()
                    .into()
            }
        }
    }
}
