# Heartbeats apart from the mirror east->hub: a Connect cluster of their own on the source, which writes them there.
# The mirror copies them to the topic east.heartbeats.
apiVersion: klamm.dev/v1
kind: KafkaConnect
metadata:
  name: heartbeats
  annotations:
    klamm.dev/use-connector-resources: "true"
spec:
  replicas: 1
  bootstrapServers: east-kafka-bootstrap:9092
  groupId: heartbeats-connect
  configStorageTopic: heartbeats-connect-config
  offsetStorageTopic: heartbeats-connect-offset
  statusStorageTopic: heartbeats-connect-status
  config:
    config.storage.replication.factor: -1
    offset.storage.replication.factor: -1
    status.storage.replication.factor: -1
---
apiVersion: klamm.dev/v1
kind: KafkaConnector
metadata:
  name: east-heartbeats
  labels:
    klamm.dev/cluster: heartbeats
spec:
  class: org.apache.kafka.connect.mirror.MirrorHeartbeatConnector
  config:
    source.cluster.alias: east
    target.cluster.alias: hub
    # Where the connector creates its topic: on the workers' own cluster, which is east.
    target.cluster.bootstrap.servers: east-kafka-bootstrap:9092
    heartbeats.topic.replication.factor: -1
    key.converter: org.apache.kafka.connect.converters.ByteArrayConverter
    value.converter: org.apache.kafka.connect.converters.ByteArrayConverter
