//! Requests as a browser sends them for the pages of this site and of others.

use klamm_testkit::Request;

use super::idle;
use crate::worker::rig::Rig;

#[test]
fn only_the_nodes_own_pages_and_other_clients_may_change_something() {
    let rig = Rig::new().with("klamm.http.hosts=ui.example:8000");
    let worker = rig.start();
    worker.create("c", &idle());
    let status = |method, path, headers: &str| {
        let headers = headers.replace("OWN", &worker.id());
        let headers = headers.split('|').filter_map(|line| line.split_once(": "));
        let request = Request::new(method, path);
        worker
            .send(&headers.fold(request, |request, (name, value)| {
                request.header(name, value)
            }))
            .status
    };

    // The headers, whether they may read, and whether they may change.
    for (headers, reads, changes) in [
        ("", true, true),
        ("Host: proxy.example|User-Agent: kafka-connect", true, true),
        ("Origin: http://OWN", true, true),
        ("Host: localhost:9|Origin: http://localhost:9", true, true),
        ("Host: [::1]:9|Origin: http://[::1]:9", true, true),
        ("Origin: http://other.example", true, false),
        ("Origin: http://127.0.0.1:1", true, false),
        ("Origin: null", true, false),
        ("Origin: http://OWN|Sec-Fetch-Site: cross-site", true, false),
        ("Sec-Fetch-Site: same-site", true, false),
        // Behind proxies.
        (
            "Host: proxy.example|Origin: https://proxy.example|Sec-Fetch-Site: same-origin",
            true,
            true,
        ),
        (
            "Origin: http://proxy.example|X-Forwarded-Host: proxy.example",
            true,
            true,
        ),
        ("Origin: http://ui.example:8000", true, true),
        (
            "Host: ui.example:8000|Origin: http://ui.example:8000",
            true,
            true,
        ),
        ("Origin: http://ui.example:8001", true, false),
        // A site that has pointed its name at loopback.
        (
            "Host: other.example|Origin: http://other.example",
            false,
            false,
        ),
        (
            "Host: other.example|User-Agent: Mozilla/5.0|X-Forwarded-Host: localhost",
            false,
            false,
        ),
        (
            "Host: localhost.other.example|User-Agent: curl|Accept-Language: en",
            false,
            false,
        ),
    ] {
        let expected = |is_allowed, success| if is_allowed { success } else { 403 };
        assert_eq!(
            status("GET", "/connectors/c/config", headers),
            expected(reads, 200),
            "{headers}"
        );
        assert_eq!(
            status("PUT", "/connectors/c/resume", headers),
            expected(changes, 202),
            "{headers}"
        );
    }
    for path in [
        "/connectors",
        "/connectors/c/restart",
        "/connectors/c/tasks",
        "/klamm/v1/any",
    ] {
        assert_eq!(status("POST", path, "Origin: http://other.example"), 403);
    }
}
