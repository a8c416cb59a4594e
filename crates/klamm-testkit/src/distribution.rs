//! Kafka's jars, resolved by Maven into a cache outside the checkout.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use nix::fcntl::{Flock, FlockArg};

use crate::{Process, ScratchDir, wait_for};

pub(crate) const DOWNLOAD_LIMIT: Duration = Duration::from_secs(30 * 60);

/// A Kafka release that the kit can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// 0.10.2.2, which is too old to mirror.
    V0_10,
    /// 2.1.1, the oldest supported source. It can store the old message formats.
    V2_1,
    /// 3.9.2, on ZooKeeper.
    V3_9,
    /// 4.3.1, on KRaft.
    V4_3,
}

impl Version {
    /// The release that tests use unless they ask for another.
    pub const CURRENT: Self = Self::V4_3;

    /// A Java class path with this release's jars, which are downloaded on first use.
    pub fn class_path(self) -> String {
        let pom = self.pom();
        let jars = cached(&format!("kafka-{self}"), pom, |into| {
            eprintln!("Resolving Kafka {self} through Maven");
            resolve(pom, into);
        });
        format!("{}/*", jars.display())
    }

    pub(crate) fn needs_zookeeper(self) -> bool {
        self != Self::V4_3
    }

    fn pom(self) -> &'static str {
        match self {
            Self::V0_10 => include_str!("../poms/kafka-0.10.2.2.xml"),
            Self::V2_1 => include_str!("../poms/kafka-2.1.1.xml"),
            Self::V3_9 => include_str!("../poms/kafka-3.9.2.xml"),
            Self::V4_3 => include_str!("../poms/kafka-4.3.1.xml"),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V0_10 => "0.10.2.2",
            Self::V2_1 => "2.1.1",
            Self::V3_9 => "3.9.2",
            Self::V4_3 => "4.3.1",
        })
    }
}

pub(crate) fn resolve(pom: &str, into: &Path) {
    let project = ScratchDir::new("maven");
    let mut command = Command::new("mvn");
    command
        .args(["--batch-mode", "--quiet", "--file"])
        .arg(project.write("pom.xml", pom))
        .args(["dependency:copy-dependencies", "-DincludeScope=runtime"])
        .arg(format!("-DoutputDirectory={}", into.display()));
    let maven = Process::spawn("Maven", &mut command);
    let status = maven.wait_within(DOWNLOAD_LIMIT);
    assert!(status.success(), "Maven could not resolve the jars");
}

fn cache_root() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let root = variable("KLAMM_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("klamm")))
        .or_else(|| Some(env::home_dir()?.join(".cache/klamm")))
        .expect("there is no home directory: set KLAMM_CACHE");
    std::path::absolute(root).expect("cannot locate the cache")
}

/// The cache directory that `build` makes from `input`. Only one thread of one process builds it,
/// and it appears whole or not at all.
pub(crate) fn cached(name: &str, input: impl Hash, build: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    let root = cache_root();
    let entry = format!("{name}-{:016x}", hasher.finish());
    let done = root.join(&entry);
    if done.exists() {
        return done;
    }

    fs::create_dir_all(&root)
        .unwrap_or_else(|error| panic!("cannot create {}: {error}", root.display()));
    let _lock = wait_for(&format!("the lock on {entry}"), DOWNLOAD_LIMIT, || {
        let file = File::create(root.join(format!("{entry}.lock")))
            .unwrap_or_else(|error| panic!("cannot write in {}: {error}", root.display()));
        Flock::lock(file, FlockArg::LockExclusiveNonblock).map_err(|(_, error)| error)
    });
    if !done.exists() {
        let partial = root.join(format!("{entry}.partial"));
        let _ = fs::remove_dir_all(&partial);
        fs::create_dir(&partial).expect("cannot create a cache entry");
        build(&partial);
        fs::rename(&partial, &done).expect("cannot publish a cache entry");
    }
    done
}
