//! `klamm status`: asks one node about its whole cluster.

mod show;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use klamm_api::Settings;
use klamm_http::HttpClient;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::failure::Failure;
use crate::table::harmless;

const PASSWORD: &str = "KLAMM_PASSWORD";
const PATIENCE: Duration = Duration::from_secs(15);
const INTERVAL: Duration = Duration::from_secs(2);
/// Moves a terminal's cursor to the top, and clears the screen.
const CLEAR: &str = "\x1b[H\x1b[J";

#[derive(Args)]
pub struct StatusArgs {
    /// Any node of the mirror or Connect cluster
    #[arg(default_value = "http://127.0.0.1:8083")]
    url: String,
    /// Ask again every two seconds, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Print JSON in place of tables; with --watch, one line each time
    #[arg(long)]
    json: bool,
    /// The most rows of each list, the worst first [default: 20, or 1000 with --json]
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u16).range(0..=1000))]
    limit: Option<u16>,
    /// Log in as this user, with the password in the variable KLAMM_PASSWORD
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Trust the CAs in this PEM file [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Show the client certificate in this PEM file
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The PEM file with that certificate's key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

struct Node {
    client: HttpClient,
    /// The scheme, host and port.
    origin: String,
    /// What a proxy wants before each path.
    prefix: String,
}

pub async fn run(args: StatusArgs) -> Result<(), Failure> {
    let node = Node::new(&args).map_err(Failure::Refused)?;
    let limit = args.limit.unwrap_or(if args.json { 1000 } else { 20 });
    let redraws = args.watch && !args.json && io::stdout().is_terminal();
    loop {
        let text = match (node.report(limit).await, args.watch, args.json) {
            (Err(cause), false, _) => return Err(Failure::Run(harmless(&cause))),
            (Err(cause), true, true) => escaped(&json!({"error": cause}).to_string()),
            (Err(cause), true, false) => format!("{}; trying again", harmless(&cause)),
            (Ok(report), false, true) => escaped(&format!("{report:#}")),
            (Ok(report), true, true) => escaped(&report.to_string()),
            (Ok(report), _, false) => show::tables(&report),
        };
        let written = writeln!(io::stdout(), "{}{text}", if redraws { CLEAR } else { "" });
        // A reader such as `head` may have closed the pipe, which is no failure.
        if !args.watch || written.is_err() {
            return Ok(());
        }
        sleep(INTERVAL).await;
    }
}

/// JSON may hold some characters raw that a terminal would obey.
fn escaped(json: &str) -> String {
    let escape = |character: char| match character {
        '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.into(),
    };
    json.chars().map(escape).collect()
}

impl Node {
    fn new(args: &StatusArgs) -> Result<Self, String> {
        let (scheme, rest) = args.url.split_once("://").unwrap_or(("http", &args.url));
        if rest.contains('@') {
            return Err(format!(
                "the URL must not hold a login; use --user and {PASSWORD}"
            ));
        }
        let (address, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let read = |path: &Path| {
            let text = std::fs::read_to_string(path);
            text.map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        let mut settings = Settings::new();
        for (store, key, file) in [
            ("ssl.truststore", "certificates", &args.cacert),
            ("ssl.keystore", "certificate.chain", &args.cert),
            ("ssl.keystore", "key", &args.key),
        ] {
            if let Some(path) = file {
                settings.set(format!("{store}.type"), "PEM");
                settings.set(format!("{store}.{key}"), read(path)?);
            }
        }
        let mut client = HttpClient::parse(&settings).map_err(|error| {
            let is_ca = error.key().starts_with("ssl.truststore");
            format!(
                "{}: {}",
                if is_ca {
                    "--cacert"
                } else {
                    "--cert and --key"
                },
                error.cause()
            )
        })?;
        if let Some(user) = &args.user {
            let password = std::env::var(PASSWORD);
            let password =
                password.map_err(|_| format!("--user needs the password in {PASSWORD}"))?;
            client = client.with_login(user, &password);
        }
        Ok(Self {
            client,
            origin: format!("{scheme}://{address}"),
            prefix: prefix.trim_end_matches('/').into(),
        })
    }

    async fn report(&self, limit: u16) -> Result<Value, String> {
        let worst = format!("sort=-health&limit={limit}");
        Ok(json!({
            "cluster": self.get("cluster").await?,
            "connectors": self.get(&format!("connectors?{worst}")).await?,
            "tasks": self.get(&format!("tasks?{worst}")).await?,
            "troubled_partitions": self.get(&format!("partitions?troubled=true&{worst}")).await?,
        }))
    }

    async fn get(&self, route: &str) -> Result<Value, String> {
        let (origin, path) = (&self.origin, format!("{}/klamm/v1/{route}", self.prefix));
        let reply = timeout(PATIENCE, self.client.get(origin, &path)).await;
        let reply = reply
            .map_err(|_| format!("{origin} did not answer within {} s", PATIENCE.as_secs()))?
            .map_err(|error| error.to_string())?;
        let body = serde_json::from_slice::<Value>(reply.body()).unwrap_or_default();
        match reply.status().as_u16() {
            200 if body.is_object() => Ok(body),
            401 => Err(format!(
                "{origin} wants a valid login; use --user and {PASSWORD}"
            )),
            200 | 404 => Err(format!("{origin}{} is not a node of Klamm", self.prefix)),
            _ => Err(format!(
                "{origin} answered {}: {}",
                reply.status(),
                body["message"].as_str().unwrap_or("it gave no cause")
            )),
        }
    }
}
