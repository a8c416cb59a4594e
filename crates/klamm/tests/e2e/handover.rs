//! Taking a flow over from Java's MirrorMaker 2, and handing it back.

use klamm_testkit::{Isolation, MirrorMaker, assert_copied, records, source, target};

use crate::support::{Flow, stop};
use crate::traffic::{under_traffic, wait_for_progress};
use crate::troubles::assert_no_incidents;

/// Runs Java on the flow's file. It writes no heartbeats, which other tests' flows would mirror,
/// and has time to stop cleanly on a busy machine.
pub fn start_java(flow: &Flow<'_>) -> MirrorMaker {
    let lines = "emit.heartbeats.enabled=false
heartbeats.replication.enabled=false
status.storage.partitions=1
task.shutdown.graceful.timeout.ms=60000
{B}.offset.flush.timeout.ms=60000
{B}.scheduled.rebalance.max.delay.ms=0
";
    MirrorMaker::start(&(flow.properties() + &flow.expand(lines)))
}

#[track_caller]
pub fn stop_java(java: &MirrorMaker) {
    assert_eq!(java.terminate().code(), Some(143));
}

#[test]
fn java_and_klamm_take_turns_without_a_gap_or_a_repeat() {
    let flow = Flow::new()
        .with("offset.storage.partitions=5")
        .with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(3, &[]);
    let (ledger, remote_ledger) = (
        flow.expand("{topic}-ledger"),
        flow.expand("{A}.{topic}-ledger"),
    );
    source().create_topic(&ledger, 2, &[]);
    let producer = source().producer().batch(7).transactional().open();
    let mut committed = Vec::new();

    // Each turn ends behind a commit marker, aborted records and an abort marker, and at an open
    // transaction that commits in the next turn.
    producer.begin();
    let mut take_turn = |turn: usize| {
        let ids = |from, to| records(turn * 100 + from..turn * 100 + to, 2);
        producer.send(&ledger, &ids(0, 30));
        producer.commit();
        committed.extend(ids(0, 30));
        producer.send_aborted(&ledger, &ids(30, 50));
        producer.begin();
        producer.send(&ledger, &ids(50, 70));
        assert_copied(
            &committed,
            &target().wait_for_records(&remote_ledger, committed.len()),
        );
        committed.extend(ids(50, 70));
        wait_for_progress(&flow);
    };

    under_traffic(&flow, || {
        let java = start_java(&flow);
        take_turn(0);
        stop_java(&java);

        let klamm = flow.start();
        take_turn(1);
        assert_no_incidents(&klamm);
        stop(&klamm);

        let java = start_java(&flow);
        take_turn(2);
        stop_java(&java);
    });

    // Klamm's own state is a turn old by now, and must yield to the positions.
    let klamm = flow.start();
    producer.commit();
    flow.assert_mirrored();
    target().wait_for_records(&remote_ledger, committed.len());
    assert_no_incidents(&klamm);
    stop(&klamm);
    flow.assert_mirrored();
    assert_copied(
        &committed,
        &target().read(&remote_ledger, Isolation::Uncommitted),
    );
}
