mod shelves;

use std::collections::{BTreeMap, BTreeSet};

use klamm_kafka::{LogPlace, LogRecord, TopicPartition};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::chunk::{Chunk, Sequence};
use super::part::Part;
use super::topic::{Chunks, Stem};
use super::*;
use crate::follower::Table;
use crate::identity::Identity;

fn identity(topic: &str) -> Identity {
    Identity {
        cluster: Some("c".into()),
        topic: Some(topic.into()),
    }
}

fn stem() -> Stem {
    let partition = TopicPartition {
        topic: "t".into(),
        partition: 0,
    };
    Stem::new(&partition, "A.t")
}

/// One partition, its mirror and its stored map.
struct World {
    journal: Journal,
    /// The map's topic, and what it adds up to.
    log: Vec<LogRecord>,
    stored: Chunks<Chunk>,
    ids: (Identity, Identity),
    /// The source offset of the record at each target offset. A marker has none.
    target: Vec<Option<i64>>,
    target_start: i64,
    next: i64,
    committed: i64,
    syncs: Vec<Pair>,
    /// Whether each source offset so far holds a record.
    source: Vec<bool>,
}

impl World {
    fn new() -> Self {
        let ids = (identity("source"), identity("target"));
        let mut journal = Journal::new(BTreeMap::new(), ids.1.clone());
        journal.begin(Origin::Same, 0);
        journal.identify_source(&ids.0);
        Self {
            journal,
            log: Vec::new(),
            stored: Chunks::default(),
            ids,
            target: Vec::new(),
            target_start: 0,
            next: 0,
            committed: 0,
            syncs: Vec::new(),
            source: Vec::new(),
        }
    }

    /// Moves one offset on. Where it is new, `is_record` says what it holds.
    fn step(&mut self, is_record: bool) -> Option<Pair> {
        if self.source.len() as i64 == self.next {
            self.source.push(is_record);
        }
        let (source, target) = (self.next, self.target.len() as i64);
        self.next += 1;
        self.source[source as usize].then(|| {
            self.target.push(Some(source));
            Pair { source, target }
        })
    }

    fn copy(&mut self, records: impl IntoIterator<Item = bool>) {
        let pairs = Vec::from_iter(
            records
                .into_iter()
                .filter_map(|is_record| self.step(is_record)),
        );
        self.journal
            .record(pairs.into_iter().map(Segment::from), self.next, false);
    }

    fn store_map(&mut self) {
        for write in self.journal.commit() {
            let record = stem().record(&"map".into(), write);
            let (key, value) = (record.key().clone().unwrap(), record.value().clone());
            let record = LogRecord { key, value };
            self.stored.apply(record.clone(), LogPlace::default(), None);
            self.log.push(record);
        }
    }

    fn commit(&mut self) {
        self.store_map();
        self.committed = self.next;
    }

    fn restart(&mut self) {
        let outlines = self
            .chunks()
            .iter()
            .map(|(sequence, chunk)| (*sequence, chunk.clone().into()));
        self.journal = Journal::new(outlines.collect(), self.ids.1.clone());
        self.next = self.committed;
        self.journal.resume(self.next);
        self.journal.identify_source(&self.ids.0);
    }

    /// Java takes over, syncs every third record, and hands back.
    fn java(&mut self, count: usize, stores_position: bool) {
        self.next = self.committed;
        let pairs = Vec::from_iter((0..count).filter_map(|_| self.step(true)));
        for pair in pairs.into_iter().step_by(3) {
            self.syncs.retain(|old| old.source < pair.source);
            self.syncs.push(pair);
        }
        if stores_position {
            self.committed = self.next;
        }
        self.restart();
    }

    fn chunks(&self) -> &BTreeMap<Sequence, Chunk> {
        static NONE: BTreeMap<Sequence, Chunk> = BTreeMap::new();
        self.stored.by_partition.get(&stem()).unwrap_or(&NONE)
    }

