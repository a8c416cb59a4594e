//! Which faults come when. No I/O.

use fastrand::Rng;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    NodeKill,
    NodePause,
    NodeRestart,
    BrokerKill,
    BrokerPause,
    BrokerRestart,
    LeaderMove,
    CoordinatorMove,
    Partition,
    Delay,
    LostReply,
    LostRequest,
    ConfigChange,
    Scaling,
    NewPartition,
}

/// How many cards of each kind a deck has. Those that take long are fewer.
pub const CARDS: [(Kind, usize); 15] = [
    (Kind::NodeKill, 2),
    (Kind::NodePause, 2),
    (Kind::NodeRestart, 2),
    (Kind::BrokerKill, 1),
    (Kind::BrokerPause, 1),
    (Kind::BrokerRestart, 1),
    (Kind::LeaderMove, 2),
    (Kind::CoordinatorMove, 2),
    (Kind::Partition, 2),
    (Kind::Delay, 2),
    (Kind::LostReply, 3),
    (Kind::LostRequest, 2),
    (Kind::ConfigChange, 1),
    (Kind::Scaling, 1),
    (Kind::NewPartition, 1),
];
pub const DECK_SIZE: usize = 25;
const MOST_AT_ONCE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    Target,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Card {
    pub kind: Kind,
    pub side: Side,
    /// Decides the rest: the victim, the start and the length.
    pub seed: u64,
}

/// Two faults at once never act on the same of these. So a cluster lacks at most one broker.
#[derive(PartialEq)]
enum Subject {
    Nodes,
    Brokers(Side),
    Links(Side),
}

impl Card {
    fn subject(self) -> Subject {
        use Kind::*;
        match self.kind {
            NodeKill | NodePause | NodeRestart | ConfigChange | Scaling => Subject::Nodes,
            BrokerKill | BrokerPause | BrokerRestart | LeaderMove | CoordinatorMove => {
                Subject::Brokers(self.side)
            }
            NewPartition => Subject::Brokers(Side::Source),
            Partition | Delay | LostReply | LostRequest => Subject::Links(self.side),
        }
    }
}

pub struct Deck {
    rng: Rng,
    cards: Vec<Card>,
}

impl Deck {
    pub fn new(seed: u64) -> Self {
        let (rng, cards) = (Rng::with_seed(seed), Vec::new());
        Self { rng, cards }
    }

    /// The faults that strike together next.
    pub fn deal(&mut self) -> Vec<Card> {
        if self.cards.len() < MOST_AT_ONCE {
            self.add_deck();
        }
        let (most, mut hand) = (self.rng.usize(1..=MOST_AT_ONCE + 1), Vec::<Card>::new());
        self.cards.retain(|card| {
            let fits = hand.len() < most.min(MOST_AT_ONCE)
                && hand.iter().all(|own| own.subject() != card.subject());
            hand.extend(fits.then_some(*card));
            !fits
        });
        hand
    }

    /// The target gets more, since all state is there.
    fn add_deck(&mut self) {
        let start = self.cards.len();
        for (kind, count) in CARDS {
            for _ in 0..count {
                let side = [Side::Source, Side::Target, Side::Target][self.rng.usize(..3)];
                let seed = self.rng.u64(..);
                self.cards.push(Card { kind, side, seed });
            }
        }
        self.rng.shuffle(&mut self.cards[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_decides_the_faults_and_no_kind_falls_behind() {
        let dealt = |seed| {
            let mut deck = Deck::new(seed);
            Vec::from_iter(
                std::iter::repeat_with(|| deck.deal())
                    .flatten()
                    .take(21 * DECK_SIZE),
            )
        };
        assert_eq!(CARDS.iter().map(|own| own.1).sum::<usize>(), DECK_SIZE);
        assert!(dealt(1) == dealt(1) && dealt(1) != dealt(2));
        for (kind, _) in CARDS {
            assert!(dealt(1).iter().filter(|own| own.kind == kind).count() >= 20);
        }
    }
}
