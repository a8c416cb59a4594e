//! What group offset sync leaves alone, and the way back.

use std::thread;
use std::time::Duration;

use klamm_testkit::{Api, Fault, source, target};

use super::command::{failover, outcomes, translated};
use super::{START, assert_read_once, fill, problems, synced, wait_for_commit};
use crate::checking::{assert_line, findings, report};
use crate::support::{Flow, stop};

/// Waits until the sync has looked at all that the source's groups have committed so far.
fn pass_rounds(flow: &Flow<'_>, next: &mut i64) {
    let witness = flow.expand("{topic}-witness");
    for _ in 0..2 {
        *next += 1;
        source().commit_offset(&witness, &flow.topic, 0, START + *next);
        wait_for_commit(target(), &witness, &flow.remote, &[*next]);
    }
}

#[test]
fn a_group_with_members_is_left_alone_and_one_that_is_ahead_is_never_rewound() {
    let flow = synced(Flow::new());
    fill(&flow, 100);
    let (klamm, mut witness) = (flow.start(), 0);
    flow.assert_mirrored();
    for protocol in ["classic", "consumer"] {
        let (group, settings) = (
            format!("{}-{protocol}", flow.topic),
            [("group.protocol", protocol)],
        );
        let mut member = source().member_with(&group, &flow.topic, &settings);
        member.read(10);
        member.commit_and_leave();
        wait_for_commit(target(), &group, &flow.remote, &[10]);

        let mut member = target().member_with(&group, &flow.remote, &settings);
        member.read(50);
        source().commit_offset(&group, &flow.topic, 0, START + 20);
        pass_rounds(&flow, &mut witness);
        assert_eq!(target().committed(&group, &flow.remote), [Some(10)]);

        member.commit_and_leave();
        source().commit_offset(&group, &flow.topic, 0, START + 30);
        pass_rounds(&flow, &mut witness);
        assert_eq!(target().committed(&group, &flow.remote), [Some(60)]);

        source().commit_offset(&group, &flow.topic, 0, START + 70);
        wait_for_commit(target(), &group, &flow.remote, &[70]);
    }
    stop(&klamm);
}

#[test]
fn a_look_up_that_fails_or_comes_late_leads_to_no_commit() {
    let proxy = target().proxy();
    let flow = synced(Flow::new().target_at(proxy.bootstrap())).with("admin.timeout.ms=120000");
    fill(&flow, 100);
    let (klamm, mut witness) = (flow.start(), 0);
    flow.assert_mirrored();
    pass_rounds(&flow, &mut witness);

    let group = flow.expand("{topic}-blind");
    target().commit_offset(&group, &flow.remote, 0, 80);
    let fault = proxy.inject(Fault::drop_request(Api::OFFSET_FETCH).containing(group.clone()));
    source().commit_offset(&group, &flow.topic, 0, START + 20);
    klamm.wait_for_status("the failure", |status| {
        problems(status).contains("cannot sync the offsets of") && problems(status).contains(&group)
    });
    drop(fault);
    pass_rounds(&flow, &mut witness);
    assert_eq!(target().committed(&group, &flow.remote), [Some(80)]);

    // The first look is the one in bulk. The second is the comparison before the commit.
    for spared in [0, 1] {
        let group = format!("{}-raced-{spared}", flow.topic);
        let hold = Fault::hold_reply(Api::OFFSET_FETCH).containing(group.clone());
        let fault = proxy.inject(hold.skip(spared).times(1));
        source().commit_offset(&group, &flow.topic, 0, START + 20);
        fault.wait_for_hits(1);
        target().consume(&group, &flow.remote, 80);
        // Past the time for which a comparison counts.
        thread::sleep(Duration::from_millis(1100));
        fault.release();
        pass_rounds(&flow, &mut witness);
        assert_eq!(target().committed(&group, &flow.remote), [Some(80)]);
    }
    stop(&klamm);
}

#[test]
fn in_active_active_a_group_goes_over_and_comes_back() {
    let flow = synced(Flow::new()).with("{B}->{A}.enabled=true");
    let (all, group) = (fill(&flow, 100), flow.expand("{topic}-group"));
    let klamm = flow.start();
    flow.assert_mirrored();

    let first = source().consume(&group, &flow.topic, 30);
    wait_for_commit(target(), &group, &flow.remote, &[30]);
    let second = target().consume(&group, &flow.remote, 45);
    wait_for_commit(source(), &group, &flow.topic, &[START + 75]);
    let third = source().consume(&group, &flow.topic, usize::MAX);
    assert_read_once(&all, &[first, second, third]);
    stop(&klamm);
}

#[test]
fn an_offset_that_only_the_sync_has_written_does_not_come_back() {
    let flow = synced(Flow::new()).with("{B}->{A}.enabled=true");
    fill(&flow, 100);
    let klamm = flow.start();
    flow.assert_mirrored();
    target().delete_records(&flow.remote, 0, 50);
    let [slow, witness] = ["{topic}-slow", "{topic}-witness"].map(|own| flow.expand(own));
    source().commit_offset(&slow, &flow.topic, 0, START + 10);
    wait_for_commit(target(), &slow, &flow.remote, &[50]);

    for offset in [60, 61, 62] {
        target().commit_offset(&witness, &flow.remote, 0, offset);
        wait_for_commit(source(), &witness, &flow.topic, &[START + offset]);
    }
    assert_eq!(source().committed(&slow, &flow.topic), [Some(START + 10)]);
    assert_eq!(
        translated(&flow, &slow, &["--to", &flow.source_alias]),
        [(START + 10, true)]
    );
    stop(&klamm);
}

#[test]
fn a_group_that_the_target_denies_is_named_and_holds_up_no_other() {
    let guarded = crate::worker::failed_writes::rig().kafka;
    let flow = synced(Flow::between(source(), guarded));
    fill(&flow, 100);
    let [denied, open] = ["{topic}-denied", "{topic}-open"].map(|own| flow.expand(own));
    guarded.add_acls(&[format!("ALLOW DESCRIBE User:* * LITERAL GROUP {denied}")]);
    for group in [&denied, &open] {
        source().commit_offset(group, &flow.topic, 0, START + 10);
    }
    let found = findings(&report(0, &flow.properties(), &[])["parts"][0]);
    assert_line(
        &found,
        &["warning", &denied, "lacks READ", "sync group offsets"],
    );
    assert!(!found.iter().any(|line| line.contains(&open)), "{found:?}");

    let klamm = flow.start();
    wait_for_commit(guarded, &open, &flow.remote, &[10]);
    klamm.wait_for_line(&[
        "cannot sync the offsets of",
        &denied,
        &format!("lacks READ on GROUP {denied}, which the setting sync.group.offsets.enabled"),
    ]);
    assert_eq!(outcomes(&failover(&flow, &[], 1)), ["failed", "moved"]);
    stop(&klamm);
}
