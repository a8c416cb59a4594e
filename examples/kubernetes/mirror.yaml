# Copies every topic of east and west to hub, and keeps the offsets of east's consumer groups there.
apiVersion: klamm.dev/v1
kind: KafkaMirrorMaker2
metadata:
  name: regions
spec:
  version: 4.0.0
  replicas: 1
  targetCluster:
    alias: hub
    bootstrapServers: hub-kafka-bootstrap:9092
    config:
      config.storage.topic: regions-config
      offset.storage.topic: regions-offset
      status.storage.topic: regions-status
      config.storage.replication.factor: -1
      offset.storage.replication.factor: -1
      status.storage.replication.factor: -1
  sourceClusters:
  - {alias: east, bootstrapServers: "east-kafka-bootstrap:9092"}
  - {alias: west, bootstrapServers: "west-kafka-bootstrap:9092"}
  mirrors:
  - sourceCluster: east
    topicsPattern: ".*"
    groupsPattern: ".*"
    sourceConnector:
      tasksMax: 1
      config: {replication.factor: -1, offset-syncs.topic.replication.factor: -1, sync.topic.acls.enabled: "false"}
    checkpointConnector:
      tasksMax: 1
      config: {checkpoints.topic.replication.factor: -1, sync.group.offsets.enabled: "true"}
  - sourceCluster: west
    sourceConnector: {}
