//! Java's and Klamm's workers in one group.

use klamm_testkit::{Isolation, Request, Worker, wait_until};

use super::pipelines::{CONNECTORS, Pipelines};

/// Only the leader can tell that a connector does not exist, and any other worker refuses.
#[track_caller]
fn wait_for_leader(worker: &Worker) {
    wait_until(&format!("{} to lead", worker.id()), || {
        worker.call("DELETE", "/connectors/x?forward=false").status == 404
    });
}

/// Has the two share the work, and makes each forward requests and task configs to the other.
#[track_caller]
fn work_together(pipelines: &Pipelines, leader: &Worker, follower: &Worker) {
    wait_for_leader(leader);
    pipelines.wait_until_spread(&[leader, follower]);
    // Each has one connector instance, so one set of task configs travels to the leader.
    pipelines.reconfigure(follower);
    pipelines.wait_until_spread(&[follower, leader]);

    for worker in [leader, follower] {
        let post = |path: String| worker.send_settled(&Request::new("POST", &path));
        for (name, tasks) in CONNECTORS {
            post(format!("/connectors/{name}/restart")).expect(204);
            for task in 0..tasks {
                post(format!("/connectors/{name}/tasks/{task}/restart")).expect(204);
            }
        }
        post("/connectors/file/restart?onlyFailed=true".into()).expect(202);
        post("/connectors/x/restart".into()).expect(404);
    }
    pipelines.wait_until_spread(&[leader, follower]);
    wait_for_leader(leader);
}

#[test]
fn workers_are_replaced_one_at_a_time_under_either_leader() {
    let pipelines = Pipelines::new();
    let last = pipelines.under_traffic(|| {
        let mut java = pipelines.java().start();
        pipelines.create(&java);
        pipelines.wait_until_spread(&[&java]);

        let klamm = pipelines.klamm().start();
        work_together(&pipelines, &java, &klamm);
        java.stop();
        pipelines.wait_until_spread(&[&klamm]);

        java.start_again();
        work_together(&pipelines, &klamm, &java);
        klamm.stop();
        pipelines.wait_until_spread(&[&java]);
        java
    });
    pipelines.wait_until_complete();
    last.stop();
    pipelines.assert_exact();
}

/// While the group changes its protocol, a task may run twice for a moment and repeat records.
#[test]
fn an_eager_java_worker_follows_and_leads() {
    let pipelines = Pipelines::new();
    let _last = pipelines.under_traffic(|| {
        let mut klamm = pipelines.klamm().start();
        pipelines.create(&klamm);
        pipelines.wait_until_spread(&[&klamm]);

        let java = pipelines.java().with("connect.protocol=eager").start();
        work_together(&pipelines, &klamm, &java);
        klamm.stop();
        pipelines.wait_until_spread(&[&java]);

        klamm.start_again();
        work_together(&pipelines, &java, &klamm);
        java.stop();
        pipelines.wait_until_spread(&[&klamm]);
        klamm
    });
    pipelines.wait_until_complete();
}

/// Each new set of tasks has a follower ask the leader for a round of fencing.
#[test]
fn exactly_once_holds_while_either_kind_of_leader_is_killed() {
    let pipelines =
        Pipelines::new().with("exactly.once.source.support=enabled\nsession.timeout.ms=10000");
    let share = |leader: &Worker, follower: &Worker| {
        wait_for_leader(leader);
        pipelines.wait_until_spread(&[leader, follower]);
        pipelines.reconfigure(follower);
        pipelines.wait_until_spread(&[follower, leader]);
        leader.kill();
        pipelines.wait_until_spread(&[follower]);
    };
    let last = pipelines.under_traffic(|| {
        let mut java = pipelines.java().start();
        pipelines.create(&java);
        let klamm = pipelines.klamm().start();
        share(&java, &klamm);
        java.start_again();
        share(&klamm, &java);
        java
    });
    pipelines.wait_until_complete();
    last.stop();
    pipelines.assert_exact_for(Isolation::Committed);
}