    fn view(&self) -> View<'_> {
        let parts = (self.chunks().iter()).map(|(sequence, chunk)| Part::whole(*sequence, chunk));
        View::new(parts, (&self.ids.0, &self.ids.1), &self.syncs)
    }

    fn at(&self, position: i64) -> (i64, bool) {
        match self.view().forward(position) {
            Forward::At { offset, exact } => (offset, exact),
            Forward::Before { .. } => (self.view().floor(), false),
        }
    }

    /// The source offsets of the records from a target offset on.
    fn read_from(&self, offset: i64) -> impl Iterator<Item = i64> {
        let from = offset.max(self.target_start) as usize;
        self.target[from..].iter().flatten().copied()
    }
}

#[derive(Debug, Clone)]
enum Event {
    Copy(Vec<bool>),
    Marker,
    Commit,
    Stop,
    /// With or without the map of a commit whose positions were not stored.
    Crash(bool),
    Java(usize, bool),
    Import,
    Rewind(i64),
    Expire(i64),
}

fn clean_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => prop::collection::vec(prop::bool::weighted(0.7), 0..12).prop_map(Event::Copy),
        1 => Just(Event::Marker),
        1 => Just(Event::Commit),
        1 => Just(Event::Stop),
    ]
}

fn any_event() -> impl Strategy<Value = Event> {
    prop_oneof![
        10 => clean_event(),
        2 => any::<bool>().prop_map(Event::Crash),
        2 => (0..12usize, any::<bool>()).prop_map(|(count, stores)| Event::Java(count, stores)),
        2 => Just(Event::Import),
        1 => (0..20i64).prop_map(Event::Rewind),
        1 => (0..20i64).prop_map(Event::Expire),
    ]
}

impl World {
    fn undergo(&mut self, event: Event) {
        match event {
            Event::Copy(records) => self.copy(records),
            Event::Marker => self.target.push(None),
            Event::Commit => self.commit(),
            Event::Stop => {
                self.commit();
                self.restart();
            }
            Event::Crash(stores_map) => {
                stores_map.then(|| self.store_map());
                self.restart();
            }
            Event::Java(count, stores_position) => self.java(count, stores_position),
            Event::Import => self.journal.import(&self.syncs),
            Event::Rewind(by) => {
                self.committed = (self.committed - by).max(0);
                self.restart();
            }
            Event::Expire(count) => {
                self.target_start = (self.target_start + count).min(self.target.len() as i64);
                self.journal.prune(&self.ids.1, self.target_start);
            }
        }
    }
}

fn play(events: Vec<Event>) -> World {
    let mut world = World::new();
    events.into_iter().for_each(|event| world.undergo(event));
    world.commit();
    world
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn without_a_crash_every_position_is_exact_both_ways(events in prop::collection::vec(clean_event(), 1..20)) {
        let world = play(events);
        prop_assume!(world.read_from(0).next().is_some());
        for position in 0..=world.next {
            let (offset, exact) = world.at(position);
            let unread = (position..world.next).filter(|offset| world.source[*offset as usize]);
            prop_assert!(exact && world.read_from(offset).eq(unread), "{position} -> {offset}");
        }
        for position in 0..=world.target.len() as i64 {
            let back = world.view().backward(position, 0).unwrap();
            let unread = (back.offset..world.next).filter(|offset| world.source[*offset as usize]);
            prop_assert!(world.read_from(position).eq(unread) && (back.exact || back.beyond > 0));
        }
    }

    #[test]
    fn no_history_makes_a_group_skip(events in prop::collection::vec(any_event(), 1..30)) {
        let mut world = play(events);
        let end = world.source.len() as i64;
        let answers = Vec::from_iter((0..=end).map(|position| world.at(position)));
        for (position, (offset, _)) in (0..).zip(&answers) {
            // A group that is moved and reads nothing comes back to where it was, or before it.
            let back = world.view().backward(*offset, 0).map_or(0, |back| back.offset);
            prop_assert!(!(position..back).any(|offset| world.source[offset as usize]), "{position} came back as {back}");
        }
        world.copy((world.next..end).map(|_| true));
        let kept = BTreeSet::from_iter(world.read_from(0));
        for (position, (offset, exact)) in (0..).zip(answers) {
            let read = BTreeSet::from_iter(world.read_from(offset));
            prop_assert!(kept.range(position..).all(|record| read.contains(record)), "{position} -> {offset} skips");
            let is_original = |record: &i64| world.target.iter().flatten().filter(|own| *own == record).count() == 1;
            prop_assert!(!exact || !read.range(..position).any(is_original), "{position} -> {offset} repeats");
        }
    }
}

