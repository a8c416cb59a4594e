import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** The administrative requests that librdkafka lacks, behind {@link Commands}. */
public final class Operate {
    private final Admin admin;

    private Operate(Admin admin) {
        this.admin = admin;
    }

    public static void main(String[] arguments) throws Exception {
        var commands = new Commands();
        try (var admin = Admin.create(Commands.settings(arguments))) {
            commands.serve(new Operate(admin)::run);
        }
    }

    private void run(String[] words) throws Exception {
        switch (words[0]) {
            case "add-acl" -> setAcl(acl(words), true);
            case "allow" -> setAcl(writeDenial(words[1]), false);
            case "assign" -> assign(partition(words), words[3]);
            case "commit" -> commit(words);
            case "deny" -> deny(words[1]);
            case "elect" -> admin.electLeaders(ElectionType.PREFERRED, Set.of(partition(words)))
                    .partitions()
                    .get();
            case "expiry" -> awaitExpiry(partition(words));
            case "list-acls" -> listAcls(Path.of(String.join(" ", List.of(words).subList(1, words.length))));
            case "quota" -> quota(words[1], words[2], words.length > 3 ? words[3] : null);
            case "remove-acl" -> setAcl(acl(words), false);
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    private static TopicPartition partition(String[] words) {
        return new TopicPartition(words[1], Integer.parseInt(words[2]));
    }

    private void assign(TopicPartition partition, String replicas) throws Exception {
        var ids = Arrays.stream(replicas.split(",")).map(Integer::valueOf).toList();
        var assignment = Optional.of(new NewPartitionReassignment(ids));
        admin.alterPartitionReassignments(Map.of(partition, assignment)).all().get();
    }

    private void commit(String[] words) throws Exception {
        var offset = new OffsetAndMetadata(Long.parseLong(words[3]));
        var offsets = IntStream.range(0, Integer.parseInt(words[2]))
                .boxed()
                .collect(Collectors.toMap(number -> new TopicPartition(words[1], number), number -> offset));
        var commits = IntStream.range(Integer.parseInt(words[5]), Integer.parseInt(words[6]))
                .mapToObj(number -> admin.alterConsumerGroupOffsets(words[4] + number, offsets).all())
                .toList();
        for (var commit : commits) {
            commit.get();
        }
    }

    /** A topic with any ACL is closed by default, so all else is allowed first. */
    private void deny(String topic) throws Exception {
        setAcl(acl(topic, AclOperation.ALL, AclPermissionType.ALLOW), true);
        setAcl(writeDenial(topic), true);
    }

    private static AclBinding writeDenial(String topic) {
        return acl(topic, AclOperation.WRITE, AclPermissionType.DENY);
    }

    private static AclBinding acl(String topic, AclOperation operation, AclPermissionType type) {
        return new AclBinding(
                new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
                new AccessControlEntry("User:*", "*", operation, type));
    }

    private static AclBinding acl(String[] words) {
        return new AclBinding(
                new ResourcePattern(ResourceType.valueOf(words[6]), words[7], PatternType.valueOf(words[5])),
                new AccessControlEntry(
                        words[3], words[4], AclOperation.valueOf(words[2]), AclPermissionType.valueOf(words[1])));
    }

    private static String words(AclBinding acl) {
        var rule = acl.entry();
        var on = acl.pattern();
        return "%s %s %s %s %s %s %s".formatted(rule.permissionType(), rule.operation(), rule.principal(),
                rule.host(), on.patternType(), on.resourceType(), on.name());
    }

    private void listAcls(Path file) throws Exception {
        var acls = admin.describeAcls(AclBindingFilter.ANY).values().get();
        Files.write(file, acls.stream().map(Operate::words).toList());
    }

    /** The controller answers before the broker has applied the change. */
    private void setAcl(AclBinding acl, boolean present) throws Exception {
        if (present) {
            admin.createAcls(List.of(acl)).all().get();
        } else {
            admin.deleteAcls(List.of(acl.toFilter())).all().get();
        }
        while (admin.describeAcls(acl.toFilter()).values().get().isEmpty() == present) {
            Thread.sleep(20);
        }
    }

    private void awaitExpiry(TopicPartition partition) throws Exception {
        while (!admin.describeProducers(Set.of(partition))
                .partitionResult(partition)
                .get()
                .activeProducers()
                .isEmpty()) {
            Thread.sleep(20);
        }
    }

    /** A rate of "-" removes the quota. A null client id stands for every client. */
    private void quota(String key, String rate, String clientId) throws Exception {
        var entity = new ClientQuotaEntity(
                Collections.singletonMap(ClientQuotaEntity.CLIENT_ID, clientId));
        var change = new ClientQuotaAlteration.Op(key, rate.equals("-") ? null : Double.valueOf(rate));
        admin.alterClientQuotas(List.of(new ClientQuotaAlteration(entity, List.of(change)))).all().get();
    }
}
