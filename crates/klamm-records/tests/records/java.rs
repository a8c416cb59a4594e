//! Entries written by the Java client.

use klamm_records::{Codec, HEADER_LEN, Marker};

use crate::support::{Owned, build, entry, read};

pub fn fixtures() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let lines = include_str!("java.hex").lines();
    lines.filter(|line| !line.starts_with('#')).map(|line| {
        let (name, hex) = line.split_once(' ').unwrap();
        (name, klamm_fuzz::unhex(hex))
    })
}

pub fn fixture(name: &str) -> Vec<u8> {
    fixtures().find(|fixture| fixture.0 == name).unwrap().1
}

fn expected(magic: u8) -> Vec<Owned> {
    let record = |offset, timestamp, key: Option<&str>, value: Option<&str>| Owned {
        offset,
        timestamp: (magic > 0).then_some(timestamp),
        key: key.map(Vec::from),
        value: value.map(Vec::from),
        headers: Vec::new(),
    };
    let mut records = vec![
        record(100, 2000, Some("k"), Some(&"abcd".repeat(12))),
        record(101, 1000, None, Some("")),
        record(105, 3000, Some("gone"), None),
    ];
    if magic == 2 {
        records[0].headers = vec![("h".into(), Some("1".into())), ("h".into(), None)];
    }
    records
}

#[test]
fn reads_every_format_and_codec() {
    for magic in 0..=2 {
        for codec in Codec::ALL {
            if codec == Codec::Zstd && magic < 2 {
                continue;
            }
            let name = format!("v{magic}-{codec}");
            let bytes = fixture(&name);
            assert_eq!(read(&bytes), Ok(expected(magic)), "{name}");
            assert_eq!(entry(&bytes).codec(), codec);
            assert_eq!(entry(&bytes).header().is_some(), magic == 2);
        }
    }
}

#[test]
fn encodes_records_byte_for_byte_as_java_does() {
    // Only the first two, since the third follows a gap.
    let ours = build(&expected(2)[..2], Codec::None);
    assert!(fixture("v2-none")[HEADER_LEN..].starts_with(&ours[HEADER_LEN..]));
}

#[test]
fn reads_transaction_markers() {
    for (name, marker) in [("commit", Marker::Commit), ("abort", Marker::Abort)] {
        let bytes = fixture(name);
        let header = entry(&bytes).header().unwrap();
        assert_eq!(header.marker(), Ok(Some(marker)));
        assert!(header.is_control() && header.is_transactional() && header.is_dense());
        assert_eq!((header.base_offset(), header.leader_epoch()), (7, 3));
        assert_eq!((header.producer_id(), header.producer_epoch()), (42, 9));
        assert_eq!((header.base_sequence(), header.max_timestamp()), (-1, 5000));
    }
}
