//! The bytes of Java's offsets file: one `HashMap<byte[], byte[]>` in Java's object serialisation. No I/O.
//!
//! Only that layout is read, so no class that a file names is ever looked up.

use bytes::Bytes;
use klamm_kafka::LogTable;

/// The stream's header, and an object of the class `HashMap` with the fields `loadFactor` and `threshold`.
const MAP: &[u8] =
    b"\xac\xed\0\x05sr\0\x11java.util.HashMap\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03\0\x02\
    F\0\x0aloadFactorI\0\x09thresholdxp";
const LOAD_FACTOR: f32 = 0.75;
/// Eight bytes of the map's own data follow: its numbers of buckets and of entries.
const SIZES: &[u8] = b"w\x08";
/// The first array describes the class `byte[]`. Later ones refer to that description, the stream's third handle.
const FIRST_ARRAY: &[u8] = b"ur\0\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\0\0xp";
const LATER_ARRAY: &[u8] = b"uq\0\x7e\0\x02";
const NULL: &[u8] = b"p";
const END: &[u8] = b"x";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Damage {
    #[error("it is empty, as Java's worker leaves it when it dies during a write")]
    Empty,
    #[error("it is not an offsets file of Kafka Connect")]
    Foreign,
    #[error("it is damaged: it ends before the data that it declares")]
    Cut,
    #[error("it is damaged at byte {0}")]
    At(usize),
}

/// The table must be under 2 GiB.
pub(super) fn encode(table: &LogTable) -> Vec<u8> {
    let buckets = (table.len() * 4 / 3 + 1).next_power_of_two().max(16);
    let int = |number: usize| (number as u32).to_be_bytes();
    let (load, threshold) = (LOAD_FACTOR.to_be_bytes(), int(buckets / 4 * 3));
    let mut out = [
        MAP,
        &load,
        &threshold,
        SIZES,
        &int(buckets),
        &int(table.len()),
    ]
    .concat();
    let arrays = table.iter().flat_map(|(key, value)| [key, value]);
    for (place, array) in arrays.enumerate() {
        out.extend_from_slice(if place == 0 { FIRST_ARRAY } else { LATER_ARRAY });
        out.extend_from_slice(&int(array.len()));
        out.extend_from_slice(array);
    }
    out.extend_from_slice(END);
    out
}

/// Java keeps a removed offset as a null, which is left out. Nothing is allocated for a size that is only declared.
pub(super) fn decode(bytes: &[u8]) -> Result<LogTable, Damage> {
    let mut input = Input {
        bytes,
        at: 0,
        array: FIRST_ARRAY,
    };
    match input.expect(MAP) {
        Err(_) if bytes.is_empty() => return Err(Damage::Empty),
        Err(Damage::At(_)) => return Err(Damage::Foreign),
        read => read?,
    }
    // The load factor, the threshold and the number of buckets only tune a map.
    input.take(8)?;
    input.expect(SIZES)?;
    input.size()?;
    let mut table = LogTable::new();
    for _ in 0..input.size()? {
        if let (Some(key), Some(value)) = (input.array()?, input.array()?) {
            table.insert(key, value);
        }
    }
    input.expect(END)?;
    match input.at == bytes.len() {
        true => Ok(table),
        false => Err(Damage::At(input.at)),
    }
}

