//! What a flow's transforms make of a topic's name, as far as its settings show that.

use klamm_api::Settings;
use klamm_config::JavaRegex;

/// `None` leaves the name as it is.
type Rename = Box<dyn Fn(&str) -> Option<String>>;

pub(super) struct Router {
    rename: Rename,
    /// Whether a predicate may keep records from it.
    pub is_conditional: bool,
}

impl Router {
    /// Kafka's routers among a connector's transforms, in order. One with bad settings is refused elsewhere.
    pub fn all(connector: &Settings) -> Vec<Self> {
        let aliases = connector.list("transforms").unwrap_or_default().into_iter();
        aliases
            .filter_map(|alias| Self::new(&connector.under(&format!("transforms.{alias}."))))
            .collect()
    }

    fn new(settings: &Settings) -> Option<Self> {
        let rename: Rename = match settings.text("type")?.rsplit('.').next()? {
            "RegexRouter" => {
                let regex = JavaRegex::new(settings.text("regex")?).ok()?;
                let replace = regex.replacer(settings.text("replacement")?).ok()?;
                Box::new(move |topic| regex.matches(topic).ok()?.then(|| replace(topic).ok())?)
            }
            "TimestampRouter" => {
                let format = settings
                    .text("topic.format")
                    .unwrap_or("${topic}-${timestamp}")
                    .replace("${timestamp}", "0");
                Box::new(move |topic| Some(format.replace("${topic}", topic)))
            }
            _ => return None,
        };
        let is_conditional = settings
            .text("predicate")
            .is_some_and(|name| !name.is_empty());
        Some(Self {
            rename,
            is_conditional,
        })
    }

    pub fn route(&self, topic: String) -> String {
        (self.rename)(&topic).unwrap_or(topic)
    }
}
