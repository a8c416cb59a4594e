//! What a foreign plugin says of its settings.

use crate::Definition;

/// A foreign plugin's definitions hold code, so it judges its settings itself.
#[derive(Debug, Clone, Default)]
pub struct Examined {
    pub definitions: Vec<Definition>,
    /// The keys among them that forms do not show.
    pub internal: Vec<String>,
    /// Empty unless there were settings to judge.
    pub findings: Vec<Judged>,
}

/// The judgement of one setting.
#[derive(Debug, Clone)]
pub struct Judged {
    pub name: String,
    pub value: Option<String>,
    pub recommended: Vec<String>,
    pub errors: Vec<String>,
    pub visible: bool,
}

/// Which plugin to examine.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    /// By Connect's name, such as `header_converter`.
    pub kind: &'static str,
    pub class: String,
    /// A version or a range of them.
    pub version: Option<String>,
}
