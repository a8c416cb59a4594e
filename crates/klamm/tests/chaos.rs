//! A short run of `cargo xtask chaos`. It has a binary to itself, so that its six brokers starve no other test.

use std::path::Path;

use klamm_chaos::{Chaos, Until};

#[test]
fn every_kind_of_fault_leaves_the_promises_kept_and_planted_defects_are_found() {
    let chaos = Chaos {
        seed: 1,
        until: Until::Hits(15),
        binary: env!("CARGO_BIN_EXE_klamm").into(),
        log: Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos.log"),
    };
    let outcome = chaos.run();
    assert!(outcome.is_ok(), "{:?}", outcome.err());
}
