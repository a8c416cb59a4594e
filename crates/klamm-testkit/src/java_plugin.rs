//! Java plugins for `plugin.path`, from source or from Maven.

use std::fs;
use std::path::{Path, PathBuf};

use crate::distribution::{cached, resolve};
use crate::java::jdk_tool;
use crate::{Process, ScratchDir, Version};

/// The folder of the current release's jars.
pub fn kafka_libs() -> PathBuf {
    let class_path = Version::CURRENT.class_path();
    class_path.trim_end_matches("/*").into()
}

/// A `plugin.path` entry with the one location `name`, which holds `name.jar`.
///
/// Each file is a path and its text. Those that end in `.java` are compiled against Kafka's jars,
/// with every warning an error. The others, such as service manifests, are packed as they are.
pub fn java_plugin(name: &str, files: &[(&str, &str)]) -> PathBuf {
    let kafka = Version::CURRENT.class_path();
    cached(&format!("plugin-{name}"), (files, &kafka), |into| {
        let scratch = ScratchDir::new("javac");
        let (sources, classes) = (scratch.path().join("src"), scratch.path().join("classes"));
        let (java, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|(path, _)| path.ends_with(".java"));
        for (path, text) in others {
            write(&classes.join(path), text);
        }
        if !java.is_empty() {
            let mut javac = jdk_tool("javac");
            javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "17", "-proc:none"]);
            javac.args(["-Xlint:all,-path", "-Werror", "-cp", &kafka, "-d"]);
            javac.arg(&classes);
            for (path, text) in java {
                write(&sources.join(path), text);
                javac.arg(sources.join(path));
            }
            let javac = Process::spawn("javac", &mut javac);
            assert!(javac.wait().success(), "{name}: {}", javac.log_tail());
        }

        let location = into.join(name);
        fs::create_dir(&location).expect("cannot create a plugin's folder");
        let mut jar = jdk_tool("jar");
        jar.args(["--create", "--file"]);
        jar.arg(location.join(format!("{name}.jar")));
        let jar = Process::spawn("jar", jar.arg("-C").arg(&classes).arg("."));
        assert!(jar.wait().success(), "{name}: {}", jar.log_tail());
    })
}

/// A `plugin.path` entry with the one location `name`, which holds what `pom` depends on, less the
/// jars whose names start with one of `without`.
pub fn maven_plugin(name: &str, pom: &str, without: &[&str]) -> PathBuf {
    cached(&format!("plugin-{name}"), (pom, without), |into| {
        eprintln!("Resolving {name} through Maven");
        let location = into.join(name);
        resolve(pom, &location);
        for jar in fs::read_dir(&location).expect("Maven resolved nothing") {
            let jar = jar.expect("cannot list a plugin's jars");
            let file = jar.file_name().to_string_lossy().into_owned();
            if without.iter().any(|prefix| file.starts_with(prefix)) {
                fs::remove_file(jar.path()).expect("cannot remove a jar");
            }
        }
    })
}

fn write(path: &Path, text: &str) {
    let folder = path.parent().expect("a file has a folder");
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(path, text))
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}
