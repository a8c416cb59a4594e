//! Strings that are cheap to clone and to cut.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use bytes::Bytes;
use bytestring::ByteString;

/// An immutable string that may share its buffer with others.
///
/// A text out of a record can keep that record's whole batch in memory. To hold one for long, copy it to a `String`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(ByteString);

impl Text {
    /// A text that needs no allocation, and whose clones cost nothing.
    pub const fn from_static(text: &'static str) -> Self {
        Self(ByteString::from_static(text))
    }

    /// Shares `bytes`, if they are UTF-8.
    pub fn from_utf8(bytes: Bytes) -> Result<Self, std::str::Utf8Error> {
        ByteString::try_from(bytes).map(Self)
    }

    /// Shares `bytes` if they are UTF-8, and otherwise copies them with U+FFFD in place of each flaw.
    pub fn from_utf8_lossy(bytes: &Bytes) -> Self {
        Self::from_utf8(bytes.clone())
            .unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned().into())
    }

    /// Shares `part`, which must be a slice of this text.
    ///
    /// # Panics
    /// If `part` lies elsewhere in memory.
    #[must_use]
    pub fn share(&self, part: &str) -> Self {
        Self(self.0.slice_ref(part))
    }

    /// The string.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its UTF-8, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.0.into_bytes()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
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
        Self(text.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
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
