//! The rules of magic 0 and 1 messages and their wrappers.

use klamm_records::Codec;

use crate::java::fixture;
use crate::support::{assert_refused, gzip, patched, read, seal};

const GZIP: u8 = Codec::Gzip as u8;
const LOG_APPEND_TIME: u8 = 0x08;

fn message(magic: u8, offset: i64, attributes: u8, timestamp: i64, value: &[u8]) -> Vec<u8> {
    let mut bytes = offset.to_be_bytes().to_vec();
    bytes.extend([0; 8]);
    bytes.extend([magic, attributes]);
    if magic == 1 {
        bytes.extend(timestamp.to_be_bytes());
    }
    bytes.extend((-1i32).to_be_bytes());
    bytes.extend((value.len() as i32).to_be_bytes());
    bytes.extend(value);
    seal(bytes)
}

fn inner(magic: u8, offsets: &[i64]) -> Vec<u8> {
    offsets
        .iter()
        .flat_map(|&offset| message(magic, offset, 0, 10, b"v"))
        .collect()
}

fn wrapper(magic: u8, offset: i64, inner: &[u8]) -> Vec<u8> {
    message(magic, offset, GZIP, 99, &gzip(inner))
}

fn offsets(bytes: &[u8]) -> Vec<i64> {
    read(bytes)
        .unwrap()
        .iter()
        .map(|record| record.offset)
        .collect()
}

#[test]
fn magic_0_offsets_are_absolute_and_magic_1_offsets_relative() {
    assert_eq!(
        offsets(&wrapper(0, 50, &inner(0, &[41, 44, 50]))),
        [41, 44, 50]
    );
    assert_eq!(
        offsets(&wrapper(1, 50, &inner(1, &[0, 1, 2]))),
        [48, 49, 50]
    );
    assert_eq!(
        offsets(&wrapper(1, 50, &inner(1, &[2, 3, 9]))),
        [43, 44, 50]
    );
    assert_eq!(offsets(&wrapper(1, 0, &inner(1, &[0]))), [0]);
}

#[test]
fn a_wrapper_overrides_timestamps_only_with_an_append_time() {
    let timestamp = |bytes: &[u8]| read(bytes).unwrap()[0].timestamp;
    let created = wrapper(1, 5, &inner(1, &[0]));
    assert_eq!(timestamp(&created), Some(10));
    assert_eq!(
        timestamp(&patched(&created, 17, &[GZIP | LOG_APPEND_TIME])),
        Some(99)
    );
    assert_eq!(timestamp(&message(1, 5, LOG_APPEND_TIME, 7, b"v")), Some(7));
    assert_eq!(timestamp(&message(1, 5, 0, -1, b"v")), None);
}

#[test]
fn only_magic_0_may_have_the_wrong_lz4_descriptor_checksum() {
    assert!(read(&patched(&fixture("v0-lz4"), 26 + 6, &[0x1a])).is_ok());
    assert_refused(
        &patched(&fixture("v1-lz4"), 34 + 6, &[0x1a]),
        "descriptor checksum",
    );
}

#[test]
fn unsound_wrappers_are_refused() {
    for magic in [0, 1] {
        let wrap = |inner: &[u8]| wrapper(magic, 9, inner);
        let mut sound = inner(magic, &[0, 1]);
        assert_refused(&wrap(&wrap(&sound)), "another compressed message");
        assert_refused(&wrap(&fixture("v2-none")), "magic 2");
        assert_refused(&wrap(&[]), "no messages");
        assert_refused(&wrap(&sound[..sound.len() - 1]), "ends inside");
        assert_refused(&wrap(&inner(magic, &[1, 1])), "do not rise");
        assert!(read(&wrap(&inner(magic, &[0, 10]))).is_err());
        assert!(read(&wrap(&inner(magic, &[i64::MAX - 1, 0]))).is_err());
        assert_refused(&message(magic, 9, Codec::Zstd as u8, 0, b"v"), "codec 4");
        *sound.last_mut().unwrap() ^= 1;
        assert_refused(&wrap(&sound), "checksum mismatch");
    }
}
