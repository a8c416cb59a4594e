//! Finds the tools that a task needs, and installs or names the missing ones.

use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::run;

const OLDEST_JDK: u32 = 17;

#[derive(Clone, Copy)]
pub struct Tool {
    name: &'static str,
    /// Debian's and Ubuntu's packages that provide it. The first that exists is installed.
    /// A tool with none is only named.
    packages: &'static [&'static str],
    is_present: fn() -> bool,
    /// The one program to take out of a package that would start a service if it were installed.
    only: Option<&'static str>,
}

/// What runs Kafka and builds librdkafka.
pub const TEST_KIT: &[Tool] = &[
    Tool {
        name: "a JDK, version 17 or later (JAVA_HOME, if set, must point to it)",
        packages: &["openjdk-17-jdk-headless", "default-jdk-headless"],
        only: None,
        is_present: has_jdk,
    },
    Tool {
        name: "Maven",
        packages: &["maven"],
        only: None,
        is_present: || succeeds("sh", &["-c", "command -v mvn"]),
    },
    Tool {
        name: "OpenSSL's command",
        packages: &["openssl"],
        only: None,
        is_present: || succeeds("openssl", &["version"]),
    },
    Tool {
        name: "a C compiler",
        packages: &["gcc"],
        only: None,
        is_present: || succeeds("cc", &["--version"]),
    },
    Tool {
        name: "a C++ compiler",
        packages: &["g++"],
        only: None,
        is_present: || succeeds("c++", &["--version"]),
    },
    Tool {
        name: "make",
        packages: &["make"],
        only: None,
        is_present: || succeeds("make", &["--version"]),
    },
    Tool {
        name: "bash",
        packages: &["bash"],
        only: None,
        is_present: || succeeds("bash", &["--version"]),
    },
    Tool {
        name: "zlib's headers",
        packages: &["zlib1g-dev"],
        only: None,
        is_present: || succeeds("cc", &["-E", "-include", "zlib.h", "-xc", "/dev/null"]),
    },
    Tool {
        name: "OpenSSL's headers",
        packages: &["libssl-dev"],
        only: None,
        is_present: || {
            succeeds(
                "cc",
                &["-E", "-include", "openssl/ssl.h", "-xc", "/dev/null"],
            )
        },
    },
    Tool {
        name: "pkg-config",
        packages: &["pkg-config"],
        only: None,
        is_present: || succeeds("pkg-config", &["--version"]),
    },
];

/// The JDK and Maven, which are all that an archive needs.
pub const JAVA: &[Tool] = TEST_KIT.split_at(2).0;

/// What runs the test of a Python client. Debian ships `venv` without the part that installs pip.
pub const PYTHON: Tool = Tool {
    name: "Python 3.8 or later, as python3, with its venv module",
    packages: &["python3-venv"],
    only: None,
    is_present: || {
        let check = "import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 8))";
        succeeds("python3", &["-c", check])
    },
};

/// What judges the metrics, the alert rules and the dashboard's queries.
pub const PROMTOOL: Tool = Tool {
    name: "promtool, from Prometheus",
    packages: &["promtool", "prometheus"],
    only: Some("promtool"),
    is_present: || succeeds("promtool", &["--version"]),
};

/// What installs a Kubernetes control plane and Helm from conda-forge.
pub const MICROMAMBA: Tool = Tool {
    name: "micromamba, from the Mamba project (Debian has no package of it)",
    packages: &[],
    only: None,
    is_present: || succeeds("micromamba", &["--version"]),
};

/// What Debezium reads and writes in tests. It is only named, since Debian's package starts a service.
pub const POSTGRES: Tool = Tool {
    name: "PostgreSQL's server, with initdb on the PATH or as Debian's package postgresql installs it",
    packages: &[],
    only: None,
    is_present: || {
        let look = "command -v initdb || ls /usr/lib/postgresql/*/bin/initdb";
        succeeds("sh", &["-c", look])
    },
};

/// What runs the dashboard in tests.
pub const BROWSER: &[Tool] = &[
    Tool {
        name: "Chromium, as chromium",
        packages: &["chromium"],
        only: None,
        is_present: || succeeds("chromium", &["--version"]),
    },
    Tool {
        name: "ChromeDriver",
        packages: &["chromium-driver"],
        only: None,
        is_present: || succeeds("chromedriver", &["--version"]),
    },
];

/// What installs and runs the checks of the dashboard's source.
pub const NPM: Tool = Tool {
    name: "Node.js with npm",
    packages: &["npm"],
    only: None,
    is_present: || succeeds("npm", &["--version"]),
};

pub const PERF: Tool = Tool {
    name: "perf",
    packages: &["linux-perf", "linux-tools-generic"],
    only: None,
    is_present: || succeeds("perf", &["--version"]),
};

