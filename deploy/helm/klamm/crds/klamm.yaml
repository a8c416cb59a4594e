apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkamirrormaker2s.klamm.dev
spec:
  group: klamm.dev
  names:
    kind: KafkaMirrorMaker2
    categories:
    - klamm
    plural: kafkamirrormaker2s
    shortNames:
    - klmm
    singular: kafkamirrormaker2
  scope: Namespaced
  versions:
  - name: v1
    additionalPrinterColumns:
    - name: Desired
      type: integer
      jsonPath: .spec.replicas
    - name: Workers
      type: integer
      jsonPath: .status.readyReplicas
    - name: Lag
      type: integer
      jsonPath: .status.lag.records
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            description: Mirrors from one or more source clusters into one target cluster.
            properties:
              version:
                type: string
                description: Informational.
              replicas:
                type: integer
                default: 1
                description: The number of workers.
                format: int32
                minimum: 0
              targetCluster:
                type: object
                description: The cluster that gets the copies, and stores the workers' state.
                properties:
                  alias:
                    type: string
                    description: Starts the names of copied topics, and is part of the connectors' names. Positions are stored under it.
                    maxLength: 100
                    minLength: 1
                    pattern: ^[a-zA-Z0-9._-]+$
                  bootstrapServers:
                    type: string
                    description: Brokers as HOST:PORT, separated by commas.
                    minLength: 1
                  authentication:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - tls
                        - plain
                        - scram-sha-256
                        - scram-sha-512
                        - custom
                      certificateAndKey:
                        type: object
                        properties:
                          certificate:
                            type: string
                            description: The Secret's key that holds the certificate chain in PEM.
                          key:
                            type: string
                            description: The Secret's key that holds the private key in PEM.
                          secretName:
                            type: string
                        required:
                        - secretName
                        - certificate
                        - key
                      config:
                        type: object
                        description: "For the type custom: sasl.* and ssl.keystore.* keys."
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSecret:
                        type: object
                        properties:
                          password:
                            type: string
                            description: The Secret's key that holds the password.
                          secretName:
                            type: string
                        required:
                        - secretName
                        - password
                      sasl:
                        type: boolean
                        description: "For the type custom: whether the protocol has SASL."
                      username:
                        type: string
                    required:
                    - type
                    x-kubernetes-validations:
                    - message: the type tls needs certificateAndKey
                      rule: self.type != 'tls' || has(self.certificateAndKey)
                    - message: this type needs username and passwordSecret
                      rule: self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)
                  config:
                    type: object
                    description: The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
                    properties:
                      config.storage.topic:
                        type: string
                        minLength: 1
                      offset.storage.topic:
                        type: string
                        minLength: 1
                      status.storage.topic:
                        type: string
                        minLength: 1
                    x-kubernetes-preserve-unknown-fields: true
                  tls:
                    type: object
                    description: Turns TLS on. Without certificates, the image's roots are trusted.
                    properties:
                      trustedCertificates:
                        type: array
                        items:
                          type: object
                          properties:
                            certificate:
                              type: string
                              description: The Secret's key that holds certificates in PEM.
                            pattern:
                              type: string
                              description: A glob over the Secret's keys, such as *.crt.
                            secretName:
                              type: string
                          required:
                          - secretName
                          x-kubernetes-validations:
                          - message: set exactly one of certificate and pattern
                            rule: has(self.certificate) != has(self.pattern)
                        maxItems: 100
                required:
                - alias
                - bootstrapServers
                x-kubernetes-validations:
                - message: "add config.storage.topic to config: a topic that no other mirror or Connect cluster uses"
                  rule: has(self.config) && has(self.config.config__dot__storage__dot__topic)
                - message: "add offset.storage.topic to config: a topic that no other mirror or Connect cluster uses"
                  rule: has(self.config) && has(self.config.offset__dot__storage__dot__topic)
                - message: "add status.storage.topic to config: a topic that no other mirror or Connect cluster uses"
                  rule: has(self.config) && has(self.config.status__dot__storage__dot__topic)
              sourceClusters:
                type: array
                items:
                  type: object
                  properties:
                    alias:
                      type: string
                      description: Starts the names of copied topics, and is part of the connectors' names. Positions are stored under it.
                      maxLength: 100
                      minLength: 1
                      pattern: ^[a-zA-Z0-9._-]+$
                    bootstrapServers:
                      type: string
                      description: Brokers as HOST:PORT, separated by commas.
                      minLength: 1
                    authentication:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                          - tls
                          - plain
                          - scram-sha-256
                          - scram-sha-512
                          - custom
                        certificateAndKey:
                          type: object
                          properties:
                            certificate:
                              type: string
                              description: The Secret's key that holds the certificate chain in PEM.
                            key:
                              type: string
                              description: The Secret's key that holds the private key in PEM.
                            secretName:
                              type: string
                          required:
                          - secretName
                          - certificate
                          - key
                        config:
                          type: object
                          description: "For the type custom: sasl.* and ssl.keystore.* keys."
                          x-kubernetes-preserve-unknown-fields: true
                        passwordSecret:
                          type: object
                          properties:
                            password:
                              type: string
                              description: The Secret's key that holds the password.
                            secretName:
                              type: string
                          required:
                          - secretName
                          - password
                        sasl:
                          type: boolean
                          description: "For the type custom: whether the protocol has SASL."
                        username:
                          type: string
                      required:
                      - type
                      x-kubernetes-validations:
                      - message: the type tls needs certificateAndKey
                        rule: self.type != 'tls' || has(self.certificateAndKey)
                      - message: this type needs username and passwordSecret
                        rule: self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)
                    config:
                      type: object
                      description: The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
                      x-kubernetes-preserve-unknown-fields: true
                    tls:
                      type: object
                      description: Turns TLS on. Without certificates, the image's roots are trusted.
                      properties:
                        trustedCertificates:
                          type: array
                          items:
                            type: object
                            properties:
                              certificate:
                                type: string
                                description: The Secret's key that holds certificates in PEM.
                              pattern:
                                type: string
                                description: A glob over the Secret's keys, such as *.crt.
                              secretName:
                                type: string
                            required:
                            - secretName
                            x-kubernetes-validations:
                            - message: set exactly one of certificate and pattern
                              rule: has(self.certificate) != has(self.pattern)
                          maxItems: 100
                  required:
                  - alias
                  - bootstrapServers
                maxItems: 100
              mirrors:
                type: array
                items:
                  type: object
                  properties:
                    targetCluster:
                      type: string
                      description: Refused. `klamm convert` rewrites resources that have it.
                    sourceCluster:
                      type: string
                      description: An alias from sourceClusters.
                      maxLength: 100
                    sourceConnector:
                      type: object
                      description: Copies the topics.
                      properties:
                        version:
                          type: string
                          description: The version of a Java connector, or a range of them.
                        tasksMax:
                          type: integer
                          format: int32
                          minimum: 1
                        alterOffsets:
                          type: object
                          description: Where the annotation connector-offsets=alter finds them.
                          properties:
                            fromConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - fromConfigMap
                        autoRestart:
                          type: object
                          description: Restarts what has failed, after 0, 2, 6, 12 and up to 60 minutes.
                          properties:
                            enabled:
                              type: boolean
                              description: By default true.
                            maxRestarts:
                              type: integer
                              description: By default there is no limit.
                              format: int32
                              minimum: 0
                        config:
                          type: object
                          description: The connector's settings, as strings, numbers or booleans.
                          x-kubernetes-preserve-unknown-fields: true
                        listOffsets:
                          type: object
                          description: Where the annotation connector-offsets=list puts the offsets.
                          properties:
                            toConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - toConfigMap
                        state:
                          type: string
                          description: By default running.
                          enum:
                          - running
                          - paused
                          - stopped
                    checkpointConnector:
                      type: object
                      description: Translates the offsets of consumer groups.
                      properties:
                        version:
                          type: string
                          description: The version of a Java connector, or a range of them.
                        tasksMax:
                          type: integer
                          format: int32
                          minimum: 1
                        alterOffsets:
                          type: object
                          description: Where the annotation connector-offsets=alter finds them.
                          properties:
                            fromConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - fromConfigMap
                        autoRestart:
                          type: object
                          description: Restarts what has failed, after 0, 2, 6, 12 and up to 60 minutes.
                          properties:
                            enabled:
                              type: boolean
                              description: By default true.
                            maxRestarts:
                              type: integer
                              description: By default there is no limit.
                              format: int32
                              minimum: 0
                        config:
                          type: object
                          description: The connector's settings, as strings, numbers or booleans.
                          x-kubernetes-preserve-unknown-fields: true
                        listOffsets:
                          type: object
                          description: Where the annotation connector-offsets=list puts the offsets.
                          properties:
                            toConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - toConfigMap
                        state:
                          type: string
                          description: By default running.
                          enum:
                          - running
                          - paused
                          - stopped
                    heartbeatConnector:
                      type: object
                      description: Writes heartbeats to the source cluster, with that cluster's credentials.
                      properties:
                        version:
                          type: string
                          description: The version of a Java connector, or a range of them.
                        tasksMax:
                          type: integer
                          format: int32
                          minimum: 1
                        alterOffsets:
                          type: object
                          description: Where the annotation connector-offsets=alter finds them.
                          properties:
                            fromConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - fromConfigMap
                        autoRestart:
                          type: object
                          description: Restarts what has failed, after 0, 2, 6, 12 and up to 60 minutes.
                          properties:
                            enabled:
                              type: boolean
                              description: By default true.
                            maxRestarts:
                              type: integer
                              description: By default there is no limit.
                              format: int32
                              minimum: 0
                        config:
                          type: object
                          description: The connector's settings, as strings, numbers or booleans.
                          x-kubernetes-preserve-unknown-fields: true
                        listOffsets:
                          type: object
                          description: Where the annotation connector-offsets=list puts the offsets.
                          properties:
                            toConfigMap:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                          required:
                          - toConfigMap
                        state:
                          type: string
                          description: By default running.
                          enum:
                          - running
                          - paused
                          - stopped
                    groupsExcludePattern:
                      type: string
                    groupsPattern:
                      type: string
                    source:
                      type: object
                      description: "Strimzi's spelling: the source cluster itself."
                      properties:
                        alias:
                          type: string
                          description: Starts the names of copied topics, and is part of the connectors' names. Positions are stored under it.
                          maxLength: 100
                          minLength: 1
                          pattern: ^[a-zA-Z0-9._-]+$
                        bootstrapServers:
                          type: string
                          description: Brokers as HOST:PORT, separated by commas.
                          minLength: 1
                        authentication:
                          type: object
                          properties:
                            type:
                              type: string
                              enum:
                              - tls
                              - plain
                              - scram-sha-256
                              - scram-sha-512
                              - custom
                            certificateAndKey:
                              type: object
                              properties:
                                certificate:
                                  type: string
                                  description: The Secret's key that holds the certificate chain in PEM.
                                key:
                                  type: string
                                  description: The Secret's key that holds the private key in PEM.
                                secretName:
                                  type: string
                              required:
                              - secretName
                              - certificate
                              - key
                            config:
                              type: object
                              description: "For the type custom: sasl.* and ssl.keystore.* keys."
                              x-kubernetes-preserve-unknown-fields: true
                            passwordSecret:
                              type: object
                              properties:
                                password:
                                  type: string
                                  description: The Secret's key that holds the password.
                                secretName:
                                  type: string
                              required:
                              - secretName
                              - password
                            sasl:
                              type: boolean
                              description: "For the type custom: whether the protocol has SASL."
                            username:
                              type: string
                          required:
                          - type
                          x-kubernetes-validations:
                          - message: the type tls needs certificateAndKey
                            rule: self.type != 'tls' || has(self.certificateAndKey)
                          - message: this type needs username and passwordSecret
                            rule: self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)
                        config:
                          type: object
                          description: The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
                          x-kubernetes-preserve-unknown-fields: true
                        tls:
                          type: object
                          description: Turns TLS on. Without certificates, the image's roots are trusted.
                          properties:
                            trustedCertificates:
                              type: array
                              items:
                                type: object
                                properties:
                                  certificate:
                                    type: string
                                    description: The Secret's key that holds certificates in PEM.
                                  pattern:
                                    type: string
                                    description: A glob over the Secret's keys, such as *.crt.
                                  secretName:
                                    type: string
                                required:
                                - secretName
                                x-kubernetes-validations:
                                - message: set exactly one of certificate and pattern
                                  rule: has(self.certificate) != has(self.pattern)
                              maxItems: 100
                      required:
                      - alias
                      - bootstrapServers
                    topicsExcludePattern:
                      type: string
                    topicsPattern:
                      type: string
                      description: Java regular expressions, separated by commas.
                  x-kubernetes-validations:
                  - message: add sourceCluster, an alias from sourceClusters
                    rule: has(self.sourceCluster) || has(self.source)
                maxItems: 100
              clientRackInitImage:
                type: string
                description: Ignored.
              clusters:
                type: array
                description: Refused. `klamm convert` rewrites resources that have it.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              connectCluster:
                type: string
                description: Refused. `klamm convert` rewrites resources that have it.
              image:
                type: string
                description: Ignored, since it names an image with Java's worker. See klammImage.
              jmxOptions:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
              jvmOptions:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
              klammImage:
                type: string
                description: The workers' image. By default the one that the operator was given.
              livenessProbe:
                type: object
                properties:
                  failureThreshold:
                    type: integer
                    format: int32
                  initialDelaySeconds:
                    type: integer
                    format: int32
                  periodSeconds:
                    type: integer
                    format: int32
                  successThreshold:
                    type: integer
                    format: int32
                  timeoutSeconds:
                    type: integer
                    format: int32
              logging:
                type: object
                description: Only the root level of inline loggers has an effect.
                properties:
                  type:
                    type: string
                    enum:
                    - inline
                    - external
                  loggers:
                    type: object
                    additionalProperties:
                      type: string
                  valueFrom:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - type
              metricsConfig:
                type: object
                description: Either type opens port 9404, with Klamm's metrics, in the network policy.
                properties:
                  type:
                    type: string
                    enum:
                    - jmxPrometheusExporter
                    - strimziMetricsReporter
                  valueFrom:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  values:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - type
              plugins:
                type: array
                description: Java plugins. With any, the default image is the one with a JRE.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9][-_a-z0-9]*$
                    artifacts:
                      type: array
                      description: Their jars share one class loader.
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                            - image
                            - volume
                          pullPolicy:
                            type: string
                          reference:
                            type: string
                            description: An image that holds only the jars. The cluster must have image volumes.
                          subPath:
                            type: string
                            description: The folder of the image or volume that has the jars.
                          volume:
                            type: string
                            description: The name of one of template.pod.volumes.
                        required:
                        - type
                        x-kubernetes-validations:
                        - message: the type image needs reference, and the type volume needs volume
                          rule: "self.type == 'image' ? has(self.reference) : has(self.volume)"
                      maxItems: 20
                  required:
                  - name
                  - artifacts
                maxItems: 100
              rack:
                type: object
                description: Sets client.rack, for reading from followers.
                properties:
                  type:
                    type: string
                    enum:
                    - topology-label
                    - environment-variable
                  envVarName:
                    type: string
                  topologyKey:
                    type: string
                    description: "A label that Kubernetes copies from a Node to its Pods: topology.kubernetes.io/zone or region, since 1.35."
              readinessProbe:
                type: object
                properties:
                  failureThreshold:
                    type: integer
                    format: int32
                  initialDelaySeconds:
                    type: integer
                    format: int32
                  periodSeconds:
                    type: integer
                    format: int32
                  successThreshold:
                    type: integer
                    format: int32
                  timeoutSeconds:
                    type: integer
                    format: int32
              resources:
                type: object
                properties:
                  claims:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                      required:
                      - name
                  limits:
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  requests:
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
              target:
                type: object
                description: Strimzi's spelling of targetCluster.
                properties:
                  alias:
                    type: string
                    description: Starts the names of copied topics, and is part of the connectors' names. Positions are stored under it.
                    maxLength: 100
                    minLength: 1
                    pattern: ^[a-zA-Z0-9._-]+$
                  bootstrapServers:
                    type: string
                    description: Brokers as HOST:PORT, separated by commas.
                    minLength: 1
                  authentication:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - tls
                        - plain
                        - scram-sha-256
                        - scram-sha-512
                        - custom
                      certificateAndKey:
                        type: object
                        properties:
                          certificate:
                            type: string
                            description: The Secret's key that holds the certificate chain in PEM.
                          key:
                            type: string
                            description: The Secret's key that holds the private key in PEM.
                          secretName:
                            type: string
                        required:
                        - secretName
                        - certificate
                        - key
                      config:
                        type: object
                        description: "For the type custom: sasl.* and ssl.keystore.* keys."
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSecret:
                        type: object
                        properties:
                          password:
                            type: string
                            description: The Secret's key that holds the password.
                          secretName:
                            type: string
                        required:
                        - secretName
                        - password
                      sasl:
                        type: boolean
                        description: "For the type custom: whether the protocol has SASL."
                      username:
                        type: string
                    required:
                    - type
                    x-kubernetes-validations:
                    - message: the type tls needs certificateAndKey
                      rule: self.type != 'tls' || has(self.certificateAndKey)
                    - message: this type needs username and passwordSecret
                      rule: self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)
                  config:
                    type: object
                    description: The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
                    x-kubernetes-preserve-unknown-fields: true
                  configStorageTopic:
                    type: string
                  groupId:
                    type: string
                    description: The group that the workers form.
                  offsetStorageTopic:
                    type: string
                  statusStorageTopic:
                    type: string
                  tls:
                    type: object
                    description: Turns TLS on. Without certificates, the image's roots are trusted.
                    properties:
                      trustedCertificates:
                        type: array
                        items:
                          type: object
                          properties:
                            certificate:
                              type: string
                              description: The Secret's key that holds certificates in PEM.
                            pattern:
                              type: string
                              description: A glob over the Secret's keys, such as *.crt.
                            secretName:
                              type: string
                          required:
                          - secretName
                          x-kubernetes-validations:
                          - message: set exactly one of certificate and pattern
                            rule: has(self.certificate) != has(self.pattern)
                        maxItems: 100
                required:
                - alias
                - bootstrapServers
                - groupId
                - configStorageTopic
                - offsetStorageTopic
                - statusStorageTopic
              template:
                type: object
                properties:
                  apiService:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      ipFamilies:
                        type: array
                        items:
                          type: string
                      ipFamilyPolicy:
                        type: string
                  buildConfig:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildContainer:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildPod:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildServiceAccount:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  clusterRoleBinding:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  connectContainer:
                    type: object
                    properties:
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  - name
                          required:
                          - name
                      securityContext:
                        type: object
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          capabilities:
                            type: object
                            properties:
                              add:
                                type: array
                                items:
                                  type: string
                              drop:
                                type: array
                                items:
                                  type: string
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            type: integer
                            format: int64
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            type: integer
                            format: int64
                          seLinuxOptions:
                            type: object
                            properties:
                              type:
                                type: string
                              level:
                                type: string
                              role:
                                type: string
                              user:
                                type: string
                          seccompProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          windowsOptions:
                            type: object
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                  headlessService:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      ipFamilies:
                        type: array
                        items:
                          type: string
                      ipFamilyPolicy:
                        type: string
                  initContainer:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  jmxSecret:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  pod:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      affinity:
                        type: object
                        properties:
                          nodeAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    preference:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchFields:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - preference
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: object
                                properties:
                                  nodeSelectorTerms:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchFields:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                required:
                                - nodeSelectorTerms
                          podAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    podAffinityTerm:
                                      type: object
                                      properties:
                                        labelSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        matchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        mismatchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        namespaces:
                                          type: array
                                          items:
                                            type: string
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - podAffinityTerm
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                          podAntiAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    podAffinityTerm:
                                      type: object
                                      properties:
                                        labelSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        matchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        mismatchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        namespaces:
                                          type: array
                                          items:
                                            type: string
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - podAffinityTerm
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                      dnsConfig:
                        type: object
                        properties:
                          nameservers:
                            type: array
                            items:
                              type: string
                          options:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                          searches:
                            type: array
                            items:
                              type: string
                      dnsPolicy:
                        type: string
                      enableServiceLinks:
                        type: boolean
                      hostAliases:
                        type: array
                        items:
                          type: object
                          properties:
                            hostnames:
                              type: array
                              items:
                                type: string
                            ip:
                              type: string
                          required:
                          - ip
                      hostUsers:
                        type: boolean
                      imagePullSecrets:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                          required:
                          - name
                      nodeSelector:
                        type: object
                        additionalProperties:
                          type: string
                      priorityClassName:
                        type: string
                      schedulerName:
                        type: string
                      securityContext:
                        type: object
                        properties:
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          fsGroup:
                            type: integer
                            format: int64
                          fsGroupChangePolicy:
                            type: string
                          runAsGroup:
                            type: integer
                            format: int64
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            type: integer
                            format: int64
                          seLinuxChangePolicy:
                            type: string
                          seLinuxOptions:
                            type: object
                            properties:
                              type:
                                type: string
                              level:
                                type: string
                              role:
                                type: string
                              user:
                                type: string
                          seccompProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          supplementalGroups:
                            type: array
                            items:
                              type: integer
                              format: int64
                          supplementalGroupsPolicy:
                            type: string
                          sysctls:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                          windowsOptions:
                            type: object
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                      templatedVolumes:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      terminationGracePeriodSeconds:
                        type: integer
                        format: int64
                      tmpDirSizeLimit:
                        type: string
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              type: integer
                              format: int64
                            value:
                              type: string
                      topologySpreadConstraints:
                        type: array
                        items:
                          type: object
                          properties:
                            labelSelector:
                              type: object
                              properties:
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        type: array
                                        items:
                                          type: string
                                    required:
                                    - key
                                    - operator
                                matchLabels:
                                  type: object
                                  additionalProperties:
                                    type: string
                            matchLabelKeys:
                              type: array
                              items:
                                type: string
                            maxSkew:
                              type: integer
                              format: int32
                            minDomains:
                              type: integer
                              format: int32
                            nodeAffinityPolicy:
                              type: string
                            nodeTaintsPolicy:
                              type: string
                            topologyKey:
                              type: string
                            whenUnsatisfiable:
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                      volumes:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            configMap:
                              type: object
                              properties:
                                name:
                                  type: string
                                defaultMode:
                                  type: integer
                                  format: int32
                                items:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        type: integer
                                        format: int32
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                optional:
                                  type: boolean
                              required:
                              - name
                            csi:
                              type: object
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  type: object
                                  additionalProperties:
                                    type: string
                              required:
                              - driver
                            emptyDir:
                              type: object
                              properties:
                                medium:
                                  type: string
                                sizeLimit:
                                  x-kubernetes-int-or-string: true
                            image:
                              type: object
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                            secret:
                              type: object
                              properties:
                                defaultMode:
                                  type: integer
                                  format: int32
                                items:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        type: integer
                                        format: int32
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                          required:
                          - name
                  podDisruptionBudget:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      maxUnavailable:
                        type: integer
                        description: By default 1.
                        format: int32
                        minimum: 0
                  podSet:
                    type: object
                    description: The StatefulSet.
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                  serviceAccount:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
              tracing:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
            required:
            - mirrors
            x-kubernetes-validations:
            - message: "connectCluster, clusters and mirrors[].targetCluster belong to the old shape: run `klamm convert FILE`, and apply what it prints"
              rule: "!has(self.connectCluster) && !has(self.clusters) && self.mirrors.all(m, !has(m.targetCluster))"
            - message: add targetCluster, the cluster that gets the copies
              rule: has(self.targetCluster) || has(self.target) || has(self.connectCluster)
            - message: "mixed spellings: write targetCluster, sourceClusters and mirrors[].sourceCluster, or target and mirrors[].source"
              rule: "!(has(self.targetCluster) || has(self.sourceClusters) || self.mirrors.exists(m, has(m.sourceCluster))) || !(has(self.target) || self.mirrors.exists(m, has(m.source)))"
            - message: "a mirror's sourceCluster is an unknown alias: correct it, or add that cluster to sourceClusters"
              rule: has(self.clusters) || has(self.target) || self.mirrors.all(m, !has(m.sourceCluster) || has(self.sourceClusters) && self.sourceClusters.exists(c, c.alias == m.sourceCluster))
            - message: "an alias is repeated in sourceClusters: give each cluster its own"
              rule: "!has(self.sourceClusters) || self.sourceClusters.all(a, self.sourceClusters.exists_one(b, a.alias == b.alias))"
            - message: "the target's alias is repeated by a source: give each cluster its own"
              rule: "!(has(self.targetCluster) && has(self.sourceClusters) && self.sourceClusters.exists(c, c.alias == self.targetCluster.alias)) && !(has(self.target) && self.mirrors.exists(m, has(m.source) && m.source.alias == self.target.alias))"
            - message: "a source's alias is repeated in mirrors, whose connectors would have the same names: merge those mirrors, or give each source its own alias"
              rule: self.mirrors.all(a, !has(a.sourceCluster) || self.mirrors.exists_one(b, has(b.sourceCluster) && a.sourceCluster == b.sourceCluster)) && self.mirrors.all(a, !has(a.source) || self.mirrors.exists_one(b, has(b.source) && a.source.alias == b.source.alias))
          status:
            type: object
            properties:
              replicas:
                type: integer
                description: The Pods that exist.
                format: int32
              autoRestartStatuses:
                type: array
                items:
                  type: object
                  properties:
                    connectorName:
                      type: string
                    count:
                      type: integer
                      format: int32
                    lastRestartTimestamp:
                      type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Ready, NotReady, Warning or ReconciliationPaused.
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    reason:
                      type: string
                    status:
                      type: string
              connectorPlugins:
                type: array
                description: The connector classes that a KafkaConnect has.
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    class:
                      type: string
                    version:
                      type: string
              connectors:
                type: array
                description: A mirror's connectors.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    type:
                      type: string
                    connector:
                      type: object
                      properties:
                        id:
                          type: integer
                          format: int64
                        state:
                          type: string
                        trace:
                          type: string
                          description: The start of the trace.
                        worker_id:
                          type: string
                    lag:
                      type: object
                      properties:
                        complete:
                          type: boolean
                          description: If not, some lag is unknown, and these are lower bounds.
                        records:
                          type: integer
                          description: Offsets that are not yet copied or consumed.
                          format: int64
                        seconds:
                          type: integer
                          description: The age of the oldest of those records.
                          format: int64
                    tasks:
                      type: array
                      description: Of many tasks, those in trouble and as many others as fit.
                      items:
                        type: object
                        properties:
                          id:
                            type: integer
                            format: int64
                          state:
                            type: string
                          trace:
                            type: string
                            description: The start of the trace.
                          worker_id:
                            type: string
              labelSelector:
                type: string
              lag:
                type: object
                description: Of all of a mirror's source connectors.
                properties:
                  complete:
                    type: boolean
                    description: If not, some lag is unknown, and these are lower bounds.
                  records:
                    type: integer
                    description: Offsets that are not yet copied or consumed.
                    format: int64
                  seconds:
                    type: integer
                    description: The age of the oldest of those records.
                    format: int64
              observedGeneration:
                type: integer
                format: int64
              readyReplicas:
                type: integer
                format: int32
              storage:
                type: object
                description: Where the workers keep their state. No other resource may use it.
                properties:
                  bootstrapServers:
                    type: string
                  clusterId:
                    type: string
                  groupId:
                    type: string
                  since:
                    type: string
                    description: When the resource took them up.
                  topics:
                    type: array
                    items:
                      type: string
              url:
                type: string
                description: The workers' REST API.
        required:
        - spec
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkaconnects.klamm.dev
spec:
  group: klamm.dev
  names:
    kind: KafkaConnect
    categories:
    - klamm
    plural: kafkaconnects
    shortNames:
    - klc
    singular: kafkaconnect
  scope: Namespaced
  versions:
  - name: v1
    additionalPrinterColumns:
    - name: Desired
      type: integer
      jsonPath: .spec.replicas
    - name: Workers
      type: integer
      jsonPath: .status.readyReplicas
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            description: A Connect cluster.
            properties:
              version:
                type: string
                description: Informational.
              replicas:
                type: integer
                default: 1
                description: The number of workers.
                format: int32
                minimum: 0
              bootstrapServers:
                type: string
                description: Brokers as HOST:PORT, separated by commas.
                minLength: 1
              authentication:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - tls
                    - plain
                    - scram-sha-256
                    - scram-sha-512
                    - custom
                  certificateAndKey:
                    type: object
                    properties:
                      certificate:
                        type: string
                        description: The Secret's key that holds the certificate chain in PEM.
                      key:
                        type: string
                        description: The Secret's key that holds the private key in PEM.
                      secretName:
                        type: string
                    required:
                    - secretName
                    - certificate
                    - key
                  config:
                    type: object
                    description: "For the type custom: sasl.* and ssl.keystore.* keys."
                    x-kubernetes-preserve-unknown-fields: true
                  passwordSecret:
                    type: object
                    properties:
                      password:
                        type: string
                        description: The Secret's key that holds the password.
                      secretName:
                        type: string
                    required:
                    - secretName
                    - password
                  sasl:
                    type: boolean
                    description: "For the type custom: whether the protocol has SASL."
                  username:
                    type: string
                required:
                - type
                x-kubernetes-validations:
                - message: the type tls needs certificateAndKey
                  rule: self.type != 'tls' || has(self.certificateAndKey)
                - message: this type needs username and passwordSecret
                  rule: self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)
              build:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
              clientRackInitImage:
                type: string
                description: Ignored.
              config:
                type: object
                description: The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
                x-kubernetes-preserve-unknown-fields: true
              configStorageTopic:
                type: string
              groupId:
                type: string
                description: The group that the workers form.
              image:
                type: string
                description: Ignored, since it names an image with Java's worker. See klammImage.
              jmxOptions:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
              jvmOptions:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
              klammImage:
                type: string
                description: The workers' image. By default the one that the operator was given.
              livenessProbe:
                type: object
                properties:
                  failureThreshold:
                    type: integer
                    format: int32
                  initialDelaySeconds:
                    type: integer
                    format: int32
                  periodSeconds:
                    type: integer
                    format: int32
                  successThreshold:
                    type: integer
                    format: int32
                  timeoutSeconds:
                    type: integer
                    format: int32
              logging:
                type: object
                description: Only the root level of inline loggers has an effect.
                properties:
                  type:
                    type: string
                    enum:
                    - inline
                    - external
                  loggers:
                    type: object
                    additionalProperties:
                      type: string
                  valueFrom:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - type
              metricsConfig:
                type: object
                description: Either type opens port 9404, with Klamm's metrics, in the network policy.
                properties:
                  type:
                    type: string
                    enum:
                    - jmxPrometheusExporter
                    - strimziMetricsReporter
                  valueFrom:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  values:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - type
              offsetStorageTopic:
                type: string
              plugins:
                type: array
                description: Java plugins. With any, the default image is the one with a JRE.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9][-_a-z0-9]*$
                    artifacts:
                      type: array
                      description: Their jars share one class loader.
                      items:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                            - image
                            - volume
                          pullPolicy:
                            type: string
                          reference:
                            type: string
                            description: An image that holds only the jars. The cluster must have image volumes.
                          subPath:
                            type: string
                            description: The folder of the image or volume that has the jars.
                          volume:
                            type: string
                            description: The name of one of template.pod.volumes.
                        required:
                        - type
                        x-kubernetes-validations:
                        - message: the type image needs reference, and the type volume needs volume
                          rule: "self.type == 'image' ? has(self.reference) : has(self.volume)"
                      maxItems: 20
                  required:
                  - name
                  - artifacts
                maxItems: 100
              rack:
                type: object
                description: Sets client.rack, for reading from followers.
                properties:
                  type:
                    type: string
                    enum:
                    - topology-label
                    - environment-variable
                  envVarName:
                    type: string
                  topologyKey:
                    type: string
                    description: "A label that Kubernetes copies from a Node to its Pods: topology.kubernetes.io/zone or region, since 1.35."
              readinessProbe:
                type: object
                properties:
                  failureThreshold:
                    type: integer
                    format: int32
                  initialDelaySeconds:
                    type: integer
                    format: int32
                  periodSeconds:
                    type: integer
                    format: int32
                  successThreshold:
                    type: integer
                    format: int32
                  timeoutSeconds:
                    type: integer
                    format: int32
              resources:
                type: object
                properties:
                  claims:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        request:
                          type: string
                      required:
                      - name
                  limits:
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                  requests:
                    type: object
                    additionalProperties:
                      x-kubernetes-int-or-string: true
              statusStorageTopic:
                type: string
              template:
                type: object
                properties:
                  apiService:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      ipFamilies:
                        type: array
                        items:
                          type: string
                      ipFamilyPolicy:
                        type: string
                  buildConfig:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildContainer:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildPod:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  buildServiceAccount:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  clusterRoleBinding:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  connectContainer:
                    type: object
                    properties:
                      env:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                  - name
                          required:
                          - name
                      securityContext:
                        type: object
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          capabilities:
                            type: object
                            properties:
                              add:
                                type: array
                                items:
                                  type: string
                              drop:
                                type: array
                                items:
                                  type: string
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            type: integer
                            format: int64
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            type: integer
                            format: int64
                          seLinuxOptions:
                            type: object
                            properties:
                              type:
                                type: string
                              level:
                                type: string
                              role:
                                type: string
                              user:
                                type: string
                          seccompProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          windowsOptions:
                            type: object
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                  headlessService:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      ipFamilies:
                        type: array
                        items:
                          type: string
                      ipFamilyPolicy:
                        type: string
                  initContainer:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  jmxSecret:
                    type: object
                    description: Ignored.
                    x-kubernetes-preserve-unknown-fields: true
                  pod:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      affinity:
                        type: object
                        properties:
                          nodeAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    preference:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchFields:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - preference
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: object
                                properties:
                                  nodeSelectorTerms:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchFields:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                required:
                                - nodeSelectorTerms
                          podAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    podAffinityTerm:
                                      type: object
                                      properties:
                                        labelSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        matchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        mismatchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        namespaces:
                                          type: array
                                          items:
                                            type: string
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - podAffinityTerm
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                          podAntiAffinity:
                            type: object
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    podAffinityTerm:
                                      type: object
                                      properties:
                                        labelSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        matchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        mismatchLabelKeys:
                                          type: array
                                          items:
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                        namespaces:
                                          type: array
                                          items:
                                            type: string
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                    weight:
                                      type: integer
                                      format: int32
                                  required:
                                  - podAffinityTerm
                                  - weight
                              requiredDuringSchedulingIgnoredDuringExecution:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                      dnsConfig:
                        type: object
                        properties:
                          nameservers:
                            type: array
                            items:
                              type: string
                          options:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                          searches:
                            type: array
                            items:
                              type: string
                      dnsPolicy:
                        type: string
                      enableServiceLinks:
                        type: boolean
                      hostAliases:
                        type: array
                        items:
                          type: object
                          properties:
                            hostnames:
                              type: array
                              items:
                                type: string
                            ip:
                              type: string
                          required:
                          - ip
                      hostUsers:
                        type: boolean
                      imagePullSecrets:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                          required:
                          - name
                      nodeSelector:
                        type: object
                        additionalProperties:
                          type: string
                      priorityClassName:
                        type: string
                      schedulerName:
                        type: string
                      securityContext:
                        type: object
                        properties:
                          appArmorProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          fsGroup:
                            type: integer
                            format: int64
                          fsGroupChangePolicy:
                            type: string
                          runAsGroup:
                            type: integer
                            format: int64
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            type: integer
                            format: int64
                          seLinuxChangePolicy:
                            type: string
                          seLinuxOptions:
                            type: object
                            properties:
                              type:
                                type: string
                              level:
                                type: string
                              role:
                                type: string
                              user:
                                type: string
                          seccompProfile:
                            type: object
                            properties:
                              type:
                                type: string
                              localhostProfile:
                                type: string
                            required:
                            - type
                          supplementalGroups:
                            type: array
                            items:
                              type: integer
                              format: int64
                          supplementalGroupsPolicy:
                            type: string
                          sysctls:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                          windowsOptions:
                            type: object
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                      templatedVolumes:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      terminationGracePeriodSeconds:
                        type: integer
                        format: int64
                      tmpDirSizeLimit:
                        type: string
                      tolerations:
                        type: array
                        items:
                          type: object
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              type: integer
                              format: int64
                            value:
                              type: string
                      topologySpreadConstraints:
                        type: array
                        items:
                          type: object
                          properties:
                            labelSelector:
                              type: object
                              properties:
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        type: array
                                        items:
                                          type: string
                                    required:
                                    - key
                                    - operator
                                matchLabels:
                                  type: object
                                  additionalProperties:
                                    type: string
                            matchLabelKeys:
                              type: array
                              items:
                                type: string
                            maxSkew:
                              type: integer
                              format: int32
                            minDomains:
                              type: integer
                              format: int32
                            nodeAffinityPolicy:
                              type: string
                            nodeTaintsPolicy:
                              type: string
                            topologyKey:
                              type: string
                            whenUnsatisfiable:
                              type: string
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                      volumes:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            configMap:
                              type: object
                              properties:
                                name:
                                  type: string
                                defaultMode:
                                  type: integer
                                  format: int32
                                items:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        type: integer
                                        format: int32
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                optional:
                                  type: boolean
                              required:
                              - name
                            csi:
                              type: object
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                  required:
                                  - name
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  type: object
                                  additionalProperties:
                                    type: string
                              required:
                              - driver
                            emptyDir:
                              type: object
                              properties:
                                medium:
                                  type: string
                                sizeLimit:
                                  x-kubernetes-int-or-string: true
                            image:
                              type: object
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                            persistentVolumeClaim:
                              type: object
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                            secret:
                              type: object
                              properties:
                                defaultMode:
                                  type: integer
                                  format: int32
                                items:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        type: integer
                                        format: int32
                                      path:
                                        type: string
                                    required:
                                    - key
                                    - path
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                          required:
                          - name
                  podDisruptionBudget:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                      maxUnavailable:
                        type: integer
                        description: By default 1.
                        format: int32
                        minimum: 0
                  podSet:
                    type: object
                    description: The StatefulSet.
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                  serviceAccount:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
              tls:
                type: object
                description: Turns TLS on. Without certificates, the image's roots are trusted.
                properties:
                  trustedCertificates:
                    type: array
                    items:
                      type: object
                      properties:
                        certificate:
                          type: string
                          description: The Secret's key that holds certificates in PEM.
                        pattern:
                          type: string
                          description: A glob over the Secret's keys, such as *.crt.
                        secretName:
                          type: string
                      required:
                      - secretName
                      x-kubernetes-validations:
                      - message: set exactly one of certificate and pattern
                        rule: has(self.certificate) != has(self.pattern)
                    maxItems: 100
              tracing:
                type: object
                description: Ignored.
                x-kubernetes-preserve-unknown-fields: true
            required:
            - bootstrapServers
            - groupId
            - configStorageTopic
            - offsetStorageTopic
            - statusStorageTopic
          status:
            type: object
            properties:
              replicas:
                type: integer
                description: The Pods that exist.
                format: int32
              autoRestartStatuses:
                type: array
                items:
                  type: object
                  properties:
                    connectorName:
                      type: string
                    count:
                      type: integer
                      format: int32
                    lastRestartTimestamp:
                      type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Ready, NotReady, Warning or ReconciliationPaused.
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    reason:
                      type: string
                    status:
                      type: string
              connectorPlugins:
                type: array
                description: The connector classes that a KafkaConnect has.
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    class:
                      type: string
                    version:
                      type: string
              connectors:
                type: array
                description: A mirror's connectors.
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    type:
                      type: string
                    connector:
                      type: object
                      properties:
                        id:
                          type: integer
                          format: int64
                        state:
                          type: string
                        trace:
                          type: string
                          description: The start of the trace.
                        worker_id:
                          type: string
                    lag:
                      type: object
                      properties:
                        complete:
                          type: boolean
                          description: If not, some lag is unknown, and these are lower bounds.
                        records:
                          type: integer
                          description: Offsets that are not yet copied or consumed.
                          format: int64
                        seconds:
                          type: integer
                          description: The age of the oldest of those records.
                          format: int64
                    tasks:
                      type: array
                      description: Of many tasks, those in trouble and as many others as fit.
                      items:
                        type: object
                        properties:
                          id:
                            type: integer
                            format: int64
                          state:
                            type: string
                          trace:
                            type: string
                            description: The start of the trace.
                          worker_id:
                            type: string
              labelSelector:
                type: string
              lag:
                type: object
                description: Of all of a mirror's source connectors.
                properties:
                  complete:
                    type: boolean
                    description: If not, some lag is unknown, and these are lower bounds.
                  records:
                    type: integer
                    description: Offsets that are not yet copied or consumed.
                    format: int64
                  seconds:
                    type: integer
                    description: The age of the oldest of those records.
                    format: int64
              observedGeneration:
                type: integer
                format: int64
              readyReplicas:
                type: integer
                format: int32
              storage:
                type: object
                description: Where the workers keep their state. No other resource may use it.
                properties:
                  bootstrapServers:
                    type: string
                  clusterId:
                    type: string
                  groupId:
                    type: string
                  since:
                    type: string
                    description: When the resource took them up.
                  topics:
                    type: array
                    items:
                      type: string
              url:
                type: string
                description: The workers' REST API.
        required:
        - spec
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kafkaconnectors.klamm.dev
spec:
  group: klamm.dev
  names:
    kind: KafkaConnector
    categories:
    - klamm
    plural: kafkaconnectors
    shortNames:
    - klctr
    singular: kafkaconnector
  scope: Namespaced
  versions:
  - name: v1
    additionalPrinterColumns:
    - name: Class
      type: string
      jsonPath: .spec.class
    - name: Max tasks
      type: integer
      jsonPath: .spec.tasksMax
    - name: State
      type: string
      jsonPath: .status.connectorStatus.connector.state
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            description: A connector on the KafkaConnect that the label strimzi.io/cluster or klamm.dev/cluster names.
            properties:
              class:
                type: string
                description: The connector's class.
              version:
                type: string
                description: The version of a Java connector, or a range of them.
              tasksMax:
                type: integer
                format: int32
                minimum: 1
              alterOffsets:
                type: object
                description: Where the annotation connector-offsets=alter finds them.
                properties:
                  fromConfigMap:
                    type: object
                    properties:
                      name:
                        type: string
                    required:
                    - name
                required:
                - fromConfigMap
              autoRestart:
                type: object
                description: Restarts what has failed, after 0, 2, 6, 12 and up to 60 minutes.
                properties:
                  enabled:
                    type: boolean
                    description: By default true.
                  maxRestarts:
                    type: integer
                    description: By default there is no limit.
                    format: int32
                    minimum: 0
              config:
                type: object
                description: The connector's settings, as strings, numbers or booleans.
                x-kubernetes-preserve-unknown-fields: true
              listOffsets:
                type: object
                description: Where the annotation connector-offsets=list puts the offsets.
                properties:
                  toConfigMap:
                    type: object
                    properties:
                      name:
                        type: string
                    required:
                    - name
                required:
                - toConfigMap
              state:
                type: string
                description: By default running.
                enum:
                - running
                - paused
                - stopped
            required:
            - class
          status:
            type: object
            properties:
              tasksMax:
                type: integer
                format: int32
              autoRestart:
                type: object
                properties:
                  connectorName:
                    type: string
                  count:
                    type: integer
                    format: int32
                  lastRestartTimestamp:
                    type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: Ready, NotReady, Warning or ReconciliationPaused.
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    reason:
                      type: string
                    status:
                      type: string
              connectorStatus:
                type: object
                properties:
                  name:
                    type: string
                  type:
                    type: string
                  connector:
                    type: object
                    properties:
                      id:
                        type: integer
                        format: int64
                      state:
                        type: string
                      trace:
                        type: string
                        description: The start of the trace.
                      worker_id:
                        type: string
                  lag:
                    type: object
                    properties:
                      complete:
                        type: boolean
                        description: If not, some lag is unknown, and these are lower bounds.
                      records:
                        type: integer
                        description: Offsets that are not yet copied or consumed.
                        format: int64
                      seconds:
                        type: integer
                        description: The age of the oldest of those records.
                        format: int64
                  tasks:
                    type: array
                    description: Of many tasks, those in trouble and as many others as fit.
                    items:
                      type: object
                      properties:
                        id:
                          type: integer
                          format: int64
                        state:
                          type: string
                        trace:
                          type: string
                          description: The start of the trace.
                        worker_id:
                          type: string
              observedGeneration:
                type: integer
                format: int64
              topics:
                type: array
                description: Those that the connector has used, up to 1,000.
                items:
                  type: string
        required:
        - spec
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.tasksMax
        statusReplicasPath: .status.tasksMax
      status: {}
