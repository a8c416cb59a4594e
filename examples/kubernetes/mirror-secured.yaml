# SCRAM over TLS to the source, mutual TLS to the target, heartbeats, and restarts of what fails.
apiVersion: klamm.dev/v1
kind: KafkaMirrorMaker2
metadata:
  name: standby
spec:
  replicas: 2
  targetCluster:
    alias: standby
    bootstrapServers: standby-kafka-bootstrap:9093
    tls:
      trustedCertificates:
      - {secretName: standby-ca, pattern: "*.crt"}
    authentication:
      type: tls
      certificateAndKey: {secretName: standby-user, certificate: user.crt, key: user.key}
    config:
      group.id: standby-mirror
      config.storage.topic: standby-mirror-config
      offset.storage.topic: standby-mirror-offset
      status.storage.topic: standby-mirror-status
  sourceClusters:
  - alias: main
    bootstrapServers: main.example.com:9094
    tls:
      trustedCertificates:
      - {secretName: main-user, certificate: ca.crt}
    authentication:
      type: scram-sha-512
      username: mirror
      passwordSecret: {secretName: main-user, password: password}
  mirrors:
  - sourceCluster: main
    topicsPattern: orders,payments-.*
    sourceConnector:
      tasksMax: 2
      autoRestart: {}
      config: {replication.factor: -1}
    checkpointConnector:
      config: {sync.group.offsets.enabled: true}
    heartbeatConnector: {}
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 512Mi}
  metricsConfig: {type: strimziMetricsReporter}
