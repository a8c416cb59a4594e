//! Damaged input gives an error or sound records, and never a panic.

use klamm_records::{Decoder, Entry, Error, HEADER_LEN, Stamp, stamped_header};

use crate::java::fixtures;
use crate::support::{Rng, entry, read_with, seal};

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
fn random_damage_behind_a_valid_checksum_never_panics() {
    let mut decoder = Decoder::new(1 << 16);
    for (name, sound) in fixtures() {
        let sound = entry(&sound).bytes();
        let expected = read_with(&mut decoder, sound);
        for seed in 0..3000 {
            let mut rng = Rng(seed);
            let mut bytes = sound.to_vec();
            for _ in 0..=rng.below(3) {
                let at = rng.below(bytes.len());
                match rng.below(4) {
                    0 => bytes[at] ^= 1 << rng.below(8),
                    1 => bytes[at..]
                        .iter_mut()
                        .take(rng.below(10))
                        .for_each(|byte| *byte = 0xff),
                    2 => bytes.insert(at, rng.next() as u8),
                    _ => bytes[at] = [0, 1, 0x7f, 0x80][rng.below(4)],
                }
            }
            if seed % 8 != 0 {
                bytes = seal(bytes);
            }
            let Ok(Some(entry)) = Entry::first(&bytes) else {
                continue;
            };
            if let Some(header) = entry.header() {
                let _ = (header.marker(), header.is_dense());
                stamped_header(entry.bytes(), Stamp::NONE);
            }
            if let Ok(records) = read_with(&mut decoder, entry.bytes()) {
                let offsets = records.iter().map(|record| record.offset);
                let bounded = offsets.chain([entry.last_offset() + 1]);
                assert!(bounded.is_sorted_by(|a, b| a < b), "{name}, seed {seed}");
            }
        }
        assert_eq!(read_with(&mut decoder, sound), expected, "{name}");
    }
}
