//! Lists the host's Java source, so that the binary can carry it. No JDK is needed here.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, files)?;
        } else if path.extension().is_some_and(|end| end == "java") {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=java");
    let mut files = Vec::new();
    collect(Path::new("java"), &mut files)?;
    files.sort();
    let entries = files.iter().map(|path| {
        format!("({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),")
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(
        out.join("sources.rs"),
        format!("&[{}]", String::from_iter(entries)),
    )
}
