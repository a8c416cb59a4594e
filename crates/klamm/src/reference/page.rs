//! Writing tables of settings as Markdown, and noticing keys and notes that lack each other.

use std::collections::BTreeSet;

use klamm_api::Definition;

use super::notes::Note;

#[derive(Default)]
pub struct Page {
    pub text: String,
    pub problems: Vec<String>,
    /// The heading of each table so far, and its keys.
    tables: Vec<(String, Vec<String>)>,
    heading: String,
    /// The key and meaning of each note that is shown.
    used: BTreeSet<(&'static str, &'static str)>,
}

/// Whether `name`, which may end in `*`, stands for `key`.
fn covers(name: &str, key: &str) -> bool {
    name.strip_suffix('*')
        .map_or(name == key, |prefix| key.starts_with(prefix))
}

pub fn code_list<'a>(keys: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(keys.into_iter().map(|key| format!("`{key}`"))).join(", ")
}

impl Page {
    pub fn heading(&mut self, level: usize, title: &str) {
        self.heading = title.into();
        self.paragraph(&format!("{} {title}", "#".repeat(level)));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.text += &format!("{text}\n\n");
    }

    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: Vec<[String; N]>) {
        if rows.is_empty() {
            return;
        }
        self.text += &format!("| {} |\n{}|\n", head.join(" | "), "|---".repeat(N));
        for row in rows {
            let cells = row.map(|cell| cell.replace('|', "\\|").replace('\n', " "));
            self.text += &format!("| {} |\n", cells.join(" | "));
        }
        self.text.push('\n');
    }

    /// Takes each key with its type, default and meaning.
    fn settings(&mut self, rows: Vec<[String; 4]>) {
        let keys = Vec::from_iter(rows.iter().map(|[key, ..]| key.clone()));
        self.tables.push((self.heading.clone(), keys));
        let rows = rows.into_iter().map(|[key, kind, default, meaning]| {
            if meaning.is_empty() {
                self.problems.push(format!("{key} has no documentation"));
            }
            [format!("`{key}`"), kind.to_lowercase(), default, meaning]
        });
        let rows = rows.collect();
        self.table(["Key", "Type", "Default", "Meaning"], rows);
    }

    pub fn definitions<'a>(&mut self, definitions: impl IntoIterator<Item = &'a Definition>) {
        let row = |own: &Definition| {
            let default = match own.default_value() {
                _ if own.is_required() => "Required".into(),
                None | Some("") => String::new(),
                Some(value) => format!("`{value}`"),
            };
            [
                own.name().into(),
                format!("{:?}", own.kind()),
                default,
                own.documentation().into(),
            ]
        };
        self.settings(definitions.into_iter().map(row).collect());
    }

    /// Describes the keys that the product lists. Those without a note must be in a table under one of the headings
    /// `above`, to which the page then points.
    pub fn keys(&mut self, keys: &[&str], notes: &[Note], above: &[&str]) {
        let own = notes
            .iter()
            .filter(|(name, ..)| keys.iter().any(|key| covers(key, name)));
        let own = Vec::from_iter(own);
        self.used
            .extend(own.iter().map(|(name, _, _, meaning)| (*name, *meaning)));
        let mut rest = keys.to_vec();
        rest.retain(|key| !own.iter().any(|(name, ..)| covers(key, name)));
        let row = |(name, kind, default, meaning): &Note| {
            [
                (*name).into(),
                format!("{kind:?}"),
                (*default).into(),
                (*meaning).into(),
            ]
        };
        self.settings(own.into_iter().map(row).collect());
        for heading in above {
            let tables = self.tables.iter().filter(|(title, _)| title == heading);
            let names = Vec::from_iter(tables.flat_map(|(_, names)| names));
            let there = rest.extract_if(.., |key| names.iter().any(|name| covers(key, name)));
            let there = code_list(there);
            if !there.is_empty() {
                let anchor = heading.to_lowercase().replace(' ', "-");
                self.paragraph(&format!("As under [{heading}](#{anchor}): {there}."));
            }
        }
        let heading = &self.heading;
        self.problems.extend(
            rest.iter()
                .map(|key| format!("{key} under \"{heading}\" has no note")),
        );
    }

    /// Objects to the notes that no key has asked for.
    pub fn expect_used(&mut self, notes: &[Note]) {
        let unused = notes
            .iter()
            .filter(|(name, _, _, meaning)| !self.used.contains(&(*name, *meaning)));
        self.problems
            .extend(unused.map(|(name, ..)| format!("the note on {name} is for no key")));
    }
}
