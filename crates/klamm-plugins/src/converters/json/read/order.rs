//! The order in which Java's `HashMap` gives out its entries.

use klamm_api::{Decimal, Map, Value};

use crate::text::instant;

/// By bucket, and within one as they came. Java's order differs only if nine keys share one of 64 or more buckets,
/// or if keys hold bytes or structs, whose hash codes change from run to run.
pub(super) fn as_in_java(map: Map) -> Map {
    if map.len() < 2 {
        return map;
    }
    let spread = |hash: u32| (hash ^ hash >> 16) as usize;
    let hashes = Vec::from_iter(map.iter().map(|(key, _)| spread(hash_code(key))));
    let buckets = buckets(&hashes);
    let mut entries = Vec::from_iter(hashes.into_iter().zip(map));
    entries.sort_by_key(|(hash, _)| hash & (buckets - 1));
    Vec::from_iter(entries.into_iter().map(|(_, entry)| entry)).into()
}

/// The table doubles when it is over three quarters full. A small one also does when a bucket gets a ninth key.
fn buckets(hashes: &[usize]) -> usize {
    let mut buckets = 16;
    for (count, hash) in hashes.iter().enumerate().skip(8) {
        let shares = |other: &&usize| (*other ^ hash) & (buckets - 1) == 0;
        if buckets < 64 && hashes[..count].iter().filter(shares).count() >= 8 {
            buckets *= 2;
        }
        if count >= buckets / 4 * 3 {
            buckets *= 2;
        }
    }
    buckets
}

fn hash_code(value: &Value) -> u32 {
    let folded = |bits: u64| (bits ^ bits >> 32) as u32;
    match value {
        Value::Text(text) => text.encode_utf16().map(u32::from).fold(0, mix),
        Value::Boolean(true) => 1231,
        Value::Boolean(false) => 1237,
        Value::Int64(number) => folded(*number as u64),
        Value::Float32(number) => number.to_bits(),
        Value::Float64(number) => folded(number.to_bits()),
        Value::Decimal(number) => mix(unscaled_hash(number), number.scale() as u32),
        Value::Array(items) => items.iter().map(hash_code).fold(1, mix),
        Value::Map(map) => {
            let entries = map
                .iter()
                .map(|(key, value)| hash_code(key) ^ hash_code(value));
            entries.fold(0, u32::wrapping_add)
        }
        _ => match instant(value) {
            Some(millis) => folded(millis as u64),
            None => value.as_i64().unwrap_or(0) as u32,
        },
    }
}

/// Mixes the 32-bit words of the size, and gives the result the sign.
fn unscaled_hash(number: &Decimal) -> u32 {
    let mut bytes = number.to_be_bytes();
    let negative = bytes[0] >= 0x80;
    if negative {
        let mut carry = true;
        for byte in bytes.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }
    let word = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0, |sum, &byte| sum << 8 | u32::from(byte))
    };
    let hash = bytes.rchunks(4).rev().map(word).fold(0, mix);
    if negative { hash.wrapping_neg() } else { hash }
}

fn mix(hash: u32, next: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(next)
}
