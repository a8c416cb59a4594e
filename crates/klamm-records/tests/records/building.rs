//! Built batches read back as what was pushed.

use klamm_records::{BatchBuilder, Codec, Decoder, Error, HEADER_LEN};

use crate::support::{LIMIT, Owned, Rng, build, entry, push_all, read, read_with};

#[test]
fn any_range_round_trips_with_every_codec() {
    let mut builder = BatchBuilder::default();
    let mut decoder = Decoder::new(LIMIT);
    for seed in 0..40 {
        let mut rng = Rng(seed);
        let (max_count, max_len) = [(3, 50), (300, 200), (8, 100_000)][seed as usize % 3];
        let count = 1 + rng.below(max_count);
        let records = rng.records(count, max_len);
        builder.clear();
        push_all(&mut builder, &records);
        for codec in Codec::ALL {
            let start = rng.below(count);
            let end = start + 1 + rng.below(count - start);
            for range in [0..count, 0..end, start..end] {
                let mut expected = records[range.clone()].to_vec();
                expected
                    .iter_mut()
                    .for_each(|record| record.offset -= range.start as i64);
                let batch = builder.build(range, codec).unwrap();
                let actual = read_with(&mut decoder, &batch).unwrap();
                assert!(actual == expected, "seed {seed}, {codec}");
                assert_eq!(batch.capacity(), batch.len());
                assert_eq!(entry(&batch).codec(), codec);

                let header = entry(&batch).header().unwrap();
                let max_timestamp = expected.iter().filter_map(|record| record.timestamp).max();
                assert_eq!(Some(header.max_timestamp()), max_timestamp);
                assert_eq!(Some(header.base_timestamp()), expected[0].timestamp);
                assert!(header.is_dense() && !header.is_log_append_time());
                assert_eq!((header.producer_id(), header.base_sequence()), (-1, -1));
            }
            let keep = [0, 100, LIMIT][rng.below(3)];
            builder.shrink_to(keep);
            decoder.shrink_to(keep);
        }
    }
}

#[test]
fn truncating_undoes_pushes() {
    let records = Rng(1).records(100, 50);
    for keep in [0, 1, 70, 100] {
        let mut builder = BatchBuilder::default();
        push_all(&mut builder, &records);
        builder.truncate(keep);
        assert_eq!((builder.len(), builder.is_empty()), (keep, keep == 0));
        push_all(&mut builder, &records[90..]);
        let batch = builder.build(0..keep + 10, Codec::None).unwrap();
        assert_eq!(
            batch,
            build(&[&records[..keep], &records[90..]].concat(), Codec::None)
        );
        assert_eq!(builder.raw_size(), batch.len() - HEADER_LEN);
    }
}

#[test]
fn a_missing_timestamp_is_written_as_minus_one() {
    let records = read(&build(&[Owned::default()], Codec::None)).unwrap();
    assert_eq!(records[0].timestamp, Some(-1));
}

#[test]
fn a_range_must_hold_pushed_records() {
    let mut builder = BatchBuilder::default();
    push_all(&mut builder, &Rng(1).records(2, 10));
    for range in [0..0, 2..2, 1..3] {
        assert!(matches!(
            builder.build(range, Codec::Lz4),
            Err(Error::Range { .. })
        ));
    }
}

#[test]
fn builders_and_decoders_can_be_held_across_awaits() {
    fn assert_shareable<T: Send + Sync>() {}
    assert_shareable::<BatchBuilder>();
    assert_shareable::<Decoder>();
}
