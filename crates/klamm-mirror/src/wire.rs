//! The fields of MirrorMaker's own records: big-endian integers, and text after its length in two bytes.

/// Appends text. Kafka bounds the names and commit metadata that go here by the same length.
pub(crate) fn put_text(bytes: &mut Vec<u8>, text: &str) {
    let text = &text[..text.floor_char_boundary(i16::MAX as usize)];
    bytes.extend((text.len() as i16).to_be_bytes());
    bytes.extend(text.as_bytes());
}

/// Reads fields in order. Each gives `None` if the bytes do not hold it. As in Java, any bytes may be left over.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn i16(&mut self) -> Option<i16> {
        self.take().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Option<i32> {
        self.take().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.take().map(i64::from_be_bytes)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let length = usize::try_from(self.i16()?).ok()?;
        str::from_utf8(self.0.split_off(..length)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_read_until_one_is_cut_short() {
        let mut bytes = Vec::new();
        put_text(&mut bytes, "é");
        assert_eq!(bytes, [0, 2, 0xc3, 0xa9]);
        bytes.extend([0, 0, 0, 7, 1]);
        let mut fields = Fields(&bytes);
        assert_eq!((fields.text(), fields.i32()), (Some("é"), Some(7)));
        assert_eq!(fields.i64(), None);
        assert_eq!(Fields(&[0xff, 0xff, 0]).text(), None);
    }
}
