//! Where the registry is, and the credentials for it. No error here shows a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_api::SettingError;
use percent_encoding::percent_decode_str;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use super::keys::Keys;
use crate::definitions::{BASIC_SOURCE, BEARER_SOURCE, TOKEN, URL, USER_INFO};

const HEADER_PREFIX: &str = "request.header.";

/// The keys that go with a bearer token, and their headers.
const WITH_TOKEN: [(&str, &str); 2] = [
    ("bearer.auth.logical.cluster", "target-sr-cluster"),
    ("bearer.auth.identity.pool.id", "confluent-identity-pool-id"),
];

pub struct Endpoint {
    /// Without credentials, and without a final slash.
    pub url: String,
    pub headers: HeaderMap,
}

pub fn endpoints(keys: Keys<'_>) -> Result<Vec<Endpoint>, SettingError> {
    keys.0.required(URL)?;
    let urls = keys.0.list(URL).unwrap_or_default();
    if urls.is_empty() {
        return Err(SettingError::new(URL, "this setting needs a URL"));
    }
    let headers = common_headers(keys)?;
    let endpoint = |(given, place): (&str, usize)| {
        let blame = |cause| SettingError::new(URL, format!("entry {place} {cause}"));
        let (url, user_info) = split(given).map_err(blame)?;
        let mut headers = headers.clone();
        if let Some(escaped) = user_info.filter(|_| !headers.contains_key(AUTHORIZATION)) {
            let user_info: Vec<u8> = percent_decode_str(escaped).collect();
            headers.insert(AUTHORIZATION, secret(keys, URL, &basic(&user_info))?);
        }
        Ok(Endpoint { url, headers })
    };
    urls.into_iter().zip(1..).map(endpoint).collect()
}

/// A URL without its credentials, and those.
fn split(url: &str) -> Result<(String, Option<&str>), &'static str> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err("must start with http:// or https://");
    }
    let (user_info, place) = match rest.rsplit_once('@') {
        Some((user_info, _)) if user_info.contains(['/', '?', '#']) => {
            return Err("has a /, ? or # before an @, which must be percent-encoded");
        }
        Some((user_info, place)) => (Some(user_info), place),
        None => (None, rest),
    };
    let url = format!("{scheme}://{}", place.trim_end_matches('/'));
    let sound = url.parse::<Uri>().is_ok_and(|uri| {
        uri.authority().is_some_and(|own| {
            !own.host().is_empty() && (own.port_u16().is_some() || own.as_str() == own.host())
        })
    });
    match sound && !place.contains(['?', '#']) {
        true => Ok((url, user_info)),
        false => Err("is not a host with an optional port and path"),
    }
}

fn common_headers(keys: Keys<'_>) -> Result<HeaderMap, SettingError> {
    let mut headers = HeaderMap::new();
    for (name, value) in keys.0.under(HEADER_PREFIX).iter() {
        let key = format!("{HEADER_PREFIX}{name}");
        let name = HeaderName::try_from(name)
            .map_err(|_| keys.blame(&key, "no header has such a name"))?;
        headers.insert(name, secret(keys, &key, value.trim())?);
    }
    let needed = |key, by| {
        let missing = || keys.blame(key, format!("this setting is required by {by}"));
        keys.text(key).ok_or_else(missing)
    };
    let source = |key| keys.text(key).map(str::to_ascii_uppercase);
    match (
        source(BASIC_SOURCE).as_deref(),
        source(BEARER_SOURCE).as_deref(),
    ) {
        (None | Some("URL"), None) => {}
        (Some("USER_INFO"), None) => {
            let value = basic(needed(USER_INFO, BASIC_SOURCE)?.as_bytes());
            headers.insert(AUTHORIZATION, secret(keys, USER_INFO, &value)?);
        }
        (None | Some("URL"), Some("STATIC_TOKEN")) => {
            let value = format!("Bearer {}", needed(TOKEN, BEARER_SOURCE)?);
            headers.insert(AUTHORIZATION, secret(keys, TOKEN, &value)?);
            for (key, name) in WITH_TOKEN {
                if let Some(value) = keys.text(key) {
                    headers.insert(name, secret(keys, key, value)?);
                }
            }
        }
        (Some("USER_INFO"), Some("STATIC_TOKEN")) => {
            return Err(keys.blame(BEARER_SOURCE, format!("{BASIC_SOURCE} is set too")));
        }
        (None | Some("URL" | "USER_INFO"), _) => {
            return Err(keys.blame(BEARER_SOURCE, "this version supports only STATIC_TOKEN"));
        }
        _ => return Err(keys.blame(BASIC_SOURCE, "this version supports only URL or USER_INFO")),
    }
    Ok(headers)
}

fn basic(user_info: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(user_info))
}

fn secret(keys: Keys<'_>, key: &str, text: &str) -> Result<HeaderValue, SettingError> {
    let unfit = |_| keys.blame(key, "the value has a character that no header may have");
    let mut value = HeaderValue::try_from(text).map_err(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}
