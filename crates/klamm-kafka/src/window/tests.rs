use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::Code;

fn send(window: &mut Window<u32>, batch: u32, count: i32) -> Stamp {
    window.push(batch, count);
    window.resend().unwrap().1
}

fn unknown() -> Verdict {
    Verdict::Unknown("lost".into())
}

fn refused() -> Verdict {
    Verdict::Refused(Refusal {
        code: Code::InvalidRecord,
        cause: String::new(),
        blames_records: true,
        records: vec![],
    })
}

/// A window whose first batch, of one record, is stored at offset 0.
fn proven() -> Window<u32> {
    let mut window = Window::new(7);
    send(&mut window, 0, 1);
    assert_eq!(window.free_slots(5), 0);
    window.handle(Verdict::Stored(0));
    assert_eq!(window.free_slots(5), 5);
    window
}

#[test]
fn sequences_wrap_to_zero() {
    let mut window = proven();
    send(&mut window, 1, i32::MAX - 2);
    assert_eq!(send(&mut window, 2, 5).base_sequence, i32::MAX - 1);
    assert_eq!(send(&mut window, 3, 1).base_sequence, 3);
}

#[test]
fn after_an_unknown_outcome_the_same_batch_goes_again_alone() {
    let mut window = proven();
    let first = send(&mut window, 1, 3);
    send(&mut window, 2, 3);
    assert!(matches!(window.handle(unknown()), Step::Wait));
    assert!(matches!(window.handle(Verdict::Stored(4)), Step::Retry(_)));
    assert_eq!(window.resend(), Some((&1, first)));
    assert_eq!(window.free_slots(5), 0);
    assert!(matches!(
        window.handle(Verdict::Stored(1)),
        Step::Stored(1, 1, None)
    ));
    assert!(window.must_resend());
}

#[test]
fn a_clean_refusal_reuses_the_sequence_and_a_doubtful_one_takes_a_new_epoch() {
    let mut window = proven();
    let first = send(&mut window, 1, 3);
    assert!(matches!(window.handle(refused()), Step::Returned(batches, Some(_)) if batches == [1]));
    assert_eq!(send(&mut window, 1, 2), first);
    window.handle(unknown());
    window.resend();
    window.handle(refused());
    assert_eq!(
        send(&mut window, 1, 2),
        Stamp {
            epoch: 1,
            base_sequence: 0,
            ..first
        }
    );
}

#[test]
fn another_writer_is_no_surprise_but_a_truncation_is() {
    let mut window = proven();
    send(&mut window, 1, 1);
    assert!(matches!(
        window.handle(Verdict::Stored(10)),
        Step::Stored(_, _, None)
    ));
    send(&mut window, 2, 1);
    let Step::Stored(_, _, surprise) = window.handle(Verdict::Stored(4)) else {
        panic!("not stored")
    };
    assert_eq!(surprise, Some(Surprise::Truncated(4..11)));
}

/// The broker's rules for one producer, with batches of one record.
#[derive(Default)]
struct Log {
    records: Vec<u32>,
    remembered: VecDeque<(Stamp, i64)>,
}

impl Log {
    fn append(&mut self, batch: u32, stamp: Stamp) -> Verdict {
        if let Some((_, offset)) = self.remembered.iter().find(|(known, _)| *known == stamp) {
            return Verdict::Stored(*offset);
        }
        match self.remembered.back() {
            None => {}
            Some((last, _)) if stamp.epoch > last.epoch && stamp.base_sequence == 0 => {
                self.remembered.clear()
            }
            Some((last, _))
                if stamp.epoch == last.epoch && stamp.base_sequence == last.base_sequence + 1 => {}
            Some(_) => return Verdict::OutOfSequence,
        }
        if self.remembered.len() == MAX_IN_FLIGHT {
            self.remembered.pop_front();
        }
        self.remembered
            .push_back((stamp, self.records.len() as i64));
        self.records.push(batch);
        Verdict::Stored(self.records.len() as i64 - 1)
    }
}

