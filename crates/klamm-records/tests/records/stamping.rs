//! Header patching and the constant-time CRC adjustment.

use klamm_records::{Codec, Error, HEADER_LEN, Stamp, stamped_header};

use crate::support::{Rng, build, entry, patched, read};

fn stamped(batch: &[u8], stamp: Stamp) -> Vec<u8> {
    [&stamped_header(batch, stamp), &batch[HEADER_LEN..]].concat()
}

#[test]
fn the_adjusted_crc_is_valid_exactly_when_the_original_was() {
    for seed in 0..300 {
        let mut rng = Rng(seed);
        let records = rng.records(3, [30, 3000, 100_000][seed as usize % 3]);
        let mut batch = patched(&build(&records, Codec::None), 43, &rng.noise(14));
        let stamp = Stamp {
            producer_id: rng.next() as i64,
            epoch: rng.next() as i16,
            base_sequence: rng.next() as i32,
            transactional: seed % 2 == 0,
        };
        assert!(read(&stamped(&batch, stamp)) == Ok(records), "seed {seed}");

        let at = HEADER_LEN + rng.below(batch.len() - HEADER_LEN);
        batch[at] ^= 1 << rng.below(8);
        let result = entry(&stamped(&batch, stamp)).verify();
        assert!(matches!(result, Err(Error::Checksum { .. })), "seed {seed}");
    }
}

#[test]
fn only_the_fields_of_the_source_log_and_producer_change() {
    let built = build(&Rng(1).records(3, 50), Codec::Zstd);
    let source = patched(&built, 0, &500i64.to_be_bytes());
    let source = patched(&source, 12, &7i32.to_be_bytes());
    // zstd, LogAppendTime, transactional and a delete horizon.
    let source = patched(&source, 22, &[0x5c]);
    let source = patched(&source, 43, &[1; 14]);
    assert_eq!(stamped(&source, Stamp::NONE), built);

    let stamp = Stamp {
        producer_id: 5,
        epoch: 6,
        base_sequence: 7,
        transactional: true,
    };
    let sent = stamped(&built, stamp);
    let header = entry(&sent).header().unwrap();
    assert!(header.is_transactional());
    assert_eq!(
        (
            header.producer_id(),
            header.producer_epoch(),
            header.base_sequence()
        ),
        (5, 6, 7)
    );
}
