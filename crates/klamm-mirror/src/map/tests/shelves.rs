//! A map that is mostly stubs answers as the whole one does.

use super::*;

/// What only this property can judge, since it needs no model of the right answer.
#[derive(Debug, Clone)]
enum Upset {
    Usual(Event),
    /// Ends a chunk of several segments.
    Seal(Vec<bool>),
    SourceCut(i64),
    TargetCut(usize),
    NewSource,
    NewTarget,
    Stray,
}

fn upset() -> impl Strategy<Value = Upset> {
    prop_oneof![
        20 => any_event().prop_map(Upset::Usual),
        40 => prop::collection::vec(any::<bool>(), 4..12).prop_map(Upset::Seal),
        3 => (1..40i64).prop_map(Upset::SourceCut),
        3 => (1..20usize).prop_map(Upset::TargetCut),
        1 => prop_oneof![Just(Upset::NewSource), Just(Upset::NewTarget), Just(Upset::Stray)],
    ]
}

fn suffer(world: &mut World, upset: Upset) {
    let fresh = identity(&world.log.len().to_string());
    match upset {
        Upset::Usual(event) => world.undergo(event),
        Upset::Seal(records) => {
            world.copy(records);
            world.journal.begin(Origin::Same, world.next);
        }
        Upset::SourceCut(by) => {
            let read = world.next;
            world.next = (read - by).max(0);
            world.journal.begin(Origin::Truncated(read), world.next);
        }
        Upset::TargetCut(by) => {
            world.target.truncate(world.target.len().saturating_sub(by));
            world.syncs.clear();
        }
        Upset::NewSource => {
            (world.next, world.ids.0) = (0, fresh);
            world.journal.begin(Origin::NewLog, 0);
            world.journal.identify_source(&world.ids.0);
        }
        Upset::NewTarget => {
            (world.ids.1, world.target, world.syncs) = (fresh, Vec::new(), Vec::new());
            world.journal.prune(&world.ids.1, 0);
        }
        Upset::Stray => world.journal.record(std::iter::empty(), world.next, true),
    }
}

fn place(offset: usize) -> LogPlace {
    LogPlace {
        partition: 0,
        offset: offset as i64,
    }
}

fn shelve(world: &World) -> Shelves {
    let mut shelves = Shelves::default();
    for (offset, record) in world.log.iter().enumerate() {
        shelves.apply(record.clone(), place(offset), None);
    }
    shelves
}

/// Also gives the number of records that were read again.
fn consult<T>(world: &World, shelves: &mut Shelves, ask: impl Fn(&View<'_>) -> T) -> (T, usize) {
    let mut reads = 0;
    loop {
        match shelves.consult(&stem(), (&world.ids.0, &world.ids.1), &world.syncs, &ask) {
            Ok(answer) => return (answer, reads),
            Err(places) => {
                for place in BTreeSet::from_iter(places) {
                    assert!(shelves.restore(world.log[place.offset as usize].clone(), place));
                    reads += 1;
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn stubs_change_no_answer(upsets in prop::collection::vec(upset(), 1..30)) {
        let mut world = World::new();
        upsets.into_iter().for_each(|own| suffer(&mut world, own));
        world.commit();
        let (whole, mut shelves) = (world.view(), shelve(&world));
        let questions: [fn(&View<'_>, i64) -> String; 4] = [
            |view, at| format!("{:?}", view.forward(at)),
            |view, at| format!("{:?}", view.backward(at, 0)),
            |view, at| format!("{:?}", view.has_record(at..at + 9, at / 3..at)),
            |view, _| format!("{:?}", (view.blank(), view.floor(), view.passed(), view.begins_sparse())),
        ];
        for at in 0..=world.source.len().max(world.target.len()) as i64 {
            for ask in questions {
                // The second call forgets what the last question used.
                (0..2).for_each(|_| shelves.tidy());
                prop_assert_eq!(consult(&world, &mut shelves, |view| ask(view, at)).0, ask(&whole, at), "at {}", at);
            }
        }
    }
}

/// Every other record is copied, into so many chunks.
fn sieved(chunks: usize) -> World {
    let mut world = World::new();
    world.copy((0..2 * chunks * CHUNK_SEGMENTS).map(|offset| offset % 2 == 0));
    world.commit();
    world
}

#[test]
fn only_the_newest_chunks_and_those_in_use_stay_whole() {
    let world = sieved(100);
    let mut shelves = shelve(&world);
    assert_eq!(shelves.whole_chunks(), 2);
    let mut round = |position: i64| {
        shelves.tidy();
        let (found, reads) = consult(&world, &mut shelves, |view| view.forward(position));
        let (offset, exact) = (position / 2, true);
        assert_eq!(found, Forward::At { offset, exact });
        (reads, shelves.whole_chunks())
    };
    let rounds = [102_000, 5_000, 5_002, 60_000, 60_000, 102_000, 102_000].map(&mut round);
    assert_eq!(
        rounds,
        [(0, 2), (1, 3), (0, 3), (1, 4), (0, 3), (0, 3), (0, 2)]
    );
}

#[test]
fn another_record_in_a_chunks_place_is_refused() {
    let world = sieved(5);
    let mut shelves = shelve(&world);
    let changed = LogRecord {
        value: world.log[1].value.clone(),
        ..world.log[0].clone()
    };
    assert!(!shelves.restore(changed, place(0)));
    assert!(!shelves.restore(world.log[1].clone(), place(0)));
    assert_eq!(shelves.whole_chunks(), 2);
}
