//! A flow's own Java classes: its replication policy, and its filters of topics, groups and topic configs.
//!
//! Whatever depends on them is a plain function that reads their cached answers, and fails with the first question
//! that has none. [`Classes::each`] runs such a function over many names, and asks all that is open in one go. So
//! Java is asked only what the decision needs, and no answer is ever assumed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use klamm_api::host::{Foreign, MirrorClasses, Question};
use klamm_api::{SettingError, Settings};
use klamm_kafka::Error;

use crate::config::MIRROR_PACKAGE;

pub(crate) const POLICY: &str = "replication.policy.class";
pub(crate) const TOPIC_FILTER: &str = "topic.filter.class";
pub(crate) const GROUP_FILTER: &str = "group.filter.class";
pub(crate) const CONFIG_FILTER: &str = "config.property.filter.class";

const BUILT_IN: [(&str, &str); 5] = [
    (POLICY, "DefaultReplicationPolicy"),
    (POLICY, "IdentityReplicationPolicy"),
    (TOPIC_FILTER, "DefaultTopicFilter"),
    (GROUP_FILTER, "DefaultGroupFilter"),
    (CONFIG_FILTER, "DefaultConfigPropertyFilter"),
];

/// Topics come and go, so the cache starts anew when it has this many answers.
const MOST_ANSWERS: usize = 1 << 20;
/// Enough to follow the longest name back, one character at a time.
const MOST_ROUNDS: usize = 1000;

/// The way to Java, if the worker has one.
pub type Java = Option<Arc<dyn Foreign>>;

/// A result, or the question that a Java class has yet to answer for it.
pub type Known<T> = Result<T, Question>;

/// Whether a mirror's file names a policy or a filter that only Java has, for any of its flows.
pub fn names_java_class(file: &Settings) -> bool {
    file.iter().any(|(key, class)| {
        let mut own = BUILT_IN.iter().filter(|(own, _)| key.ends_with(own));
        own.any(|(own, _)| is_custom(&Settings::from_iter([(*own, class)]), own))
    })
}

/// Whether `key` names a class that only Java has.
pub(crate) fn is_custom(settings: &Settings, key: &str) -> bool {
    let class = settings.text(key);
    class.is_some_and(|class| !BUILT_IN.contains(&(key, class.trim_start_matches(MIRROR_PACKAGE))))
}

/// The default knows no answer and can get none, which will do for checking settings.
#[derive(Clone, Default)]
pub(crate) struct Classes(Option<Arc<Loaded>>);

