//! Reading, altering and resetting a source's offsets.

use serde_json::{Value, json};

use super::deliberate::{MALFORMED_BODY, REFUSED_OFFSETS};
use super::{Input, LINES, Pair, delete, get, patch, post, put};

const OFFSETS: &str = "/connectors/o/offsets";

pub fn reading_and_changing(pair: &Pair, input: &Input) {
    let alter = |partition: &Value, offset: Value| {
        patch(OFFSETS).json(&json!({"offsets": [{"partition": partition, "offset": offset}]}))
    };
    let file = json!({"filename": input.file});
    let at_the_end = |all: &Value| all["offsets"][0]["offset"]["position"] == LINES.len();

    pair.same(201, input.creation("o"));
    pair.same_once(OFFSETS, at_the_end);
    let unstopped = "Connectors must be in the STOPPED state before their offsets can be modified.";
    pair.alike(400, unstopped, alter(&file, json!({"position": 4})));
    pair.alike(400, unstopped, delete(OFFSETS));

    pair.same(204, put("/connectors/o/stop"));
    pair.same_status("o", "STOPPED", &[]);
    pair.same(200, alter(&file, json!({"position": 4})));
    pair.same(200, get(OFFSETS));
    pair.same(400, patch(OFFSETS).json(&json!({})));
    pair.same(400, patch(OFFSETS).json(&json!({"offsets": []})));
    pair.differs(MALFORMED_BODY, patch(OFFSETS).json(&json!({"offsets": 1})));
    pair.differs(MALFORMED_BODY, patch(OFFSETS));
    pair.differs(REFUSED_OFFSETS, alter(&file, json!({"position": -1})));
    pair.differs(REFUSED_OFFSETS, alter(&file, json!({"position": "x"})));
    pair.differs(REFUSED_OFFSETS, alter(&json!({}), json!({"position": 1})));
    pair.same(200, get(OFFSETS));

    pair.same(200, alter(&file, Value::Null));
    pair.same(200, get(OFFSETS));
    pair.same(200, alter(&file, json!({"position": 8})));
    pair.same(200, delete(OFFSETS));
    pair.same(200, get(OFFSETS));
    pair.same(200, delete(OFFSETS));

    // Offsets outlive their connector.
    pair.same(200, alter(&file, json!({"position": LINES.len()})));
    pair.same(204, delete("/connectors/o"));
    pair.same(201, input.creation("o"));
    pair.same(200, get(OFFSETS));
    pair.same(204, delete("/connectors/o"));
}

/// Needs the test plugins on Klamm's side.
pub fn without_the_connectors_word(pair: &Pair, input: &Input) {
    pair.each(|worker| {
        let class = if worker.is_java() {
            "UnvouchingSource"
        } else {
            "test.connector0"
        };
        let config = input.config_with(json!({"connector.class": class, "unvouching": ""}));
        let body = json!({"name": "o", "config": config, "initial_state": "STOPPED"});
        worker
            .send_settled(&post("/connectors").json(&body))
            .expect(201);
        worker.wait_for_states("o", "STOPPED", &[]);
    });
    let change = json!({"offsets": [{"partition": {"p": 0}, "offset": {"o": 1}}]});
    for request in [patch(OFFSETS).json(&change), delete(OFFSETS)] {
        let replies = pair.each(|worker| worker.send_settled(&request));
        assert!(
            replies[0].text.contains("framework-managed"),
            "{}",
            replies[0]
        );
        pair.compare(200, &request, replies);
        pair.same(200, get(OFFSETS));
    }
}
