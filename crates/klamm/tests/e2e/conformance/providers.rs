//! The cases of config providers.

use klamm_api::conformance;
use klamm_plugins::{
    DirectoryConfigProvider, EnvVarConfigProvider, FileConfigProvider, SecretConfigProvider,
};
use klamm_testkit::ScratchDir;

use super::{settings, uncovered};

pub fn provider(class: &str) {
    let scratch = ScratchDir::new("conformance");
    let file = scratch.write("secrets", "user=ada");
    let (dir, file) = (scratch.path().to_str().unwrap(), file.to_str().unwrap());
    let keys = settings(&[
        ("allowed.paths", dir),
        ("allowlist.pattern", "PATH|conformance.*"),
        ("directory", dir),
        ("klamm.ttl.ms", "1000"),
    ]);
    let check = |build, path, key| conformance::provider(build, &keys, path, key);
    match class {
        FileConfigProvider::CLASS => {
            assert_eq!(
                check(|| Box::<FileConfigProvider>::default(), file, "user"),
                "ada"
            );
        }
        DirectoryConfigProvider::CLASS => {
            let value = check(|| Box::<DirectoryConfigProvider>::default(), dir, "secrets");
            assert_eq!(value, "user=ada");
        }
        EnvVarConfigProvider::CLASS => {
            let value = check(|| Box::<EnvVarConfigProvider>::default(), "", "PATH");
            assert_eq!(Ok(value), std::env::var("PATH"));
        }
        SecretConfigProvider::CLASS => {
            std::fs::create_dir(scratch.path().join("login")).unwrap();
            scratch.write("login/password", "a\"b\n");
            let value = check(
                || Box::<SecretConfigProvider>::default(),
                "login",
                "jaas/password",
            );
            assert_eq!(value, "a\\\"b");
        }
        _ => uncovered(class),
    }
}
