//! Programs from conda-forge, installed into the kit's cache.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::Process;
use crate::distribution::{DOWNLOAD_LIMIT, cached};

/// The directory with the programs of `packages`, which micromamba installs on first use. The
/// installation is moved afterwards, so the programs must not depend on their own path.
pub(crate) fn conda_programs(name: &str, packages: &[&str]) -> PathBuf {
    let entry = cached(name, packages, |into| {
        eprintln!("Installing {} from conda-forge", packages.join(", "));
        let downloads = into.join("downloads");
        fs::create_dir(&downloads).expect("cannot create a directory for downloads");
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
            .env("HOME", &downloads);
        // The user's settings still count, since they may name a proxy.
        for (variable, file) in [("CONDARC", ".condarc"), ("MAMBARC", ".mambarc")] {
            let file = env::home_dir().map(|home| home.join(file));
            let file = file.filter(|file| file.exists()).map(Into::into);
            command.envs(env::var_os(variable).or(file).map(|file| (variable, file)));
        }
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
