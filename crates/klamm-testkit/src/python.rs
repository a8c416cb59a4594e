//! Python packages, installed into virtual environments in the kit's cache.

use std::process::Command;

use crate::Process;
use crate::distribution::{DOWNLOAD_LIMIT, cached};

/// A `python` command that can import `requirement`, which pip installs on first use.
pub fn python_with(requirement: &str) -> Command {
    // An environment is tied to the release that made it.
    let release = Command::new("python3").arg("--version").output();
    let release = release.expect("cannot run python3").stdout;
    let venv = cached("python", (requirement, release), |into| {
        let run = |name: &str, command: &mut Command| {
            let process = Process::spawn(name, command);
            let status = process.wait_within(DOWNLOAD_LIMIT);
            assert!(status.success(), "{name} could not provide {requirement}");
        };
        run(
            "venv",
            Command::new("python3").args(["-m", "venv"]).arg(into),
        );
        let install = ["-m", "pip", "install", "--quiet", requirement];
        run("pip", Command::new(into.join("bin/python")).args(install));
    });
    Command::new(venv.join("bin/python"))
}
