//! Basic authentication against a password file, and the users' roles.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::{SettingError, Settings};
use klamm_config::properties::{Encoding, Properties};
use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::{Role, extension};

pub const FILE: &str = "klamm.auth.password.file";
const ADMINS: &str = "klamm.auth.admins";
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

/// By the digest of `user:password`, so that the time of a look-up says nothing about either.
type Logins = HashMap<[u8; 32], Role>;

pub struct Users(Arc<Source>);

struct Source {
    path: PathBuf,
    /// `None` makes every user an admin, as in Java.
    admins: Option<Vec<String>>,
    logins: RwLock<Logins>,
}

impl Users {
    /// `None` if the settings ask for no passwords.
    pub fn load(settings: &Settings) -> Result<Option<Self>, SettingError> {
        // A mistyped key must not leave the API open, or make everyone an admin.
        let mut keys = settings.iter().map(|(key, _)| key);
        if let Some(key) =
            keys.find(|key| key.starts_with("klamm.auth") && ![FILE, ADMINS].contains(key))
        {
            return Err(SettingError::new(
                key,
                format!("expected {FILE} or {ADMINS}"),
            ));
        }
        let admins = settings.list(ADMINS);
        let (key, path) = match (extension::is_named(settings)?, settings.text(FILE)) {
            (_, Some(path)) => (FILE, path.into()),
            (true, None) => (extension::KEY, extension::password_file()?),
            (false, None) if admins.is_some() => {
                return Err(SettingError::new(ADMINS, format!("roles need {FILE}")));
            }
            (false, None) => return Ok(None),
        };
        let mut source = Source {
            path,
            admins: admins.map(|names| names.into_iter().map(Into::into).collect()),
            logins: RwLock::default(),
        };
        let logins = source
            .read()
            .map_err(|cause| SettingError::new(key, cause))?;
        source.logins = RwLock::new(logins);
        Ok(Some(Self(Arc::new(source))))
    }

    /// Takes up changes to the file, for as long as the runtime lives. A file that cannot be used changes nothing.
    pub fn follow_file(&self) {
        let source = self.0.clone();
        tokio::spawn(async move {
            let mut reported = None;
            loop {
                tokio::time::sleep(LOOK_INTERVAL).await;
                let own = source.clone();
                let Ok(outcome) = tokio::task::spawn_blocking(move || own.refresh()).await else {
                    return;
                };
                let trouble = outcome.err();
                if let Some(cause) = trouble.as_ref().filter(|_| trouble != reported) {
                    warn!("{cause}; the passwords that were read before stay in use");
                }
                reported = trouble;
            }
        });
    }

    pub fn role(&self, headers: &HeaderMap) -> Role {
        let logins = self.0.logins.read().unwrap_or_else(PoisonError::into_inner);
        let role = login(headers).and_then(|login| logins.get(&digest(&login)).copied());
        role.unwrap_or(Role::Stranger)
    }
}

impl Source {
    fn refresh(&self) -> Result<(), String> {
        let fresh = self.read()?;
        let mut logins = self.logins.write().unwrap_or_else(PoisonError::into_inner);
        if *logins != fresh {
            *logins = fresh;
            info!("the password file has changed, and is in use");
        }
        Ok(())
    }

    /// No error shows anything of the file's content.
    fn read(&self) -> Result<Logins, String> {
        let path = self.path.display();
        let file = Properties::read(&self.path, Encoding::Latin1);
        let file = file.map_err(|error| format!("{path}: {error}"))?;
        if let Some(entry) = file.entries.iter().find(|entry| entry.value.is_empty()) {
            return Err(format!("{path}: line {} has no password", entry.line));
        }
        if file.entries.is_empty() {
            return Err(format!(
                "{path} lists nobody; write a line USER=PASSWORD for each user"
            ));
        }
        let role = |user: &str| match &self.admins {
            Some(admins) if !admins.iter().any(|admin| admin == user) => Role::ReadOnly,
            _ => Role::Admin,
        };
        let login = |(user, password): (&str, &str)| {
            (digest(format!("{user}:{password}").as_bytes()), role(user))
        };
        Ok(file.settings().iter().map(login).collect())
    }
}

fn digest(login: &[u8]) -> [u8; 32] {
    Sha256::digest(login).into()
}

fn login(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, code) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let login = BASE64_STANDARD.decode(code.trim()).ok();
    login.filter(|_| scheme.eq_ignore_ascii_case("Basic"))
}
