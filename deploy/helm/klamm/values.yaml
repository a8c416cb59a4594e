# The image of the operator and, unless a resource names another, of its workers.
image:
  # No public registry has one. Build deploy/Containerfile and push it to your own.
  repository: klamm
  # Empty means the chart's appVersion.
  tag: ""
  # Always, IfNotPresent or Never. Empty leaves the choice to Kubernetes.
  pullPolicy: ""

# The whole name of the image for workers with Java plugins. Empty means the one above, with -java after its tag.
javaImage: ""

# Secrets for pulling the image, each as `- name: NAME`. Workers use the same names, so the Secrets
# must also exist in every namespace that has workers.
imagePullSecrets: []

# One replica leads, and the others stand by.
replicas: 1

# The namespace whose resources the operator serves. Empty means the release's.
watchNamespace: ""
# Serve every namespace instead. This lets the operator read any Secret in the cluster.
watchAllNamespaces: false

# How often each resource is reconciled when nothing changes.
intervalSeconds: 15
# How long a standby waits for a leader that has gone silent.
leaseSeconds: 15

# error, warn, info or debug.
logLevel: info

# The rest applies to the operator's Pods, and not to the workers.
resources: {}
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
