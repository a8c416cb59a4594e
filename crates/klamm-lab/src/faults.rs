//! `cargo xtask chaos` and `cargo xtask soak`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_chaos::{Chaos, Until};

#[derive(clap::Args)]
pub struct ChaosOptions {
    /// Decides the faults
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How long faults go on
    #[arg(long, value_name = "M", default_value_t = 10)]
    minutes: u32,
    /// Go on instead until so many have hit each delivery mode, and of each kind a twenty-fifth of that
    #[arg(long, value_name = "N", conflicts_with = "minutes")]
    faults: Option<usize>,
    /// Run this binary and build none
    #[arg(long, value_name = "PATH")]
    klamm_bin: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SoakOptions {
    /// How long it runs
    #[arg(long, value_name = "M", default_value_t = 60)]
    minutes: u32,
    /// Run this binary and build none
    #[arg(long, value_name = "PATH")]
    klamm_bin: Option<PathBuf>,
}

pub fn chaos(options: &ChaosOptions) -> Result<()> {
    let chaos = Chaos {
        seed: options.seed,
        until: (options.faults).map_or(Until::Elapsed(minutes(options.minutes)), Until::Hits),
        binary: crate::klamm_binary(options.klamm_bin.as_deref())?,
        log: crate::target_dir()?.join(format!("chaos-{}.log", options.seed)),
    };
    eprintln!("The nodes' logs go to {}", chaos.log.display());
    let outcome = chaos
        .run()
        .with_context(|| format!("seed {}", options.seed))?;
    println!("{outcome}");
    Ok(())
}

pub fn soak(options: &SoakOptions) -> Result<()> {
    let binary = crate::klamm_binary(options.klamm_bin.as_deref())?;
    eprintln!(
        "Running a mirror and a worker for {} minutes",
        options.minutes
    );
    klamm_chaos::soak(
        minutes(options.minutes),
        &binary,
        &crate::target_dir()?.join("soak.log"),
    )
}

fn minutes(count: u32) -> Duration {
    Duration::from_secs(60) * count
}