impl Tool {
    fn package(&self) -> Option<&'static str> {
        let mut packages = self.packages.iter().copied();
        let known = packages.find(|package| succeeds("apt-cache", &["show", package]));
        known.or(self.packages.first().copied())
    }
}

/// Installs the missing tools with `apt-get` if that needs no password, or says what to install.
pub fn provide(tools: &[Tool]) -> Result<()> {
    let missing = || -> Vec<_> { tools.iter().filter(|tool| !(tool.is_present)()).collect() };
    let mut absent = missing();
    if absent.iter().any(|tool| !tool.packages.is_empty()) && can_install() {
        if let Err(error) = install(&absent) {
            eprintln!("warning: {error:#}");
        }
        absent = missing();
    }
    if absent.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = absent.iter().map(|tool| tool.name).collect();
    let packages: Vec<_> = absent.iter().filter_map(|tool| tool.package()).collect();
    let mut message = format!("please install:\n  - {}", names.join("\n  - "));
    if !packages.is_empty() {
        message += "\nOn Debian or Ubuntu: sudo apt-get install ";
        message += &packages.join(" ");
    }
    bail!(message)
}

/// Adds the missing Rust components, each given with the Cargo subcommand that it provides.
pub fn provide_components(components: &[(&str, &str)]) -> Result<()> {
    for (component, subcommand) in components {
        if !succeeds("cargo", &[subcommand, "--version"]) {
            let mut rustup = Command::new("rustup");
            rustup.args(["component", "add", component]);
            run(&format!("installing {component}"), &mut rustup).with_context(|| {
                format!("please install {component} (rustup component add {component})")
            })?;
        }
    }
    Ok(())
}

fn can_install() -> bool {
    succeeds("apt-get", &["--version"]) && (is_root() || succeeds("sudo", &["-n", "true"]))
}

fn install(tools: &[&Tool]) -> Result<()> {
    run("apt-get update", apt_get().arg("update"))?;
    let mut packages = Vec::new();
    for tool in tools {
        match (tool.package(), tool.only) {
            (Some(package), Some(program)) => extract(package, program)?,
            (package, _) => packages.extend(package),
        }
    }
    if packages.is_empty() {
        return Ok(());
    }
    let mut command = apt_get();
    command.args(["install", "--yes", "--no-install-recommends"]);
    let what = format!("installing {}", packages.join(", "));
    run(&what, command.args(packages))
}

/// Puts one program of a package into `/usr/local/bin`, and runs none of the package's scripts.
fn extract(package: &str, program: &str) -> Result<()> {
    let dir = env::temp_dir().join(format!("klamm-{package}-{}", process::id()));
    fs::create_dir(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let steps = || {
        let mut download = Command::new("apt-get");
        download
            .args(["--quiet", "download", package])
            .current_dir(&dir);
        run(&format!("downloading {package}"), &mut download)?;
        let archive = fs::read_dir(&dir)?
            .next()
            .context("nothing was downloaded")??;
        let mut unpack = Command::new("dpkg-deb");
        unpack
            .arg("--extract")
            .arg(archive.path())
            .arg(dir.join("root"));
        run(&format!("unpacking {package}"), &mut unpack)?;
        let mut copy = as_root();
        copy.arg("install")
            .arg(dir.join("root/usr/bin").join(program));
        run(&format!("installing {program}"), copy.arg("/usr/local/bin"))
    };
    let outcome = steps();
    _ = fs::remove_dir_all(&dir);
    outcome
}

fn apt_get() -> Command {
    let mut command = as_root();
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command
}

fn as_root() -> Command {
    let mut command = Command::new("env");
    if !is_root() {
        command.args(["sudo", "-n", "env"]);
    }
    command
}

fn is_root() -> bool {
    let id = Command::new("id").arg("-u").output();
    id.is_ok_and(|id| id.stdout.trim_ascii() == b"0")
}

/// Looks where the test kit does: in `JAVA_HOME`, then on the path.
fn has_jdk() -> bool {
    ["java", "javac"].into_iter().all(|name| {
        let in_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin").join(name));
        let program = in_home.filter(|path| path.exists()).unwrap_or(name.into());
        let output = Command::new(program).arg("--version").output();
        output.is_ok_and(|output| {
            major_version(&String::from_utf8_lossy(&output.stdout)) >= Some(OLDEST_JDK)
        })
    })
}

fn major_version(banner: &str) -> Option<u32> {
    let version = banner.split_whitespace().nth(1)?;
    version.split(['.', '-', '+']).next()?.parse().ok()
}

fn succeeds(program: &str, args: &[&str]) -> bool {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null());
    command.output().is_ok_and(|output| output.status.success())
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn reads_the_major_version_of_a_jdk() {
        assert_eq!(major_version("openjdk 17.0.15 2025-04-15\n"), Some(17));
        assert_eq!(major_version("javac 25-ea\n"), Some(25));
        assert_eq!(major_version(""), None);
    }
}
