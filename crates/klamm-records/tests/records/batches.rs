//! The header and record rules of magic 2.

use klamm_records::{Codec, Decoder, Entry, Error, HEADER_LEN};

use crate::java::{fixture, fixtures};
use crate::support::{LIMIT, assert_refused, entry, patched, read, with_body};

#[test]
fn a_partial_entry_is_not_an_error() {
    for (name, bytes) in fixtures() {
        for len in 0..entry(&bytes).size() {
            assert!(
                matches!(Entry::first(&bytes[..len]), Ok(None)),
                "{name} at {len}"
            );
        }
    }
}

#[test]
fn impossible_headers_are_refused() {
    let batch = fixture("v2-none");
    assert_refused(&patched(&batch, 16, &[3]), "magic 3");
    assert_refused(&patched(&batch, 22, &[5]), "codec 5");
    assert_refused(&patched(&batch, 23, &[0xff]), "delta is negative");
    assert_refused(&patched(&batch, 57, &[0xff]), "count is negative");
    assert_refused(&patched(&batch, 0, &[0xff]), "negative or overflow");
    assert_refused(
        &patched(&batch, 0, &(i64::MAX - 5).to_be_bytes()),
        "overflow",
    );
    assert_refused(&patched(&batch[..60], 0, &[]), "shorter than its header");
    assert_refused(&[0; 12], "shorter than its header");
    assert_refused(&[0xff; 12], "negative length");
}

#[test]
fn a_compacted_batch_keeps_its_range() {
    let batch = patched(&fixture("v2-none"), 23, &i32::MAX.to_be_bytes());
    assert_eq!(entry(&batch).last_offset(), 100 + i64::from(i32::MAX));
    assert!(!entry(&batch).header().unwrap().is_dense());
    assert_eq!(read(&batch).unwrap().len(), 3);
}

#[test]
fn an_emptied_batch_has_no_records() {
    let header = patched(&fixture("v2-none"), 57, &[0; 4]);
    for codec in Codec::ALL {
        assert_eq!(read(&with_body(&header, codec, &[])), Ok(Vec::new()));
    }
}

#[test]
fn timestamps_are_those_a_consumer_sees() {
    let timestamps = |flags| -> Vec<_> {
        let records = read(&patched(&fixture("v2-none"), 22, &[flags])).unwrap();
        records
            .iter()
            .map(|record| record.timestamp.unwrap())
            .collect()
    };
    let (log_append_time, delete_horizon) = (0x08, 0x40);
    assert_eq!(timestamps(log_append_time), [3000, 3000, 3000]);
    assert_eq!(timestamps(delete_horizon), [2000, 1000, 3000]);
}

#[test]
fn the_count_must_match_the_body() {
    let batch = fixture("v2-none");
    assert_refused(&patched(&batch, 60, &[2]), "bytes follow");
    assert_refused(&patched(&batch, 60, &[0]), "bytes follow");
    assert_refused(&patched(&batch, 60, &[4]), "fewer records");
}

/// A record with a null key and value, whose offset delta is `zigzag` as encoded.
fn record_at(zigzag: u8) -> [u8; 7] {
    [12, 0, 0, zigzag, 1, 1, 0]
}

#[test]
fn offsets_must_rise_within_the_batch() {
    let header = fixture("v2-none");
    let batch = |deltas: [u8; 3]| with_body(&header, Codec::None, &deltas.map(record_at).concat());
    assert!(read(&batch([2, 4, 10])).is_ok());
    assert_refused(&batch([0, 2, 2]), "do not rise");
    assert_refused(&batch([1, 2, 4]), "do not rise");
    assert_refused(&batch([0, 2, 12]), "past the end");
}

#[test]
fn fields_must_fill_their_record() {
    let header = patched(&fixture("v2-none"), 60, &[1]);
    let spare_byte = [14, 0, 0, 0, 1, 1, 0, 0].as_slice();
    let missing_header = &[12, 0, 0, 0, 1, 1, 2];
    let null_header_key = &[16, 0, 0, 0, 1, 1, 2, 1, 1];
    for body in [spare_byte, missing_header, null_header_key] {
        assert_refused(
            &with_body(&header, Codec::None, body),
            "fields do not match",
        );
    }
    assert_refused(
        &with_body(&header, Codec::None, &record_at(0)[..6]),
        "does not fit",
    );
}

#[test]
fn iteration_ends_after_an_error() {
    let batch = patched(&fixture("v2-none"), 60, &[9]);
    let mut decoder = Decoder::new(LIMIT);
    let results = decoder
        .open(entry(&batch))
        .unwrap()
        .map(|record| record.is_ok());
    assert_eq!(
        results.take(9).collect::<Vec<_>>(),
        [true, true, true, false]
    );
}

#[test]
fn only_sound_transaction_markers_count() {
    let marker = |bytes: &[u8]| entry(bytes).header().unwrap().marker();
    let mut commit = fixture("commit");
    let key = HEADER_LEN + 5;
    assert_eq!(marker(&fixture("v2-none")), Ok(None));
    assert_eq!(marker(&patched(&commit[..HEADER_LEN], 60, &[0])), Ok(None));
    assert_eq!(marker(&patched(&commit, key, &[0, 0, 0, 2])), Ok(None));
    assert_eq!(marker(&patched(&commit, key, &[0, 1])), marker(&commit));
    assert!(matches!(
        marker(&patched(&commit, key, &[0xff])),
        Err(Error::Malformed(_))
    ));
    commit[key + 3] ^= 1;
    assert!(matches!(marker(&commit), Err(Error::Checksum { .. })));
}
