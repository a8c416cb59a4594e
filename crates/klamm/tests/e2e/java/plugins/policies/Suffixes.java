package policies;

import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.connect.mirror.ReplicationPolicy;
import org.slf4j.LoggerFactory;

/** Puts the alias after the name, and has its own name for each of a flow's topics. */
public class Suffixes implements ReplicationPolicy, Configurable {
    private static final String MARK = "-from-";

    private String stem;

    @Override
    public void configure(Map<String, ?> settings) {
        stem = (String) settings.get("replication.policy.stem");
    }

    @Override
    public String formatRemoteTopic(String alias, String topic) {
        if (topic.endsWith("-boom") && alias.startsWith("A")) {
            throw new IllegalStateException("no name for that");
        }
        // Other flows on the cluster see the topic too.
        if (topic.endsWith("-hang") && alias.equals("of-" + topic)) {
            LoggerFactory.getLogger(Suffixes.class).warn("hanging on " + topic);
            new Semaphore(0).acquireUninterruptibly();
        }
        return topic + MARK + alias;
    }

    @Override
    public String topicSource(String topic) {
        return topic.contains(MARK) ? topic.substring(topic.lastIndexOf(MARK) + MARK.length()) : null;
    }

    @Override
    public String upstreamTopic(String topic) {
        return topic.contains(MARK) ? topic.substring(0, topic.lastIndexOf(MARK)) : null;
    }

    @Override
    public String heartbeatsTopic() {
        return "pulse-" + stem;
    }

    @Override
    public String checkpointsTopic(String alias) {
        return stem + "-own-points-" + alias;
    }

    @Override
    public String offsetSyncsTopic(String alias) {
        return stem + "-own-syncs-" + alias;
    }

    @Override
    public boolean isInternalTopic(String topic) {
        return topic.contains("-own-");
    }
}