struct Loaded {
    java: Box<dyn MirrorClasses>,
    /// What the policy calls the flow's own topics, by the method and the alias.
    names: BTreeMap<(&'static str, String), String>,
    answers: Mutex<HashMap<Question, Option<String>>>,
}

impl Classes {
    /// Builds the custom classes among `keys`. Without any, no JVM starts.
    pub async fn load(
        settings: &Settings,
        keys: &[&'static str],
        java: &Java,
    ) -> Result<Self, SettingError> {
        let custom = Vec::from_iter(keys.iter().filter(|key| is_custom(settings, key)));
        let Some(first) = custom.first() else {
            return Ok(Self::default());
        };
        let cause = "this class needs Java: set plugin.path or klamm.java.kafka.libs";
        let java = java.as_ref().ok_or(SettingError::new(**first, cause))?;
        let java = java.mirror_classes(settings);
        let mut names = BTreeMap::new();
        for key in custom {
            let blame = |error: klamm_api::Error| SettingError::new(*key, error.to_string());
            java.load(key).await.map_err(blame)?;
            if *key == POLICY {
                let questions = of_own_topics(settings)?;
                let answers = java.ask(&questions).await.map_err(blame)?;
                names.extend(
                    questions
                        .into_iter()
                        .zip(answers)
                        .filter_map(|(own, name)| {
                            Some(((own.method, own.arguments.concat()), name?))
                        }),
                );
            }
        }
        Ok(Self(Some(Arc::new(Loaded {
            java,
            names,
            answers: Mutex::default(),
        }))))
    }

    /// What a loaded policy calls one of the flow's own topics.
    pub fn own_topic(&self, method: &'static str, alias: &str) -> Option<String> {
        self.0.as_ref()?.names.get(&(method, alias.into())).cloned()
    }

    /// What `method` of the class under `setting` has returned.
    pub fn text(
        &self,
        setting: &'static str,
        method: &'static str,
        arguments: &[&str],
    ) -> Known<Option<String>> {
        let question = question(setting, method, arguments);
        let answer = (self.0.as_ref()).and_then(|own| own.answers().get(&question).cloned());
        answer.ok_or(question)
    }

    pub fn holds(&self, setting: &'static str, method: &'static str, name: &str) -> Known<bool> {
        Ok(self.text(setting, method, &[name])?.as_deref() == Some("true"))
    }

    /// Has a filter asked again, since it may consult a list that changes.
    pub fn forget(&self, setting: &str) {
        if let Some(own) = &self.0 {
            (own.answers()).retain(|question, _| question.setting != setting);
        }
    }

    /// One result for each item, in order. A class that throws or hangs gives a transient error.
    pub async fn each<I, T>(
        &self,
        items: &[I],
        decide: impl Fn(&I) -> Known<T>,
    ) -> Result<Vec<T>, Error> {
        for round in 0..MOST_ROUNDS {
            let (mut results, mut open) = (Vec::new(), BTreeSet::new());
            for item in items {
                match decide(item) {
                    Ok(result) => results.push(result),
                    Err(question) => _ = open.insert(question),
                }
            }
            if open.is_empty() {
                return Ok(results);
            }
            let Some(own) = &self.0 else { break };
            let open = Vec::from_iter(open);
            let answers = own.java.ask(&open).await;
            let answers = answers.map_err(|error| Error::Held(error.to_string()))?;
            let mut known = own.answers();
            if round == 0 && known.len() > MOST_ANSWERS {
                known.clear();
            }
            known.extend(open.into_iter().zip(answers));
        }
        Err(Error::Held("the flow's Java classes do not answer".into()))
    }

    /// The items that `selects` holds for.
    pub async fn filter<I>(
        &self,
        items: impl IntoIterator<Item = I>,
        selects: impl Fn(&I) -> Known<bool>,
    ) -> Result<Vec<I>, Error> {
        let items = Vec::from_iter(items);
        let selected = self.each(&items, selects).await?;
        let judged = items.into_iter().zip(selected);
        Ok(judged.filter_map(|(item, is)| is.then_some(item)).collect())
    }
}

impl Loaded {
    fn answers(&self) -> MutexGuard<'_, HashMap<Question, Option<String>>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Classes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classes").finish_non_exhaustive()
    }
}

fn question(setting: &'static str, method: &'static str, arguments: &[&str]) -> Question {
    Question {
        setting,
        method,
        arguments: arguments.iter().map(|own| (*own).to_owned()).collect(),
    }
}

fn of_own_topics(settings: &Settings) -> Result<[Question; 4], SettingError> {
    let source = settings.required("source.cluster.alias")?;
    let target = settings.text("target.cluster.alias").unwrap_or("target");
    Ok([
        question(POLICY, "heartbeatsTopic", &[]),
        question(POLICY, "checkpointsTopic", &[source]),
        question(POLICY, "offsetSyncsTopic", &[source]),
        question(POLICY, "offsetSyncsTopic", &[target]),
    ])
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use klamm_api::async_trait;
    use klamm_config::File;

    use super::*;
    use crate::{MirrorConfig, Plan, Verdict};

    /// A policy that puts `alias+` before the names that end in t, and keeps all others. Its filter takes all.
    struct Fake;

    #[async_trait]
    impl MirrorClasses for Fake {
        async fn load(&self, _setting: &str) -> klamm_api::Result<()> {
            Ok(())
        }

        async fn ask(&self, questions: &[Question]) -> klamm_api::Result<Vec<Option<String>>> {
            let answer = |own: &Question| match (own.method, &own.arguments[..]) {
                ("formatRemoteTopic", [alias, topic]) if topic.ends_with('t') => {
                    Some(format!("{alias}+{topic}"))
                }
                ("formatRemoteTopic", [_, topic]) => Some(topic.clone()),
                ("topicSource", [topic]) => Some(topic.split_once('+')?.0.into()),
                ("upstreamTopic", [topic]) => Some(topic.split_once('+')?.1.into()),
                (method, _) => Some((method == "shouldReplicateTopic").to_string()),
            };
            Ok(questions.iter().map(answer).collect())
        }
    }

    /// What A->B and B->A make of the topics `t`, `u` and `B+t`.
    fn verdicts(more: &str) -> Vec<Vec<Verdict>> {
        let text = format!(
            "clusters=A,B\nA.bootstrap.servers=a:1\nB.bootstrap.servers=b:1\nA->B.enabled=true\nB->A.enabled=true\n{more}"
        );
        let plan = Plan::new(File::parse("mm2".as_ref(), text.as_bytes()).unwrap(), &[]).unwrap();
        let judge = |flow: &crate::Flow| {
            let classes = Classes(Some(Arc::new(Loaded {
                java: Box::new(Fake),
                names: BTreeMap::new(),
                answers: Mutex::default(),
            })));
            let config = MirrorConfig::with(&flow.connector, classes.clone()).unwrap();
            let verdicts = classes.each(&["t", "u", "B+t"], |topic| config.judge(topic));
            verdicts.now_or_never().unwrap().unwrap()
        };
        plan.flows.iter().map(judge).collect()
    }

    #[test]
    fn a_topic_is_held_back_unless_its_name_or_a_filter_rules_out_a_loop() {
        use Verdict::{Cycle, Mirrored, NotIncluded, Undecided};
        let policy = "replication.policy.class=my.Policy";
        assert_eq!(verdicts(policy)[0], [Mirrored, Undecided, Cycle]);
        let one_way = verdicts(&format!("{policy}\nB->A.topics=x"));
        assert_eq!(one_way[0], [Mirrored, Mirrored, Cycle]);
        let mixed = verdicts(&format!("A->B.{policy}"));
        assert_eq!(mixed[0], [Undecided, Undecided, Cycle]);

        let same_names = "replication.policy.class=IdentityReplicationPolicy";
        let filtered = verdicts(&format!(
            "{same_names}\nA->B.topic.filter.class=my.Filter\nB->A.topics=u"
        ));
        assert_eq!(filtered[0], [Mirrored, Undecided, Mirrored]);
        assert_eq!(filtered[1], [NotIncluded, Mirrored, NotIncluded]);
    }
}