/// Sends 40 batches through `faults`. Returns the log, each batch's acknowledged offset and the reported repeats.
fn run(faults: Vec<u8>, expiry: bool) -> (Vec<u32>, Vec<i64>, Vec<i64>) {
    let (mut window, mut log) = (Window::new(7), Log::default());
    window.expect(0);
    let mut unsent: VecDeque<u32> = (0..40).collect();
    let (mut faults, mut verdicts) = (faults.into_iter(), VecDeque::new());
    let (mut offsets, mut repeats) = (Vec::new(), Vec::new());
    while offsets.len() < 40 {
        while window.free_slots(5) > 0 && (window.must_resend() || !unsent.is_empty()) {
            if !window.must_resend() {
                window.push(unsent.pop_front().unwrap(), 1);
            }
            let (&batch, stamp) = window.resend().unwrap();
            verdicts.push_back(match faults.next() {
                Some(0) => unknown(),
                Some(1) => (log.append(batch, stamp), unknown()).1,
                Some(2) if expiry => (log.remembered.clear(), log.append(batch, stamp)).1,
                Some(3) if expiry => refused(),
                _ => log.append(batch, stamp),
            });
        }
        match window.handle(verdicts.pop_front().unwrap()) {
            Step::Stored(batch, offset, surprise) => {
                assert_eq!(batch as usize, offsets.len());
                offsets.push(offset);
                if let Some(Surprise::Repeated(range)) = surprise {
                    repeats.extend(range);
                }
            }
            Step::Returned(batches, _) => batches
                .into_iter()
                .rev()
                .for_each(|batch| unsent.push_front(batch)),
            Step::Wait | Step::Retry(_) => {}
        }
    }
    (log.records, offsets, repeats)
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn lost_requests_and_replies_leave_each_batch_once_and_in_order(faults in prop::collection::vec(0u8..6, 0..80)) {
        let (log, _, repeats) = run(faults, false);
        prop_assert_eq!(log, (0..40).collect::<Vec<_>>());
        prop_assert!(repeats.is_empty());
    }

    #[test]
    fn with_a_forgetful_broker_all_is_stored_in_order_and_every_repeat_is_reported(
        faults in prop::collection::vec(0u8..8, 0..80),
    ) {
        let (log, offsets, repeats) = run(faults, true);
        prop_assert!(offsets.is_sorted(), "{offsets:?}");
        for (offset, batch) in (0..).zip(log) {
            prop_assert!((offsets[batch as usize] == offset) != repeats.contains(&offset), "offset {offset}");
        }
    }
}

fn enlisted(epoch: i16) -> Incarnation {
    Incarnation {
        producer_id: 9,
        epoch,
    }
}

#[test]
fn sequences_go_on_across_transactions_until_the_epoch_changes() {
    let mut window = Window::new(7);
    let mut store = |epoch, offset| {
        window.enlist(enlisted(epoch));
        let stamp = send(&mut window, 0, 2);
        assert!(stamp.transactional && stamp.producer_id == 9);
        window.handle(unknown());
        window.resend();
        // The markers between transactions are no repeats.
        assert!(matches!(
            window.handle(Verdict::Stored(offset)),
            Step::Stored(_, _, None)
        ));
        (stamp.epoch, stamp.base_sequence)
    };
    assert_eq!(
        [store(4, 0), store(4, 3), store(5, 6)],
        [(4, 0), (4, 2), (5, 0)]
    );
}

#[test]
fn a_transaction_survives_a_refusal_only_if_no_attempt_is_in_doubt() {
    for (verdicts, is_lost) in [
        (vec![refused()], false),
        (vec![unknown(), refused()], true),
        (vec![Verdict::OutOfSequence], true),
    ] {
        let mut window = Window::new(7);
        window.enlist(enlisted(4));
        window.push(0, 1);
        for verdict in verdicts {
            window.resend();
            window.handle(verdict);
        }
        assert_eq!(
            (window.is_exhausted(), window.free_slots(5) == 0),
            (is_lost, is_lost)
        );
    }
}