struct Input<'a> {
    bytes: &'a [u8],
    at: usize,
    /// What the next array starts with.
    array: &'static [u8],
}

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Damage> {
        let taken = self.bytes[self.at..].get(..count).ok_or(Damage::Cut)?;
        self.at += count;
        Ok(taken)
    }

    fn expect(&mut self, wanted: &[u8]) -> Result<(), Damage> {
        let mut pairs = self.bytes[self.at..].iter().zip(wanted);
        match pairs.position(|(found, wanted)| found != wanted) {
            Some(place) => Err(Damage::At(self.at + place)),
            None => self.take(wanted.len()).map(drop),
        }
    }

    fn size(&mut self) -> Result<usize, Damage> {
        let (at, bytes) = (self.at, self.take(4)?);
        let size = i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        size.try_into().map_err(|_| Damage::At(at))
    }

    fn array(&mut self) -> Result<Option<Bytes>, Damage> {
        if self.expect(NULL).is_ok() {
            return Ok(None);
        }
        let start = std::mem::replace(&mut self.array, LATER_ARRAY);
        self.expect(start)?;
        let size = self.size()?;
        Ok(Some(Bytes::copy_from_slice(self.take(size)?)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// What OpenJDK 17 writes before a map's threshold, and after it for `{}`, `{k1=v}` and `{k1=null, k2=w}`.
    const JAVA_START: &str = "aced0005737200116a6176612e7574696c2e486173684d61700507dac1c31660d103000246000a6c6f6164\
        466163746f724900097468726573686f6c6478703f400000";
    const JAVA_NONE: &str = "000000007708000000100000000078";
    const JAVA_ONE: &str = "0000000c77080000001000000001757200025b42acf317f8060854e00200007870000000026b31\
        7571007e0002000000017678";
    const JAVA_WITH_NULL: &str = "0000000c77080000001000000002757200025b42acf317f8060854e00200007870000000026b31\
        707571007e0002000000026b327571007e0002000000017778";

    fn java(rest: &str) -> Vec<u8> {
        klamm_fuzz::unhex(&format!("{JAVA_START}{rest}"))
    }

    fn table(key: &'static str, value: &'static str) -> LogTable {
        [(key.into(), value.into())].into()
    }

    #[test]
    fn javas_bytes_are_read_and_written() {
        assert_eq!(decode(&java(JAVA_NONE)), Ok(LogTable::new()));
        assert_eq!(decode(&java(JAVA_ONE)), Ok(table("k1", "v")));
        assert_eq!(decode(&java(JAVA_WITH_NULL)), Ok(table("k2", "w")));
        assert_eq!(encode(&table("k1", "v")), java(JAVA_ONE));
    }

    #[test]
    fn a_stored_file_opens_and_is_what_is_written() {
        let file = klamm_fuzz::unhex(include_str!("../../../../fixtures/offsets-file.hex"));
        let stored = table(r#"["lines",{"filename":"in.txt"}]"#, r#"{"position":42}"#);
        assert_eq!((encode(&stored), decode(&file)), (file.clone(), Ok(stored)));
    }

    #[test]
    fn no_part_of_a_file_passes_for_a_whole_one() {
        let whole = java(JAVA_WITH_NULL);
        assert_eq!(decode(&[]), Err(Damage::Empty));
        for size in 1..whole.len() {
            assert_eq!(decode(&whole[..size]), Err(Damage::Cut), "{size}");
        }
        let longer = [&whole[..], b"x"].concat();
        assert_eq!(decode(&longer), Err(Damage::At(whole.len())));
        assert_eq!(decode(b"{\"position\":1}"), Err(Damage::Foreign));
    }

    #[test]
    fn a_declared_size_must_be_true() {
        let count = MAP.len() + 14;
        let length = count + 4 + FIRST_ARRAY.len();
        for at in [count, length] {
            for size in [-1, 0, 3, i32::MAX] {
                let mut bytes = java(JAVA_ONE);
                bytes[at..at + 4].copy_from_slice(&size.to_be_bytes());
                assert!(decode(&bytes).is_err(), "{size} at byte {at}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_table_is_read_as_it_was_written(
            entries in btree_map(vec(any::<u8>(), 0..40), vec(any::<u8>(), 0..40), 0..40),
        ) {
            let table = LogTable::from_iter(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
            prop_assert_eq!(decode(&encode(&table)), Ok(table));
        }
    }

    #[test]
    fn fuzz_the_offsets_file() {
        let samples = [JAVA_NONE, JAVA_ONE, JAVA_WITH_NULL].map(java);
        klamm_fuzz::fuzz(&samples, |input| {
            decode(input).map_err(|own| format!("{own:?}"))
        });
    }
}
