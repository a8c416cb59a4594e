//! Headless Chromium, driven over WebDriver. `chromium` and `chromedriver` must be on the path.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{PATIENCE, Port, Process, Request, ScratchDir, wait_for};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
/// The key under which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// One tab of a browser with an empty profile. Elements are chosen by CSS selectors.
pub struct Browser {
    session: String,
    port: Port,
    _driver: Process,
    _profile: ScratchDir,
}

fn find_program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut places = env::split_paths(&path).map(|dir| dir.join(name));
    (places.find(|file| file.is_file())).unwrap_or_else(|| panic!("{name} is not on the path"))
}

impl Browser {
    /// Starts with a wide window, in the light scheme.
    #[track_caller]
    pub fn start() -> Self {
        let (port, profile) = (Port::claim(), ScratchDir::new("browser"));
        let mut command = Command::new(find_program("chromedriver"));
        command.arg(format!("--port={}", port.address().port()));
        let driver = Process::spawn("chromedriver", &mut command);
        wait_for("chromedriver", PATIENCE, || {
            driver.assert_running();
            Request::new("GET", "/status").try_send(port.address())
        });
        let mut flags = Vec::from_iter(FLAGS.split(' ').map(String::from));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        if fs::metadata(profile.path()).is_ok_and(|own| own.uid() == 0) {
            flags.push("--no-sandbox".into());
        }
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": find_program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }}});
        let reply = Request::new("POST", "/session")
            .json(&wanted)
            .send(port.address());
        let id = reply.expect(200).json()["value"]["sessionId"].take();
        let browser = Self {
            session: format!("/session/{}", id.as_str().expect("no session")),
            port,
            _driver: driver,
            _profile: profile,
        };
        browser.emulate(1280, 900, "light");
        browser
    }

    fn try_post(&self, route: &str, body: &Value) -> Result<Value, String> {
        let request = Request::new("POST", &format!("{}/{route}", self.session));
        match request.json(body).send(self.port.address()) {
            reply if reply.status == 200 => Ok(reply.json()["value"].take()),
            reply => Err(reply.json()["value"]["message"].to_string()),
        }
    }

    #[track_caller]
    fn post(&self, route: &str, body: &Value) -> Value {
        match self.try_post(route, body) {
            Ok(value) => value,
            Err(cause) => panic!("{route} {body}: {cause}"),
        }
    }

    #[track_caller]
    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post(
            "goog/cdp/execute",
            &json!({"cmd": command, "params": params}),
        )
    }

    /// Sets the window's size, and the scheme that it prefers: `light` or `dark`.
    #[track_caller]
    pub fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    /// Returns once the page has loaded.
    #[track_caller]
    pub fn open(&self, url: &str) {
        self.post("url", &json!({"url": url}));
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post(
            "execute/sync",
            &json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The text of all elements that match, as a reader sees it, with single blanks.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = self.eval(&format!("{all}.map(own => own.innerText).join(' ')"));
        Vec::from_iter(text.as_str().unwrap_or_default().split_whitespace()).join(" ")
    }

    /// Waits until that text has all of `parts`, and returns it.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, parts: &[&str]) -> String {
        wait_for(
            &format!("{parts:?} in {selector}"),
            PATIENCE,
            || match self.text(selector) {
                text if parts.iter().all(|part| text.contains(part)) => Ok(text),
                text => Err(format!(
                    "it has {text:?}, and the page {:?}",
                    self.text("body")
                )),
            },
        )
    }

    /// Waits for an element to take a command.
    #[track_caller]
    fn send(&self, selector: &str, command: &str, body: &Value) {
        wait_for(&format!("{selector} to take a {command}"), PATIENCE, || {
            let found = self.try_post(
                "element",
                &json!({"using": "css selector", "value": selector}),
            )?;
            let id = found[ELEMENT].as_str().unwrap_or_default();
            self.try_post(&format!("element/{id}/{command}"), body)
        });
    }

    /// Clicks the first element that matches, once there is one.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.send(selector, "click", &json!({}));
    }

    /// Focuses it, and presses keys. `\n` is Enter.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.send(
            selector,
            "value",
            &json!({"text": keys.replace('\n', "\u{e007}")}),
        );
    }

    /// The errors in the console since the last call, which include failed requests and breaches of a page's policy.
    #[track_caller]
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("se/log", &json!({"type": "browser"}));
        let entries = entries.as_array().into_iter().flatten();
        entries.map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves the window as `NAME.png`, if `KLAMM_SCREENSHOTS` names a directory.
    #[track_caller]
    pub fn screenshot(&self, name: &str) {
        if let Some(dir) = env::var_os("KLAMM_SCREENSHOTS") {
            let shot = self.devtools("Page.captureScreenshot", json!({}));
            let image = BASE64_STANDARD.decode(shot["data"].as_str().unwrap_or_default());
            let file = PathBuf::from(dir).join(format!("{name}.png"));
            fs::write(file, image.expect("not Base64")).expect("cannot save a screenshot");
        }
    }
}

impl Drop for Browser {
    /// Killing the driver alone would leave the browser running.
    fn drop(&mut self) {
        let _ = Request::new("DELETE", &self.session).try_send(self.port.address());
    }
}
