//! Damaged input gives an error or sound records, and never a panic.

use klamm_records::{Decoder, Entry, Error, HEADER_LEN, Stamp, stamped_header};

use crate::java::fixtures;
use crate::support::{entry, read_with, seal};

#[test]
fn the_checksum_catches_any_flipped_bit_in_the_body() {
    let mut decoder = Decoder::new(1 << 16);
    for (name, bytes) in fixtures() {
        let body = if bytes[16] == 2 { HEADER_LEN } else { 18 };
        for at in body..entry(&bytes).size() {
            let mut bytes = bytes.clone();
            bytes[at] ^= 1 << (at % 8);
            let result = read_with(&mut decoder, &bytes);
            assert!(
                matches!(result, Err(Error::Checksum { .. })),
                "{name} at {at}"
            );
        }
    }
}

#[test]
fn truncation_behind_a_valid_checksum_is_an_error() {
    let mut decoder = Decoder::new(1 << 16);
    for (name, bytes) in fixtures() {
        for len in 21..entry(&bytes).size() {
            let result = read_with(&mut decoder, &seal(bytes[..len].to_vec()));
            assert!(result.is_err(), "{name} at {len}");
        }
    }
}

#[test]
fn fuzz_batches_and_codecs() {
    let samples = Vec::from_iter(fixtures().map(|(_, own)| entry(&own).bytes().to_vec()));
    klamm_fuzz::fuzz(&samples, |input| {
        let _ = Entry::first(input).map(|own| own.map(|entry| entry.verify()));
        // With a true length and checksum, the damage reaches the codecs and the records.
        let sealed = if input.len() > 21 {
            seal(input.into())
        } else {
            input.into()
        };
        let Some(entry) = Entry::first(&sealed)? else {
            return Err(Error::Malformed("partial"));
        };
        if let Some(header) = entry.header() {
            let _ = (header.marker(), header.is_dense());
            stamped_header(entry.bytes(), Stamp::NONE);
        }
        let records = read_with(&mut Decoder::new(1 << 16), entry.bytes())?;
        let offsets = records.iter().map(|record| record.offset);
        assert!(
            offsets
                .chain([entry.last_offset() + 1])
                .is_sorted_by(|a, b| a < b)
        );
        Ok(())
    });
}
