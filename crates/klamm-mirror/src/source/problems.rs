//! The connector's one list of problems, which several jobs write.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use klamm_api::ConnectorContext;

/// Each job replaces only its own part of the list.
#[derive(Clone)]
pub(super) struct Problems {
    pub context: ConnectorContext,
    by_job: Rc<RefCell<BTreeMap<&'static str, Vec<String>>>>,
}

impl Problems {
    pub fn new(context: ConnectorContext) -> Self {
        Self {
            context,
            by_job: Rc::default(),
        }
    }

    pub fn set(&self, job: &'static str, problems: Vec<String>) {
        let mut by_job = self.by_job.borrow_mut();
        by_job.insert(job, problems);
        self.context
            .set_problems(by_job.values().flatten().cloned().collect());
    }
}
