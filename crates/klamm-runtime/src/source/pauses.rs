//! Which routes' batches are out of date.
//!
//! A pause rewinds a route, but batches read before it may still be on their way. They would be read again, so
//! a route's batches are discarded until the task has confirmed every resume that it was sent.

use std::collections::HashMap;

use klamm_api::Route;

#[derive(Default)]
pub(super) struct Pauses(HashMap<usize, Pause>);

#[derive(Default)]
struct Pause {
    paused: bool,
    unconfirmed: usize,
}

impl Pauses {
    pub fn pause(&mut self, route: &Route) {
        self.0.entry(route.index()).or_default().paused = true;
    }

    pub fn resume(&mut self, route: &Route) {
        let pause = self.0.entry(route.index()).or_default();
        (pause.paused, pause.unconfirmed) = (false, pause.unconfirmed + 1);
    }

    pub fn confirm(&mut self, route: &Route) {
        self.0
            .entry(route.index())
            .and_modify(|pause| pause.unconfirmed -= 1);
    }

    pub fn admits(&self, route: &Route) -> bool {
        self.0
            .get(&route.index())
            .is_none_or(|pause| !pause.paused && pause.unconfirmed == 0)
    }
}
