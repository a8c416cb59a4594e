//! The framings that other clients write, and the decompression limit.

use std::io::{Read, Write};

use klamm_records::{Codec, Decoder, Error, HEADER_LEN};
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, BlockSize, ContentChecksum};

use crate::support::{Owned, Rng, assert_refused, build, gzip, read, read_with, with_body};

/// Records that fill both compressed and stored blocks of every codec.
struct Sample {
    records: Vec<Owned>,
    plain: Vec<u8>,
}

impl Sample {
    fn new() -> Self {
        let mut rng = Rng(7);
        let mut records = rng.records(50, 4000);
        records[20].value = Some(rng.noise(140_000));
        records[30].value = Some(vec![0; 500_000]);
        let plain = build(&records, Codec::None);
        Self { records, plain }
    }

    fn raw(&self) -> &[u8] {
        &self.plain[HEADER_LEN..]
    }

    #[track_caller]
    fn assert_reads(&self, codec: Codec, body: &[u8]) {
        assert!(read(&with_body(&self.plain, codec, body)).unwrap() == self.records);
    }

    #[track_caller]
    fn assert_refuses(&self, codec: Codec, body: &[u8], cause: &str) {
        assert_refused(&with_body(&self.plain, codec, body), cause);
    }
}

fn lz4_frame(builder: &lz4::EncoderBuilder, raw: &[u8]) -> Vec<u8> {
    let mut encoder = builder.build(Vec::new()).unwrap();
    encoder.write_all(raw).unwrap();
    let (frame, result) = encoder.finish();
    result.unwrap();
    frame
}

#[test]
fn gzip_may_have_several_members_and_optional_fields() {
    let sample = Sample::new();
    let (head, tail) = sample.raw().split_at(1000);
    let mut encoder = flate2::GzBuilder::new()
        .extra([0, 1, 2])
        .filename("name")
        .comment("comment")
        .write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(head).unwrap();
    let mut body = [encoder.finish().unwrap(), gzip(&[]), gzip(tail)].concat();
    sample.assert_reads(Codec::Gzip, &body);
    sample.assert_reads(Codec::Gzip, &[&body[..], &[0; 3]].concat());
    sample.assert_refuses(Codec::Gzip, &body[..body.len() / 2], "ends early");
    let crc = body.len() - 8;
    body[crc] ^= 1;
    sample.assert_refuses(Codec::Gzip, &body, "checksum");
}

#[test]
fn snappy_may_be_raw_or_concatenated_xerial_streams() {
    let sample = Sample::new();
    let block = |raw| snap::raw::Encoder::new().compress_vec(raw).unwrap();
    sample.assert_reads(Codec::Snappy, &block(sample.raw()));

    let stream = |raw| {
        let block = block(raw);
        let len = (block.len() as u32).to_be_bytes();
        [&b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..], &len, &block].concat()
    };
    let (head, tail) = sample.raw().split_at(1000);
    sample.assert_reads(Codec::Snappy, &[stream(head), stream(tail)].concat());
    sample.assert_refuses(Codec::Snappy, &[0xff, 0xff, 0x7f, 0], "declares more");
}

#[test]
fn lz4_may_use_every_frame_option_but_linked_blocks() {
    let sample = Sample::new();
    for options in 0..16 {
        let on = |bit: u8| options >> bit & 1 == 1;
        let mut builder = lz4::EncoderBuilder::new();
        builder
            .block_mode(BlockMode::Independent)
            .block_size(if on(0) {
                BlockSize::Max4MB
            } else {
                BlockSize::Max64KB
            })
            .content_size(if on(1) { sample.raw().len() as u64 } else { 0 })
            .checksum(if on(2) {
                ContentChecksum::ChecksumEnabled
            } else {
                ContentChecksum::NoChecksum
            })
            .block_checksum(if on(3) {
                BlockChecksum::BlockChecksumEnabled
            } else {
                BlockChecksum::NoBlockChecksum
            });
        sample.assert_reads(Codec::Lz4, &lz4_frame(&builder, sample.raw()));
    }
    let linked = lz4_frame(
        lz4::EncoderBuilder::new().block_mode(BlockMode::Linked),
        sample.raw(),
    );
    sample.assert_refuses(Codec::Lz4, &linked, "linked blocks");
}

#[test]
fn lz4_checksums_are_verified() {
    let sample = Sample::new();
    let frame = lz4_frame(
        lz4::EncoderBuilder::new()
            .block_mode(BlockMode::Independent)
            .checksum(ContentChecksum::ChecksumEnabled)
            .block_checksum(BlockChecksum::BlockChecksumEnabled),
        sample.raw(),
    );
    for (at, part) in [
        (6, "descriptor"),
        (20, "block"),
        (frame.len() - 1, "content"),
    ] {
        let mut frame = frame.clone();
        frame[at] ^= 1;
        sample.assert_refuses(Codec::Lz4, &frame, &format!("{part} checksum"));
    }
}

#[test]
fn zstd_may_be_streamed_in_several_frames_with_a_huge_window() {
    let sample = Sample::new();
    let frame = |raw: &[u8]| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.write_all(raw).unwrap();
        let mut frame = encoder.finish().unwrap();
        assert!(matches!(
            zstd::zstd_safe::get_frame_content_size(&frame),
            Ok(None)
        ));
        // The window descriptor, raised to 1 GiB.
        frame[5] = 20 << 3;
        frame
    };
    let (head, tail) = sample.raw().split_at(1000);
    sample.assert_reads(Codec::Zstd, &[frame(head), frame(tail)].concat());
}

#[test]
fn the_codecs_own_readers_accept_what_is_written() {
    let sample = Sample::new();
    let body = |codec| std::io::Cursor::new(build(&sample.records, codec).split_off(HEADER_LEN));
    let readers: [Box<dyn Read>; 3] = [
        Box::new(flate2::read::GzDecoder::new(body(Codec::Gzip))),
        Box::new(lz4::Decoder::new(body(Codec::Lz4)).unwrap()),
        Box::new(zstd::Decoder::new(body(Codec::Zstd)).unwrap()),
    ];
    for mut reader in readers {
        let mut raw = Vec::new();
        reader.read_to_end(&mut raw).unwrap();
        assert!(raw == sample.raw());
    }
}

#[test]
fn the_limit_is_exact() {
    let sample = Sample::new();
    let size = sample.raw().len();
    for codec in &Codec::ALL[1..] {
        let batch = build(&sample.records, *codec);
        assert!(
            read_with(&mut Decoder::new(size), &batch).is_ok(),
            "{codec}"
        );
        for limit in (0..size).step_by(9973).chain([size - 1]) {
            let error = read_with(&mut Decoder::new(limit), &batch).err();
            assert_eq!(error, Some(Error::TooLarge { limit }), "{codec}");
        }
    }
}

#[test]
fn a_bomb_is_refused_and_the_decoder_stays_usable() {
    let limit = 100_000;
    let bomb = [Owned::with_value(vec![0; 16 << 20])];
    let small = vec![Owned::with_value(vec![0; 90_000])];
    let mut decoder = Decoder::new(limit);
    for &codec in &Codec::ALL[1..] {
        let error = read_with(&mut decoder, &build(&bomb, codec)).err();
        assert_eq!(error, Some(Error::TooLarge { limit }), "{codec}");
        assert!(read_with(&mut decoder, &build(&small, codec)).unwrap() == small);
        // A fresh decoder has to grow its buffer many times over for data this dense.
        assert!(read(&build(&small, codec)).unwrap() == small);
    }
}
