//! Seeded data, and writers that lay entries out independently of the crate.

use klamm_records::{BatchBuilder, Codec, Decoder, Entry, Error, HEADER_LEN, HeaderBuf, Record};

pub const LIMIT: usize = 4 << 20;

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.next() as usize % bound
    }

    pub fn noise(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.next() as u8).collect()
    }

    /// Null, empty, compressible or incompressible.
    fn field(&mut self, max_len: usize) -> Option<Vec<u8>> {
        let len = self.below(max_len);
        match self.below(6) {
            0 => None,
            1 => Some(Vec::new()),
            2 => Some(self.noise(len)),
            _ => Some(self.noise(8).repeat(len / 8)),
        }
    }

    pub fn records(&mut self, count: usize, max_len: usize) -> Vec<Owned> {
        (0..count as i64)
            .map(|offset| Owned {
                offset,
                timestamp: Some(match self.below(20) {
                    0 => -1,
                    1 => self.next() as i64,
                    _ => 1_700_000_000_000 + self.below(100_000) as i64,
                }),
                key: self.field(20),
                value: self.field(max_len),
                headers: (0..self.below(3))
                    .map(|_| (self.field(10).unwrap_or_default(), self.field(20)))
                    .collect(),
            })
            .collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Owned {
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Owned {
    pub fn with_value(value: Vec<u8>) -> Self {
        Self {
            timestamp: Some(0),
            value: Some(value),
            ..Self::default()
        }
    }
}

impl From<Record<'_>> for Owned {
    fn from(record: Record<'_>) -> Self {
        let headers = record.headers.iter();
        Self {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: headers
                .map(|(key, value)| (key.into(), value.map(Vec::from)))
                .collect(),
        }
    }
}

pub fn push_all(builder: &mut BatchBuilder, records: &[Owned]) {
    let mut headers = HeaderBuf::default();
    for record in records {
        headers.clear();
        for (key, value) in &record.headers {
            headers.push(key, value.as_deref());
        }
        builder.push(&Record {
            offset: 999,
            timestamp: record.timestamp,
            key: record.key.as_deref(),
            value: record.value.as_deref(),
            headers: headers.as_headers(),
        });
    }
}

pub fn build(records: &[Owned], codec: Codec) -> Vec<u8> {
    let mut builder = BatchBuilder::default();
    push_all(&mut builder, records);
    builder.build(0..records.len(), codec).unwrap()
}

pub fn entry(bytes: &[u8]) -> Entry<'_> {
    Entry::first(bytes).unwrap().unwrap()
}

pub fn read_with(decoder: &mut Decoder, mut bytes: &[u8]) -> Result<Vec<Owned>, Error> {
    let mut records = Vec::new();
    while let Some(entry) = Entry::first(bytes)? {
        for record in decoder.open(entry)? {
            records.push(record?.into());
        }
        bytes = &bytes[entry.size()..];
    }
    Ok(records)
}

pub fn read(bytes: &[u8]) -> Result<Vec<Owned>, Error> {
    read_with(&mut Decoder::new(LIMIT), bytes)
}

#[track_caller]
pub fn assert_refused(bytes: &[u8], cause: &str) {
    let message = read(bytes).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// Makes the length and checksum right for whatever the entry now holds.
pub fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let len = bytes.len() as i32 - 12;
    bytes[8..12].copy_from_slice(&len.to_be_bytes());
    if bytes[16] == 2 {
        let crc = crc32c::crc32c(&bytes[21..]);
        bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    } else {
        let mut crc = flate2::Crc::new();
        crc.update(&bytes[16..]);
        bytes[12..16].copy_from_slice(&crc.sum().to_be_bytes());
    }
    bytes
}

pub fn patched(bytes: &[u8], at: usize, field: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at..at + field.len()].copy_from_slice(field);
    seal(bytes)
}

/// The header of `batch` before another body.
pub fn with_body(batch: &[u8], codec: Codec, body: &[u8]) -> Vec<u8> {
    patched(&[&batch[..HEADER_LEN], body].concat(), 22, &[codec as u8])
}

pub fn gzip(raw: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, raw).unwrap();
    encoder.finish().unwrap()
}
