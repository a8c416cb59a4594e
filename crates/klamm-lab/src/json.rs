//! Synthetic JSON events of an exact size, which compress about as real ones do.

use std::fmt::Write;

/// Far larger than any batch, so no codec profits from the pool's reuse.
const POOL_BYTES: usize = 32 << 20;
const OPENING: &str = r#"{"id":""#;
const ID_DIGITS: usize = 10;

const WORDS: [&str; 16] = [
    "standard", "express", "pending", "shipped", "returned", "garden", "kitchen", "outdoor",
    "mobile", "desktop", "north", "south", "invoice", "voucher", "member", "guest",
];

/// An endless sequence of distinct values, the same in every run.
pub struct Events {
    pool: Vec<u8>,
    size: usize,
    next: usize,
}

impl Events {
    pub fn new(size: usize) -> Self {
        let mut random = Random(1);
        let pool: String = (0..POOL_BYTES / size)
            .map(|_| event(&mut random, size))
            .collect();
        Self {
            pool: pool.into_bytes(),
            size,
            next: 0,
        }
    }

    pub fn next_value(&mut self) -> &[u8] {
        let start = self.next * self.size % self.pool.len();
        let value = &mut self.pool[start..start + self.size];
        let mut id = self.next;
        for digit in value[OPENING.len()..][..ID_DIGITS].iter_mut().rev() {
            *digit = b'0' + (id % 10) as u8;
            id /= 10;
        }
        self.next += 1;
        value
    }
}

fn event(random: &mut Random, size: usize) -> String {
    const NOTE: &str = r#"],"note":""#;
    const CLOSING: &str = r#""}"#;
    let mut text = format!(
        r#"{OPENING}{:0ID_DIGITS$}","user":{},"state":"{}","items":["#,
        0,
        random.below(10_000_000),
        random.word(),
    );
    loop {
        let item = format!(
            r#"{}{{"sku":"{:08x}-{:08x}{:02x}","category":"{}","quantity":{},"price":{}.{:02},"currency":"EUR","delivery":"{}"}}"#,
            if text.ends_with('[') { "" } else { "," },
            random.below(1 << 32),
            random.below(1 << 32),
            random.below(1 << 8),
            random.word(),
            random.below(9) + 1,
            random.below(500),
            random.below(100),
            random.word(),
        );
        if text.len() + item.len() + NOTE.len() + CLOSING.len() > size {
            break;
        }
        text += &item;
    }
    text += NOTE;
    while text.len() < size {
        let _ = write!(text, "{} ", random.word());
    }
    text.truncate(size - CLOSING.len());
    text + CLOSING
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = (self.0.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        (self.0 >> 32) % bound
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.below(WORDS.len() as u64) as usize]
    }
}

#[cfg(test)]
mod tests {
    use klamm_testkit::Codec;

    use super::Events;
    use crate::batch::BatchBuilder;

    #[test]
    fn events_compress_about_as_real_ones_do() {
        let mut events = Events::new(1024);
        for (codec, expected) in [(Codec::Lz4, 2.6..3.0), (Codec::Zstd, 4.2..4.9)] {
            let mut batch = BatchBuilder::new(codec).unwrap();
            (0..64).for_each(|_| batch.push(events.next_value()));
            let ratio = 65_536.0 / batch.finish(0).unwrap().len() as f64;
            assert!(expected.contains(&ratio), "{codec} shrinks them {ratio}x");
        }
    }
}
