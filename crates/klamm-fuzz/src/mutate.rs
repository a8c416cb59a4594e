//! The ways in which an input is damaged.

use fastrand::Rng;

const MOST_BYTES: usize = 16 << 10;

/// Extreme lengths and counts, as fixed-size integers, varints and text, and what text formats give a meaning.
const TOKENS: &[&[u8]] = &[
    b"\0",
    b"\x01",
    b"\x7f",
    b"\x80",
    b"\xff",
    b"\x7f\xff",
    b"\xff\xff",
    b"\0\0\0\0",
    b"\0\x10\0\0",
    b"\x03\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\x80\0\0\0",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x80\0\0\0\0\0\0\0",
    b"\xff\xff\x3f",
    b"\xfe\xff\xff\xff\x0f",
    b"\xff\xff\xff\xff\x07",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"-1",
    b"2147483647",
    b"9223372036854775807",
    b"-9223372036854775808",
    b"18446744073709551615",
    b"1e999",
    b"null",
    b"\\",
    b"\\u",
    b"\\ud800",
    b"\\377",
    b"\"",
    b"'",
    b"\r\n",
    b"\n",
    b"/*",
    b"//",
    b"${",
    b"[",
    b"{",
    b"}",
    b";",
    b"=",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xf0\x9f\x98\x80",
];

pub fn mutate(rng: &mut Rng, input: &mut Vec<u8>, other: &[u8]) {
    let at = rng.usize(..=input.len());
    let end = input.len().min(at + rng.usize(1..16));
    let token = TOKENS[rng.usize(..TOKENS.len())];
    let mut replace = |length: usize, bytes: &[u8]| {
        input.splice(at..input.len().min(at + length), bytes.iter().copied());
    };
    match rng.u8(..12) {
        0..=2 => replace(token.len(), token),
        3 => replace(rng.usize(..2), token),
        4 => replace(1, &[rng.u8(..)]),
        5 => replace(end - at, &[]),
        6 => {
            let part = &other[rng.usize(..=other.len())..];
            replace(end - at, &part[..rng.usize(..=part.len())]);
        }
        7 => input.truncate(at),
        8 => {
            let repeated = input[at..end].repeat(1 << rng.u8(..10));
            input.splice(at..at, repeated);
        }
        _ if at == input.len() => input.push(rng.u8(..)),
        9 => input[at] ^= 1 << rng.u8(..8),
        _ => input[at] = input[at].wrapping_add_signed(rng.i8(-2..=2)),
    }
    input.truncate(MOST_BYTES);
}
