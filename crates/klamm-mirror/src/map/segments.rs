//! Runs of records that are consecutive on both sides, packed into a few bytes each. No I/O.

/// Where one record is on each side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pair {
    pub source: i64,
    pub target: i64,
}

/// `count` records, from these offsets on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Segment {
    pub source: i64,
    pub target: i64,
    pub count: i64,
}

impl Segment {
    pub fn source_end(self) -> i64 {
        self.source + self.count
    }

    pub fn target_end(self) -> i64 {
        self.target + self.count
    }

    /// The record at `index`, or the nearest one.
    pub fn record(self, index: i64) -> Pair {
        let index = index.clamp(0, self.count - 1);
        Pair {
            source: self.source + index,
            target: self.target + index,
        }
    }
}

impl From<&klamm_api::Run> for Segment {
    fn from(run: &klamm_api::Run) -> Self {
        Self {
            source: run.source(),
            target: run.target(),
            count: run.count(),
        }
    }
}

impl From<Pair> for Segment {
    fn from(Pair { source, target }: Pair) -> Self {
        Self {
            source,
            target,
            count: 1,
        }
    }
}

/// Segments that ascend on both sides. Each is three varints: its distances from the end of the one before it, and its count.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Segments {
    bytes: Vec<u8>,
    len: usize,
    /// All zero while there is none.
    last: Segment,
}

impl Segments {
    /// `None` unless the bytes are whole segments with offsets in range.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut rest, mut len, mut last) = (bytes, 0, Segment::default());
        while !rest.is_empty() {
            last = read_segment(&mut rest, last)?;
            len += 1;
        }
        let bytes = bytes.to_vec();
        Some(Self { bytes, len, last })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<Segment> {
        self.iter().next()
    }

    pub fn last(&self) -> Option<Segment> {
        (self.len > 0).then_some(self.last)
    }

    pub fn iter(&self) -> impl Iterator<Item = Segment> {
        let (mut rest, mut last) = (&self.bytes[..], Segment::default());
        std::iter::from_fn(move || {
            last = read_segment(&mut rest, last)?;
            Some(last)
        })
    }

    /// The segment must not start before the last one ends, on either side.
    pub fn push(&mut self, segment: Segment) {
        let gaps = [
            segment.source - self.last.source_end(),
            segment.target - self.last.target_end(),
        ];
        debug_assert!(gaps[0] >= 0 && gaps[1] >= 0 && segment.count > 0);
        if self.len > 0 && gaps == [0, 0] {
            let count_bytes = self.last.count.ilog2() as usize / 7 + 1;
            self.bytes.truncate(self.bytes.len() - count_bytes);
            self.last.count += segment.count;
        } else {
            gaps.into_iter()
                .for_each(|gap| put_varint(&mut self.bytes, gap));
            (self.last, self.len) = (segment, self.len + 1);
        }
        put_varint(&mut self.bytes, self.last.count);
    }
}

impl FromIterator<Segment> for Segments {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        let mut all = Self::default();
        segments.into_iter().for_each(|segment| all.push(segment));
        all
    }
}

fn read_segment(bytes: &mut &[u8], before: Segment) -> Option<Segment> {
    let segment = Segment {
        source: before.source_end().checked_add(read_varint(bytes)?)?,
        target: before.target_end().checked_add(read_varint(bytes)?)?,
        count: read_varint(bytes).filter(|count| *count > 0)?,
    };
    let highest = segment.source.max(segment.target);
    highest.checked_add(segment.count).map(|_| segment)
}

/// Seven bits a byte, the lowest first. No number is negative.
fn put_varint(bytes: &mut Vec<u8>, number: i64) {
    let mut rest = number as u64;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

fn read_varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= i64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
