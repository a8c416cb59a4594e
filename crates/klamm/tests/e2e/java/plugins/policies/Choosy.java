package policies;

import java.util.Map;
import org.apache.kafka.connect.mirror.ConfigPropertyFilter;
import org.apache.kafka.connect.mirror.GroupFilter;
import org.apache.kafka.connect.mirror.TopicFilter;

/** Chooses the topics and groups of one test that are not secret, and two topic configs. */
public class Choosy implements TopicFilter, GroupFilter, ConfigPropertyFilter {
    private String stem;

    @Override
    public void configure(Map<String, ?> settings) {
        stem = (String) settings.get("replication.policy.stem");
    }

    @Override
    public boolean shouldReplicateTopic(String topic) {
        return topic.startsWith(stem) && !topic.contains("secret");
    }

    @Override
    public boolean shouldReplicateGroup(String group) {
        return shouldReplicateTopic(group);
    }

    @Override
    public boolean shouldReplicateConfigProperty(String key) {
        return key.equals("retention.ms") || key.equals("unclean.leader.election.enable");
    }

    @Override
    public boolean shouldReplicateSourceDefault(String key) {
        return false;
    }

    @Override
    public void close() {}
}
