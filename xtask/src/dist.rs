//! `cargo xtask dist`: the release archive, and the test of an installed Klamm.

use std::env::consts::{ARCH, OS};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::suites::cargo_test;
use crate::{cargo, cargo_alone, run as step, target_dir, tools};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const SCRIPTS: [&str; 3] = [
    "connect-mirror-maker.sh",
    "connect-distributed.sh",
    "connect-standalone.sh",
];
const UNIT: &str = "deploy/systemd/klamm@.service";
/// The manual, and what it links to.
const MANUAL: [&str; 6] = [
    "README.md",
    "LICENSE",
    "docs",
    "deploy",
    "examples",
    "fixtures",
];

pub fn run(check: bool) -> Result<()> {
    tools::provide(if check { tools::TEST_KIT } else { tools::JAVA })?;
    let mut build = cargo("build");
    build.args(["--release", "--locked"]);
    step(
        "building",
        build.env("KLAMM_COMMIT", git(&["rev-parse", "HEAD"])?.trim()),
    )?;
    let archive = pack("release")?;
    if check {
        test_archive(&archive, &[])?;
        test_cargo_install()?;
    }
    println!("{}", archive.display());
    Ok(())
}

/// Packs the binary that was built with this profile.
pub fn pack(profile: &str) -> Result<PathBuf> {
    let built = target_dir()?.join(profile);
    let name = format!("klamm-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let dist = Scratch::new(built.join("dist-files"))?;
    let prefix = dist.0.join(&name);
    let (bin, lib) = (prefix.join("bin"), prefix.join("lib/klamm"));
    fs::create_dir_all(&bin)?;
    fs::copy(built.join("klamm"), bin.join("klamm")).context("cannot copy the binary")?;
    (SCRIPTS.iter()).try_for_each(|script| symlink("klamm", bin.join(script)))?;
    let units = prefix.join("lib/systemd/system");
    fs::create_dir_all(&units)?;
    fs::copy(Path::new(ROOT).join(UNIT), units.join("klamm@.service"))?;
    copy_manual(&prefix.join("share/doc/klamm"))?;

    // Maven writes beside its file.
    let pom = dist.0.join("pom.xml");
    fs::copy(Path::new(ROOT).join("deploy/kafka-jars.xml"), &pom)?;
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "--file"]).arg(pom);
    maven.args(["dependency:copy-dependencies", "-DincludeScope=runtime"]);
    maven.arg(format!("-DoutputDirectory={}", lib.join("kafka").display()));
    step("Kafka's jars", &mut maven)?;
    let mut host = Command::new(bin.join("klamm"));
    step(
        "the Java host",
        host.arg("java-host").arg(&lib).env_remove("KAFKA_HOME"),
    )?;

    let archive = built.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--mode=u=rwX,go=rX",
        "-czf",
    ])
    .arg(&archive);
    step("the archive", tar.arg("-C").arg(&dist.0).arg(name))?;
    Ok(archive)
}

/// Takes only the files that Git tracks, which leaves out whatever was built among them.
fn copy_manual(folder: &Path) -> Result<()> {
    let listing = git(&[&["ls-files", "-z"][..], &MANUAL].concat())?;
    for file in listing.split_terminator('\0') {
        let copy = folder.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs::copy(Path::new(ROOT).join(file), copy)
            .with_context(|| format!("cannot copy {file}"))?;
    }
    Ok(())
}

fn git(args: &[&str]) -> Result<String> {
    let output = Command::new("git").args(args).current_dir(ROOT).output();
    let output = output.context("cannot run git")?;
    ensure!(
        output.status.success(),
        "the archive is built from a Git checkout"
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub fn test_archive(archive: &Path, harness: &[String]) -> Result<()> {
    let prefix = Scratch::outside()?;
    let mut tar = Command::new("tar");
    tar.arg("-xzf")
        .arg(archive)
        .args(["--strip-components=1", "-C"]);
    step("unpacking", tar.arg(&prefix.0))?;
    test_installed("the archive on Kafka", &prefix.0, harness)
}

/// Installs the last commit, without what is uncommitted. It builds from nothing, because in the checkout's
/// target directory Cargo would take the checkout's own binary for that commit's.
fn test_cargo_install() -> Result<()> {
    let prefix = Scratch::outside()?;
    let url = format!("file://{}", fs::canonicalize(ROOT)?.display());
    let mut install = cargo_alone();
    install.args(["install", "--locked", "--git", &url, "klamm", "--root"]);
    install.arg(&prefix.0).env_remove("CARGO_TARGET_DIR");
    step("cargo install", install.current_dir(&prefix.0))?;
    test_installed("the installed binary on Kafka", &prefix.0, &[])
}

fn test_installed(what: &str, prefix: &Path, harness: &[String]) -> Result<()> {
    let mut test = cargo_test(&["--test", "installed"]);
    step(what, test.args(harness).env("KLAMM_PREFIX", prefix))
}

/// An empty directory, removed on drop.
struct Scratch(PathBuf);

impl Scratch {
    fn new(path: PathBuf) -> Result<Self> {
        let _ = fs::remove_dir_all(&path);
        fs::create_dir(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(path))
    }

    fn outside() -> Result<Self> {
        Self::new(env::temp_dir().join(format!("klamm-installed-{}", std::process::id())))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
