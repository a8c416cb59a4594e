//! A real PostgreSQL server, and Debezium's connector for it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use nix::sys::signal::Signal;

use crate::{PATIENCE, Port, Process, ScratchDir, maven_plugin, wait_for};

/// Where Debian and Ubuntu keep each version's programs, which are not on the `PATH`.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";
/// The user and group that run the server in place of root, which it refuses.
const NOBODY: u32 = 65_534;
const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "wal_level=logical",
    "fsync=off",
    "shared_buffers=16MB",
    // Keeps shared memory in the data directory, which is removed however the test ends.
    "dynamic_shared_memory_type=mmap",
];

/// A `plugin.path` entry with Debezium's PostgreSQL connector and its transforms.
pub fn debezium_postgres() -> PathBuf {
    let pom = include_str!("../poms/debezium-postgres.xml");
    let supplied = ["kafka-clients", "connect-api", "slf4j-api"];
    maven_plugin("debezium-postgres", pom, &supplied)
}

/// A `plugin.path` entry with Debezium's JDBC sink.
pub fn debezium_jdbc() -> PathBuf {
    let pom = include_str!("../poms/debezium-jdbc.xml");
    // With a Jackson of its own, Hibernate trips over the Jackson modules among Kafka's jars.
    let supplied = [
        "kafka-clients",
        "connect-api",
        "slf4j-api",
        "jackson-core",
        "jackson-databind",
        "jackson-annotations",
    ];
    maven_plugin("debezium-jdbc", pom, &supplied)
}

/// A server on loopback with `wal_level=logical`. The user `postgres` gets in with any password, and the database
/// `postgres` exists.
#[derive(Debug)]
pub struct Postgres {
    // First, so that the process is gone before its port and directory.
    server: Process,
    programs: PathBuf,
    port: Port,
    _dir: ScratchDir,
}

impl Postgres {
    /// Starts an empty server, and waits until it answers.
    #[track_caller]
    pub fn start() -> Self {
        let (programs, port, dir) = (programs(), Port::claim(), ScratchDir::for_data("postgres"));
        let is_root = fs::metadata(dir.path()).is_ok_and(|made| made.uid() == 0);
        if is_root {
            let root = dir
                .path()
                .parent()
                .expect("scratch directories have a root");
            fs::set_permissions(root, Permissions::from_mode(0o711)).expect("cannot open the way");
            chown(dir.path(), Some(NOBODY), Some(NOBODY)).expect("cannot give a directory away");
        }
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(dir.path()).args(["-D", "data"]);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let mut initdb = command("initdb");
        initdb.args(["--auth=trust", "--username=postgres", "--no-sync"]);
        initdb.args(["--encoding=UTF8", "--locale=C"]);
        if let Err(log) = Process::run("initdb", &mut initdb, "") {
            panic!("initdb failed: {log}");
        }
        let mut server = command("postgres");
        server.args(["-p", &port.address().port().to_string()]);
        server.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let postgres = Self {
            server: Process::spawn("PostgreSQL", &mut server),
            programs,
            port,
            _dir: dir,
        };
        wait_for("PostgreSQL to answer", PATIENCE, || {
            postgres.server.assert_running();
            postgres.try_sql("postgres", "SELECT 1")
        });
        postgres
    }

    /// The port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.address().port()
    }

    /// Runs statements in the database `db`, each in its own transaction. Returns a line for each row, with `|`
    /// between the columns and no line break after the last.
    #[track_caller]
    pub fn sql(&self, db: &str, text: &str) -> String {
        match self.try_sql(db, text) {
            Ok(rows) => rows,
            Err(log) => panic!("cannot run {text}: {log}"),
        }
    }

    /// Like [`sql`](Self::sql), for statements that may fail.
    #[track_caller]
    pub fn try_sql(&self, db: &str, text: &str) -> Result<String, String> {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"])
            .args(["--set=ON_ERROR_STOP=1", "--host=127.0.0.1"])
            .args(["--username=postgres", "--dbname", db])
            .arg(format!("--port={}", self.port()))
            .env("PGCLIENTENCODING", "UTF8");
        let rows = Process::run("psql", &mut psql, text)?;
        Ok(rows.trim_end_matches('\n').to_owned())
    }
}

impl Drop for Postgres {
    /// A server that is killed leaves a segment of shared memory behind.
    fn drop(&mut self) {
        self.server.signal(Signal::SIGQUIT);
        if !thread::panicking() {
            self.server.wait();
        }
    }
}

fn programs() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir(DEBIAN_VERSIONS)
        .into_iter()
        .flatten()
        .flatten();
    let is_complete = |dir: &Path| {
        ["initdb", "postgres", "psql"]
            .iter()
            .all(|program| dir.join(program).exists())
    };
    env::split_paths(&path)
        .chain(versions.map(|version| version.path().join("bin")))
        .find(|dir| is_complete(dir))
        .expect("PostgreSQL's programs are missing: install them, and put initdb on the PATH")
}
