//! A seeded mutation fuzzer for tests of parsers. Internal to Klamm, with no stable API.
//!
//! It damages sound samples, and fails if the parser panics or allocates out of proportion. An input that is accepted,
//! or refused in new words, is damaged further. A test that uses it has `fuzz_` in its name.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `KLAMM_FUZZ_SECONDS` | How long each parser is fuzzed | 3,000 inputs |
//! | `KLAMM_FUZZ_SEED` | Decides the inputs | 0 |

mod mutate;

use std::collections::HashSet;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const QUICK_INPUTS: u64 = 3000;
const MOST_KEPT: usize = 512;
const USUAL_ALLOWANCE: usize = 1 << 20;
/// What a parser may allocate for each byte of its input, beyond its allowance.
const BYTES_PER_BYTE: usize = 256;

/// What a parser made of an input.
pub trait Outcome {
    /// `None` if it was accepted.
    fn refusal(self) -> Option<String>;
}

impl<T> Outcome for Option<T> {
    fn refusal(self) -> Option<String> {
        self.is_none().then(String::new)
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    fn refusal(self) -> Option<String> {
        self.err().map(|error| error.to_string())
    }
}

/// Each of the samples must be accepted.
pub fn fuzz<O: Outcome>(samples: &[impl AsRef<[u8]>], parse: impl FnMut(&[u8]) -> O) {
    fuzz_within(USUAL_ALLOWANCE, samples, parse);
}

/// The same for a parser that may allocate so many bytes for any input.
pub fn fuzz_within<O: Outcome>(
    allowance: usize,
    samples: &[impl AsRef<[u8]>],
    mut parse: impl FnMut(&[u8]) -> O,
) {
    let number = |name| Some(std::env::var(name).ok()?.parse().expect(name));
    let deadline =
        number("KLAMM_FUZZ_SECONDS").map(|own| Instant::now() + Duration::from_secs(own));
    let mut rng = Rng::with_seed(number("KLAMM_FUZZ_SEED").unwrap_or(0));
    let mut attempt = |input: &[u8]| {
        let mut outcome = None;
        let memory = allocation_counter::measure(|| {
            outcome = catch_unwind(AssertUnwindSafe(|| parse(input).refusal())).ok();
        });
        let (peak, shown) = (memory.bytes_max as usize, input.escape_ascii());
        let refusal = outcome.unwrap_or_else(|| panic!("a panic for b\"{shown}\""));
        assert!(
            peak <= allowance + BYTES_PER_BYTE * input.len(),
            "{peak} bytes for b\"{shown}\""
        );
        refusal
    };

    let mut kept = Vec::from_iter(samples.iter().map(|own| own.as_ref().to_vec()));
    for sample in &kept {
        assert_eq!(
            attempt(sample),
            None,
            "the sample b\"{}\"",
            sample.escape_ascii()
        );
    }
    let (mut refusals, mut inputs, mut accepted) = (HashSet::new(), 0, 0);
    while deadline.map_or(inputs < QUICK_INPUTS, |own| Instant::now() < own) {
        let among = if rng.bool() {
            samples.len()
        } else {
            kept.len()
        };
        let mut input = kept[rng.usize(..among)].clone();
        for _ in 0..=rng.u8(..8) / 3 {
            let other = &kept[rng.usize(..kept.len())];
            mutate::mutate(&mut rng, &mut input, other);
        }
        let refusal = attempt(&input);
        (inputs, accepted) = (inputs + 1, accepted + u64::from(refusal.is_none()));
        if refusal.is_none_or(|words| refusals.insert(gist(&words))) {
            match kept.len() < samples.len() + MOST_KEPT {
                true => kept.push(input),
                false => kept[samples.len() + rng.usize(..MOST_KEPT)] = input,
            }
        }
    }
    println!(
        "{inputs} inputs: {accepted} accepted, and the others refused in {} ways",
        refusals.len()
    );
}

/// An input as the records of a topic: a line for each, with a tab before its value if it has one.
pub fn records(input: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let lines = input.split(|byte| *byte == b'\n');
    lines.filter(|own| !own.is_empty()).map(|line| {
        let mut parts = line.splitn(2, |byte| *byte == b'\t');
        (parts.next().unwrap_or_default(), parts.next())
    })
}

/// A sample that is kept as hexadecimal digits.
pub fn unhex(digits: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).expect("not hexadecimal");
    (0..digits.trim_end().len()).step_by(2).map(byte).collect()
}

/// The first words, without the numbers that vary.
fn gist(refusal: &str) -> String {
    let letters = refusal.chars().filter(char::is_ascii_alphabetic);
    letters.take(48).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: [&[u8]; 1] = [b"\0\0\0\x02ab"];

    fn count(input: &[u8]) -> Option<usize> {
        Some(u32::from_be_bytes(*input.first_chunk()?) as usize)
    }

    #[test]
    #[should_panic = "a panic for"]
    fn a_length_that_is_trusted_is_found() {
        fuzz(&SAMPLES, |input| Some(input[4..][..count(input)?].len()));
    }

    #[test]
    #[should_panic = "bytes for"]
    fn an_allocation_for_a_declared_count_is_found() {
        fuzz(&SAMPLES, |input| {
            Some(Vec::<u8>::with_capacity(count(input)?.min(8 << 20)))
        });
    }
}
