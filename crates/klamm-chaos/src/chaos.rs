//! A run under faults, and its report.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, ensure};
use klamm_testkit::now_ms;

use crate::audit::Verdict;
use crate::deck::{CARDS, DECK_SIZE, Deck, Kind};
use crate::faults::Strike;
use crate::flow::Mode;
use crate::judge::Defect;
use crate::rig::Rig;

const SIZE: usize = 3;
/// A goal of 500 faults then asks for 20 of each kind.
const FAULTS_FOR_ONE_OF_EACH: usize = 25;

#[derive(Debug, Clone, Copy)]
pub enum Until {
    Elapsed(Duration),
    /// Each flow has been hit so often, and by each kind a twenty-fifth of that.
    Hits(usize),
}

pub struct Chaos {
    /// Decides the faults, their victims and their lengths. What they meet depends on timing too.
    pub seed: u64,
    pub until: Until,
    pub binary: PathBuf,
    /// The file for the nodes' logs and the faults' times.
    pub log: PathBuf,
}

#[derive(Default)]
struct Hits(BTreeMap<(Mode, Kind), usize>);

impl Hits {
    fn of(&self, mode: Mode, kind: Kind) -> usize {
        self.0.get(&(mode, kind)).copied().unwrap_or(0)
    }

    fn total(&self, mode: Mode) -> usize {
        CARDS.iter().map(|(kind, _)| self.of(mode, *kind)).sum()
    }

    fn reach(&self, goal: usize) -> bool {
        let each = |mode| {
            CARDS
                .iter()
                .all(|own| self.of(mode, own.0) >= goal.div_ceil(FAULTS_FOR_ONE_OF_EACH))
        };
        (Mode::ALL.into_iter()).all(|mode| self.total(mode) >= goal && each(mode))
    }
}

/// Of a run that kept every promise. It displays as Markdown.
pub struct Outcome {
    hits: Hits,
    length: Duration,
    /// Sorted: from the repair of each round's faults until the checker read from every copy again.
    recoveries: Vec<Duration>,
    verdicts: [Verdict; 2],
}

impl Chaos {
    pub fn run(&self) -> Result<Outcome> {
        eprintln!("Starting two clusters of {SIZE} brokers, and {SIZE} nodes");
        let rig = Rig::start(SIZE, &self.binary, &self.log)?;
        rig.pulse.await_flow();
        let (mut deck, mut hits, mut recoveries) =
            (Deck::new(self.seed), Hits::default(), Vec::new());
        let start = Instant::now();
        loop {
            rig.nodes.assert_running();
            let copying = Vec::from_iter((0..SIZE).map(|node| rig.nodes.copying(node)));
            let hand = deck.deal();
            let names = Vec::from_iter(hand.iter().map(|own| (own.kind, own.side)));
            rig.nodes.note(&format!("At {} ms: {names:?}", now_ms()));
            thread::scope(|scope| {
                let strikes = hand.iter().map(|card| Strike::new(&rig, *card, &copying));
                let strikes = Vec::from_iter(strikes.map(|own| scope.spawn(|| own.run())));
                for (card, strike) in hand.iter().zip(strikes) {
                    for mode in strike.join().expect("a fault could not be made") {
                        *hits.0.entry((mode, card.kind)).or_default() += 1;
                    }
                }
            });
            let recovery = rig.pulse.await_flow();
            recoveries.push(recovery);
            let totals = Mode::ALL.map(|mode| hits.total(mode));
            let elapsed = start.elapsed();
            eprintln!("[{elapsed:.0?}] {totals:?} after {names:?}, flowing within {recovery:.1?}");
            match self.until {
                Until::Elapsed(limit) if elapsed >= limit => break,
                Until::Hits(goal) if hits.reach(goal) => break,
                Until::Hits(goal) => ensure!(
                    recoveries.len() < 4 * goal.max(DECK_SIZE),
                    "too many faults miss"
                ),
                Until::Elapsed(_) => {}
            }
        }
        recoveries.sort();
        eprintln!("Reading both clusters");
        Ok(Outcome {
            hits,
            length: start.elapsed(),
            recoveries,
            verdicts: rig.finish()?,
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = Mode::ALL;
        writeln!(f, "| | {first} | {second} |\n|---|---|---|")?;
        let mut row = |title: &str, [first, second]: [usize; 2]| {
            writeln!(f, "| {title} | {first} | {second} |")
        };
        for (kind, _) in CARDS {
            row(
                &format!("{kind:?}"),
                Mode::ALL.map(|mode| self.hits.of(mode, kind)),
            )?;
        }
        row("All faults", Mode::ALL.map(|mode| self.hits.total(mode)))?;
        let verdicts = self.verdicts.each_ref();
        row("Records", verdicts.map(|own| own.records))?;
        row(
            "Compacted before they were read",
            verdicts.map(|own| own.overtaken),
        )?;
        row(
            "Repeated",
            verdicts.map(|own| own.findings.count(Defect::Repeated) as usize),
        )?;
        row("Translated offsets", verdicts.map(|own| own.translations))?;
        let rounds = self.recoveries.len();
        write!(
            f,
            "\nNo record was lost, changed or reordered, and no offset skips one. The checker then found a planted \
             loss, duplicate and skip.\nIn {rounds} rounds over {:.0} minutes, the checker read from every copy again {:.1?} \
             after the repair at the median, and {:.1?} at worst.",
            self.length.as_secs_f64() / 60.0,
            self.recoveries[rounds / 2],
            self.recoveries[rounds - 1],
        )
    }
}
