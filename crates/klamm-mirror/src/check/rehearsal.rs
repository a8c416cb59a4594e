//! Going through the creation of topics with a target that only validates.

use std::collections::HashSet;

use klamm_kafka::{Client, Code, NewTopic, Result};

use crate::source::creation::{Creator, requests};

/// For each topic, what would be created or why not. Topics that share a refused config share the search for it.
pub(super) async fn rehearse(
    creator: &Creator,
    target: &Client,
    mut topics: Vec<NewTopic>,
) -> Result<Vec<Result<NewTopic>>> {
    let mut answers = validate(target, &topics).await?;
    let has_bad_config =
        |answer: &Result<()>| matches!(answer, Err(e) if e.code() == Some(Code::InvalidConfig));
    let mut refused = HashSet::new();
    for first in 0..topics.len() {
        if !has_bad_config(&answers[first]) {
            continue;
        }
        creator
            .drop_refused(&mut topics[first], &mut refused)
            .await?;
        let mut changed = vec![first];
        for index in (first + 1..topics.len()).filter(|index| has_bad_config(&answers[*index])) {
            let configs = &mut topics[index].configs;
            let before = configs.len();
            configs.retain(|key, value| !refused.contains(&(key.clone(), value.clone())));
            changed.extend((configs.len() < before).then_some(index));
        }
        let again = Vec::from_iter(changed.iter().map(|index| topics[*index].clone()));
        for (index, answer) in changed.into_iter().zip(validate(target, &again).await?) {
            answers[index] = answer;
        }
    }
    let outcomes = topics.into_iter().zip(answers);
    Ok(Vec::from_iter(
        outcomes.map(|(topic, answer)| answer.map(|()| topic)),
    ))
}

async fn validate(target: &Client, topics: &[NewTopic]) -> Result<Vec<Result<()>>> {
    let mut answers = Vec::with_capacity(topics.len());
    for request in requests(topics) {
        answers.extend(target.create_topics(request, true).await?);
    }
    Ok(answers)
}