#[test]
fn a_repeat_is_used_only_once_it_has_passed_the_earlier_copy() {
    let mut world = World::new();
    world.copy([true; 10]);
    world.commit();
    world.copy([true; 10]);
    world.store_map();
    world.restart();
    world.copy([true; 5]);
    world.commit();
    assert_eq!(world.at(12), (12, true));
    world.copy([true; 5]);
    world.commit();
    assert_eq!(
        [world.at(9), world.at(12), world.at(20)],
        [(9, true), (22, true), (30, true)]
    );
}

#[test]
fn a_range_that_java_copied_is_no_gap_and_outlives_its_syncs() {
    let mut world = World::new();
    world.copy([true; 10]);
    world.commit();
    world.java(10, true);
    world.copy([true; 10]);
    world.commit();
    let expected = [(10, true), (14, true), (14, false), (25, true)];
    let found = |world: &World| [10, 14, 15, 25].map(|position| world.at(position));
    assert_eq!(found(&world), expected);

    world.restart();
    assert!(world.journal.wants_syncs());
    world.journal.import(&std::mem::take(&mut world.syncs));
    assert_eq!(world.at(15), (10, false));
    world.commit();
    assert_eq!(found(&world), expected);
    world.restart();
    assert!(!world.journal.wants_syncs());
}

#[test]
fn a_replaced_source_drops_the_old_translations() {
    let mut world = World::new();
    world.copy([true; 100]);
    world.commit();
    world.ids.0 = identity("new");
    assert_eq!(world.view().blank(), Some(Blank::OtherSource));
    // Also on a broker that has no topic ids.
    for ids in [world.ids.0.clone(), Identity::default()] {
        let floor = world.target.len() as i64;
        (world.next, world.ids.0) = (0, ids);
        world.journal.begin(Origin::NewLog, 0);
        world.commit();
        assert_eq!(world.at(0).0, floor);
        world.copy([true; 10]);
        world.commit();
        assert_eq!(
            [world.at(5), world.at(50)],
            [(floor + 5, true), (floor + 10, false)]
        );
    }
}

#[test]
fn a_position_in_a_truncated_range_goes_to_the_fork() {
    let mut world = World::new();
    world.copy([true; 100]);
    world.next = 80;
    world.journal.begin(Origin::Truncated(100), 80);
    world.copy([true; 30]);
    world.commit();
    let found = [79, 80, 90, 100, 101].map(|position| world.at(position));
    assert_eq!(
        found,
        [
            (79, true),
            (100, true),
            (100, false),
            (100, false),
            (121, true)
        ]
    );
    assert_eq!(world.view().backward(90, 0).unwrap().offset, 80);
}

#[test]
fn a_truncated_or_replaced_target_cuts_the_map_back() {
    let mut world = World::new();
    world.copy([true; 100]);
    world.commit();
    world.restart();
    world.target.truncate(60);
    world.copy([true; 50]);
    world.commit();
    let found = [50, 70, 100, 110].map(|position| world.at(position));
    assert_eq!(found, [(50, true), (60, false), (60, true), (70, true)]);

    world.journal.prune(&world.ids.1.clone(), 0);
    world.journal.begin(Origin::Same, world.next);
    world.commit();
    (world.ids.1, world.target) = (identity("new"), Vec::new());
    assert_eq!(world.view().blank(), Some(Blank::OtherTarget));
    world.restart();
    world.journal.prune(&world.ids.1.clone(), 0);
    world.copy([true; 200]);
    world.commit();
    assert_eq!([world.at(50), world.at(160)], [(0, false), (10, true)]);
    assert_eq!(world.chunks().len(), 1);
}

