//! Zigzag varints and length-prefixed fields.

/// A cursor over untrusted bytes. Each read gives `None` if they run out or are invalid.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        let (head, rest) = self.0.split_at_checked(len)?;
        self.0 = rest;
        Some(head)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    #[inline]
    pub(crate) fn varlong(&mut self) -> Option<i64> {
        self.base128(10).map(unzigzag)
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Option<i32> {
        i32::try_from(unzigzag(self.base128(5)?)).ok()
    }

    /// A varint that may not be negative.
    #[inline]
    pub(crate) fn length(&mut self) -> Option<usize> {
        usize::try_from(self.varint()?).ok()
    }

    /// Bytes behind a varint length that may not be negative.
    #[inline]
    pub(crate) fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.length()?;
        self.take(len)
    }

    /// Bytes behind a varint length.
    #[inline]
    pub(crate) fn nullable(&mut self) -> Option<Option<&'a [u8]>> {
        let len = self.varint()?;
        self.take_nullable(len)
    }

    /// Kafka writes a length of -1 for null, and reads every negative length that way.
    #[inline]
    pub(crate) fn take_nullable(&mut self, len: i32) -> Option<Option<&'a [u8]>> {
        match usize::try_from(len) {
            Ok(len) => self.take(len).map(Some),
            Err(_) => Some(None),
        }
    }

    #[inline]
    fn base128(&mut self, max_len: u32) -> Option<u64> {
        let mut value = 0;
        for index in 0..max_len {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

#[inline]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Serves 32-bit fields too, whose encoding is the same.
#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

#[inline]
pub(crate) fn varint_size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

#[inline]
pub(crate) fn put_nullable(out: &mut Vec<u8>, field: Option<&[u8]>) {
    match field {
        Some(bytes) => {
            put_varint(out, bytes.len() as i64);
            out.extend_from_slice(bytes);
        }
        None => put_varint(out, -1),
    }
}

#[inline]
pub(crate) fn nullable_size(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| varint_size(bytes.len() as i64) + bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(value: i64) -> Vec<u8> {
        let mut out = Vec::new();
        put_varint(&mut out, value);
        out
    }

    #[test]
    fn varints_have_the_protobuf_encoding() {
        assert_eq!(encoded(0), [0]);
        assert_eq!(encoded(-1), [1]);
        assert_eq!(encoded(63), [0x7e]);
        assert_eq!(encoded(64), [0x80, 0x01]);
        assert_eq!(encoded(i32::MIN.into()), [0xff, 0xff, 0xff, 0xff, 0x0f]);
    }

    #[test]
    fn varints_round_trip_at_every_width() {
        for shift in 0..64 {
            let edge = 1i64 << shift;
            for value in [edge, edge.wrapping_sub(1), edge.wrapping_neg(), !edge] {
                let bytes = encoded(value);
                assert_eq!(bytes.len(), varint_size(value));
                assert_eq!(Reader(&bytes).varlong(), Some(value));
                assert_eq!(Reader(&bytes).varint(), i32::try_from(value).ok());
            }
        }
    }

    #[test]
    fn unterminated_varints_are_refused() {
        assert_eq!(Reader(&[0x80]).varlong(), None);
        assert_eq!(Reader(&[0x80; 11]).varlong(), None);
        assert_eq!(Reader(&[0x80, 0x80, 0x80, 0x80, 0x80, 0]).varint(), None);
    }
}
