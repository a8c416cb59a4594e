//! Every topic of the source, and what would become of it.

use std::sync::Arc;

use klamm_kafka::{Client, Code, Error, NewTopic, Result};

use super::fit::{self, Misfit};
use super::rehearsal::rehearse;
use crate::source::creation::{Creator, Missing, new_topic};
use crate::{MirrorConfig, Verdict};

#[derive(Debug)]
pub enum Outlook {
    NotSelected(Verdict),
    /// It is selected, and the target has not been asked.
    Selected,
    Exists,
    /// The copy has only this many partitions.
    Grows(i32),
    /// The copy would be created, without these configs.
    Created(Vec<String>),
    /// The target would not create the copy.
    Refused(Error),
    /// The source does not describe the topic, or not the configs that its copy needs.
    Unreadable(Error),
    /// The target does not describe the copy.
    Unusable(Error),
    /// Both clusters are one, and the copy would be copied again.
    Endless,
}

pub struct Topic {
    pub name: Arc<str>,
    /// Empty if it is not selected.
    pub remote: Arc<str>,
    pub partitions: i32,
    pub outlook: Outlook,
    pub misfits: Vec<Misfit>,
}

pub struct Survey {
    source_id: Option<String>,
    /// By name. The source leaves out those that the client may not describe.
    pub topics: Vec<Topic>,
}

impl Survey {
    pub async fn of_source(config: &MirrorConfig, source: &Client) -> Result<Self> {
        let metadata = source.all_metadata().await?;
        let names = Vec::from_iter(metadata.topic_names());
        let judged = config.classes().each(&names, |name| {
            // A policy need not be able to name a topic that is left out.
            Ok(match config.judge(name)? {
                Verdict::Mirrored => (Verdict::Mirrored, config.policy.remote_topic(name)?.into()),
                verdict => (verdict, Arc::from("")),
            })
        });
        let judged = judged.await?;
        let topics = names
            .into_iter()
            .zip(judged)
            .map(|(name, (verdict, remote))| {
                let found = metadata.topic(name);
                Topic {
                    name: name.clone(),
                    remote,
                    partitions: found.as_ref().map_or(0, |topic| topic.leaders.len() as i32),
                    outlook: match (verdict, found) {
                        (Verdict::Mirrored, Ok(_)) => Outlook::Selected,
                        (Verdict::Mirrored, Err(error)) => Outlook::Unreadable(error),
                        (verdict, _) => Outlook::NotSelected(verdict),
                    },
                    misfits: Vec::new(),
                }
            });
        Ok(Self {
            topics: topics.collect(),
            source_id: metadata.cluster_id.clone(),
        })
    }

    /// Finds out what the target has, and would accept, for each selected topic.
    pub async fn ask_target(
        &mut self,
        config: &MirrorConfig,
        source: &Client,
        target: &Client,
    ) -> Result<()> {
        let topics = self.topics.iter_mut();
        let mut selected =
            Vec::from_iter(topics.filter(|topic| matches!(topic.outlook, Outlook::Selected)));
        let remotes = Vec::from_iter(selected.iter().map(|topic| topic.remote.clone()));
        let metadata = target.metadata(&remotes).await?;
        let same_cluster = self.source_id.is_some() && metadata.cluster_id == self.source_id;
        let is_endless = |remote: &Arc<str>| Ok(same_cluster && config.mirrors(remote)?);
        let endless = config.classes().each(&remotes, is_endless).await?;
        for (topic, is_endless) in selected.iter_mut().zip(endless) {
            let found = metadata.topic(&topic.remote);
            topic.outlook = match found.map(|copy| copy.leaders.len() as i32) {
                _ if is_endless => Outlook::Endless,
                Ok(present) if present < topic.partitions => Outlook::Grows(present),
                Ok(_) => Outlook::Exists,
                Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => continue,
                Err(error) => Outlook::Unusable(error),
            };
        }
        selected.retain(|topic| !matches!(topic.outlook, Outlook::Endless | Outlook::Unusable(_)));
        let (missing, present): (Vec<_>, Vec<_>) =
            (selected.into_iter()).partition(|topic| matches!(topic.outlook, Outlook::Selected));
        tokio::try_join!(
            compare(config, present, source, target),
            create(config, missing, source, target)
        )?;
        Ok(())
    }
}

/// A topic whose configs may not be read shows among the missing rights.
async fn compare(
    config: &MirrorConfig,
    topics: Vec<&mut Topic>,
    source: &Client,
    target: &Client,
) -> Result<()> {
    let names = |topic: &&mut Topic| (topic.name.clone(), topic.remote.clone());
    let (names, remotes): (Vec<_>, Vec<_>) = topics.iter().map(names).unzip();
    let (originals, copies) = tokio::try_join!(
        config.source_configs(source, &names),
        target.topic_configs(&remotes)
    )?;
    for (topic, configs) in topics.into_iter().zip(originals.into_iter().zip(copies)) {
        if let (Ok(original), Ok(copy)) = configs {
            topic.misfits = fit::of_existing(config, &topic.name, &original, copy);
        }
    }
    Ok(())
}

async fn create(
    config: &MirrorConfig,
    topics: Vec<&mut Topic>,
    source: &Client,
    target: &Client,
) -> Result<()> {
    let names = Vec::from_iter(topics.iter().map(|topic| topic.name.clone()));
    let (mut asked, mut wanted) = (Vec::new(), Vec::<NewTopic>::new());
    let described = config.source_configs(source, &names).await?;
    for (topic, configs) in topics.into_iter().zip(described) {
        match configs {
            Ok(configs) => {
                let missing = Missing {
                    topic: topic.name.clone(),
                    remote: topic.remote.clone(),
                    partitions: topic.partitions,
                };
                wanted.push(new_topic(config, &missing, configs.clone()));
                asked.push((topic, configs));
            }
            Err(error) => topic.outlook = Outlook::Unreadable(error),
        }
    }
    let creator = Creator::new(source.clone(), target.clone());
    let answers = rehearse(&creator, target, wanted.clone()).await?;
    for (((topic, original), wanted), answer) in asked.into_iter().zip(wanted).zip(answers) {
        topic.outlook = match answer {
            Ok(accepted) => {
                topic.misfits = fit::of_new(&original, &accepted.configs);
                let keys = wanted.configs.into_keys();
                Outlook::Created(Vec::from_iter(
                    keys.filter(|key| !accepted.configs.contains_key(key)),
                ))
            }
            Err(error) if error.code() == Some(Code::TopicAlreadyExists) => Outlook::Exists,
            Err(error) => Outlook::Refused(error),
        };
    }
    Ok(())
}
