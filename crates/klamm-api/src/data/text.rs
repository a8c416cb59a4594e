//! Strings that are cheap to clone and to cut.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use arrayvec::ArrayString;
use bytes::Bytes;
use bytestring::ByteString;

/// An immutable string that may share its buffer with others.
///
/// A text out of a record can keep that record's whole batch in memory. To hold one for long, copy it to a `String`.
#[derive(Clone)]
pub struct Text(Storage);

/// Most names and many values are short, and copying those costs less than counting references to them.
#[derive(Clone)]
enum Storage {
    /// As long as fits without making a text larger.
    Short(ArrayString<20>),
    Shared(ByteString),
}

impl Text {
    /// A text that needs no allocation, and whose clones cost nothing.
    pub const fn from_static(text: &'static str) -> Self {
        Self(Storage::Shared(ByteString::from_static(text)))
    }

    /// Shares `bytes`, if they are UTF-8.
    pub fn from_utf8(bytes: Bytes) -> Result<Self, std::str::Utf8Error> {
        Ok(Self(Storage::Shared(bytes.try_into()?)))
    }

    /// Shares `bytes` if they are UTF-8, and otherwise copies them with U+FFFD in place of each flaw.
    pub fn from_utf8_lossy(bytes: &Bytes) -> Self {
        Self::from_utf8(bytes.clone())
            .unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned().into())
    }

    /// Shares `part`, which must be a slice of this text.
    ///
    /// # Panics
    /// It may, if `part` lies elsewhere in memory.
    #[inline]
    #[must_use]
    pub fn share(&self, part: &str) -> Self {
        match (ArrayString::from(part), &self.0) {
            (Ok(short), _) => Self(Storage::Short(short)),
            (_, Storage::Shared(whole)) => Self(Storage::Shared(whole.slice_ref(part))),
            _ => panic!("the part is longer than its text"),
        }
    }

    /// The string.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Storage::Short(text) => text,
            Storage::Shared(text) => text,
        }
    }

    /// Its UTF-8. Only a short text may be copied.
    pub fn into_bytes(self) -> Bytes {
        match self.0 {
            Storage::Short(text) => Bytes::copy_from_slice(text.as_bytes()),
            Storage::Shared(text) => text.into_bytes(),
        }
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::from_static("")
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(
            ArrayString::from(&text)
                .ok()
                .map_or_else(|| Storage::Shared(text.into()), Storage::Short),
        )
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(ArrayString::from(text).map_or_else(|_| Storage::Shared(text.into()), Storage::Short))
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::*;

    #[test]
    fn a_text_is_the_same_however_it_is_stored() {
        let (whole, hasher) = (Text::from("x".repeat(40)), RandomState::new());
        for length in 0..=whole.len() {
            let part = &whole[..length];
            let shared = Text::from_utf8(part.to_owned().into()).unwrap();
            for text in [whole.share(part), part.into(), part.to_owned().into()] {
                assert!(text == shared && text.cmp(&shared).is_eq());
                assert_eq!(hasher.hash_one(&text), hasher.hash_one(part));
                assert_eq!(text.share(&text[..length / 2]), part[..length / 2]);
                assert_eq!(text.into_bytes(), part);
            }
        }
        assert_eq!(size_of::<Text>(), size_of::<Bytes>());
    }
}
