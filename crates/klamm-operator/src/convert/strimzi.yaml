# Resources in Strimzi's shapes, with each field that a conversion must move.
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaMirrorMaker2
metadata:
  name: old
  uid: 4e0f6b52-3f0c-4a53-9d1e-0d1f2a3b4c5d
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", strimzi.io/connector-offsets: reset}
spec:
  version: 3.9.0
  connectCluster: state
  clusters:
  - alias: spare
    bootstrapServers: spare:9092
  - alias: north
    bootstrapServers: north:9093
    tls:
      trustedCertificates: [{secretName: north-ca, certificate: ca.crt}]
    authentication:
      type: oauth
      clientId: mirror
      clientSecret: {secretName: north-login, key: secret}
      tokenEndpointUri: https://login.example.com/token
  - alias: south
    bootstrapServers: south:9092
  - alias: state
    bootstrapServers: south:9092
    config: {offset.storage.topic: kept-offsets, config.storage.replication.factor: -1}
  mirrors:
  - sourceCluster: north
    targetCluster: south
    topicsBlacklistPattern: scratch-.*
    sourceConnector: {pause: true, config: {sync.topic.acls.enabled: "false", replication.policy.separator: ""}}
    heartbeatConnector: {}
  externalConfiguration:
    env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: one}}}]
    volumes: [{name: extra, configMap: {name: extra}}]
  jvmOptions: {-Xmx: 2g}
  metricsConfig:
    type: jmxPrometheusExporter
    valueFrom: {configMapKeyRef: {name: rules, key: rules.yaml}}
status: {observedGeneration: 4}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rules}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaMirrorMaker2
metadata: {name: shipped}
spec:
  replicas: 2
  target:
    alias: south
    bootstrapServers: south:9092
    groupId: shipped
    configStorageTopic: shipped-config
    offsetStorageTopic: shipped-offset
    statusStorageTopic: shipped-status
    authentication: {type: plain, username: u, passwordSecret: {secretName: south-user, password: password}}
  mirrors:
  - source: {alias: north, bootstrapServers: "north:9092"}
    groupsPattern: "no"
    checkpointConnector: {autoRestart: {maxRestarts: 3}}
  resources: {requests: {cpu: 1, memory: 1Gi}}
  template:
    pod:
      tolerations: [{key: kafka, operator: Exists}]
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: pipes}
spec:
  bootstrapServers: south:9092
  config: {group.id: pipes}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata: {name: lines, labels: {strimzi.io/cluster: pipes}}
spec: {class: FileStreamSource, pause: true, config: {topic: lines}}