#[test]
fn chunks_are_deleted_once_the_target_has_none_of_their_records() {
    let mut world = World::new();
    world.copy((0..8 * CHUNK_SEGMENTS).map(|offset| offset % 2 == 0));
    world.commit();
    assert_eq!(world.chunks().len(), 4);
    let size = CHUNK_SEGMENTS as i64;
    for (start, left) in [(size - 1, 4), (2 * size, 2), (4 * size, 1)] {
        world.journal.prune(&world.ids.1.clone(), start);
        world.commit();
        assert_eq!(world.chunks().len(), left);
    }
    assert_eq!(world.at(7 * size), (7 * size / 2, true));
}

#[test]
fn an_idle_partition_keeps_its_place_when_all_its_records_have_expired() {
    let mut world = World::new();
    world.copy([true, true, true, false]);
    world.commit();
    world.restart();
    world.journal.prune(&world.ids.1.clone(), 3);
    world.commit();
    assert_eq!((world.view().passed(), world.at(4)), (4, (3, true)));
    assert_eq!(world.view().backward(3, 0).unwrap().offset, 3);
}

/// The key and the value.
fn format_1() -> [Vec<u8>; 2] {
    let mut lines = include_str!("../../../../fixtures/offset-map-1.hex").lines();
    [(); 2].map(|()| klamm_fuzz::unhex(lines.next().unwrap()))
}

/// Whatever passes for a chunk must also give translations, beside any other.
#[test]
fn fuzz_the_offset_map() {
    let [_, sample] = format_1();
    let sound = Chunk::decode(&sample).unwrap();
    klamm_fuzz::fuzz(&[sample], |input| {
        let chunk = Chunk::decode(input)?;
        for pair in [[&sound, &chunk], [&chunk, &sound], [&chunk, &chunk]] {
            let parts = (0..)
                .zip(pair)
                .map(|(sequence, own)| Part::whole(sequence, own));
            let view = View::new(parts, (&chunk.source, &chunk.target), &[]);
            for position in [0, 7, 11, 300, i64::MAX - 1] {
                let _ = (view.forward(position), view.backward(position, 0));
            }
        }
        Some(())
    });
}

/// What users have stored must open in every later release.
#[test]
fn format_1_is_read_and_anything_else_says_nothing() {
    let [key, value] = format_1();
    let read = |value: &[u8]| {
        let mut chunks = Chunks::<Chunk>::default();
        chunks.apply(
            LogRecord {
                key: key.clone().into(),
                value: Some(value.to_vec().into()),
            },
            LogPlace::default(),
            None,
        );
        chunks.by_partition[&stem()][&7].clone()
    };
    let chunk = read(&value);
    assert_eq!((chunk.origin, chunk.strayed), (Origin::Truncated(9), true));
    assert_eq!(
        (&chunk.source, &chunk.target.topic),
        (&identity("s"), &None)
    );
    let segments = chunk
        .segments
        .iter()
        .map(|own| (own.source, own.target, own.count));
    assert_eq!(Vec::from_iter(segments), [(5, 10, 2), (8, 12, 128)]);
    assert_eq!((chunk.encode(), chunk.scanned), (value.clone(), 5..256));

    let later = [&[0, 2], &value[2..]].concat();
    let endless = [&value[..], &[0xff; 12]].concat();
    for damaged in [&later, &endless, &value[..value.len() - 1], &value[..20]] {
        assert_eq!(read(damaged).targets(), None);
    }
}
