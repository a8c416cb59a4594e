//! Programs from conda-forge, installed into the kit's cache.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Process;
use crate::distribution::{DOWNLOAD_LIMIT, cached};

/// The directory with the programs of `packages`, which micromamba installs on first use. The
/// installation is moved afterwards, so the programs must not depend on their own path.
pub(crate) fn conda_programs(name: &str, packages: &[&str]) -> PathBuf {
    let entry = cached(name, packages, |into| {
        eprintln!("Installing {} from conda-forge", packages.join(", "));
        let downloads = into.join("downloads");
        let mut command = Command::new("micromamba");
        command
            .args(["create", "--yes", "--quiet", "--prefix"])
            .arg(into.join("env"))
            .args(["-c", "conda-forge", "--override-channels"])
            .args(packages)
            // Each of these keeps some file out of the user's home.
            .env("MAMBA_ROOT_PREFIX", &downloads)
            .env("CONDA_PKGS_DIRS", downloads.join("pkgs"))
            .env("XDG_CACHE_HOME", &downloads)
            .env("MAMBA_REGISTER_ENVS", "false");
        let micromamba = Process::spawn("micromamba", &mut command);
        let status = micromamba.wait_within(DOWNLOAD_LIMIT);
        assert!(
            status.success(),
            "micromamba could not provide {packages:?}"
        );
        let _ = fs::remove_dir_all(downloads);
    });
    entry.join("env/bin")
}
