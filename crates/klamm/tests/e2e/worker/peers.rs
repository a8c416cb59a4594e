//! Klamm before, after and beside Java's workers, while data flows.

mod mixed;
mod pipelines;
mod rotation;

use klamm_testkit::Worker;

use self::pipelines::Pipelines;
use crate::handover::{start_java, stop_java};
use crate::support::{Flow, stop};
use crate::traffic::{under_traffic, wait_for_progress};

#[test]
fn java_and_klamm_take_over_each_others_stopped_cluster() {
    let pipelines = Pipelines::new();
    let take_turn = |worker: &Worker| {
        pipelines.wait_until_spread(&[worker]);
        worker.stop();
    };
    pipelines.under_traffic(|| {
        let java = pipelines.java().start();
        pipelines.create(&java);
        take_turn(&java);

        // Java must then run the task configs that Klamm has written.
        let klamm = pipelines.klamm().start();
        pipelines.wait_until_spread(&[&klamm]);
        pipelines.reconfigure(&klamm);
        take_turn(&klamm);
        take_turn(&pipelines.java().start());
    });

    let klamm = pipelines.klamm().start();
    pipelines.wait_until_complete();
    klamm.stop();
    pipelines.assert_exact();
}

#[test]
fn a_mirror_stands_by_until_java_leaves_its_group() {
    let flow = Flow::new();
    flow.create_topic(2, &[]);
    let klamm = under_traffic(&flow, || {
        let java = start_java(&flow);
        wait_for_progress(&flow);
        let klamm = flow.start();
        klamm.wait_for_log("standing by");
        wait_for_progress(&flow);
        assert_eq!(klamm.metric("klamm_batch_bytes_total", &[]), 0.0);

        stop_java(&java);
        wait_for_progress(&flow);
        klamm
    });
    flow.assert_mirrored();
    stop(&klamm);
    flow.assert_mirrored();
}
