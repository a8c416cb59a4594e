{{- $kind := ternary "ClusterRole" "Role" (.Values.watchAllNamespaces | default false) }}
{{- /* Releases of one name in two namespaces must not collide outside them. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "klamm.name" .) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if not .Values.watchAllNamespaces }}
  namespace: {{ include "klamm.watchNamespace" . | quote }}
  {{- end }}
  labels:
    {{- include "klamm.labels" . | nindent 4 }}
rules:
  # Follow the resources, and remove an annotation once its request is carried out.
  - apiGroups: [klamm.dev]
    resources: [kafkamirrormaker2s, kafkaconnects, kafkaconnectors]
    verbs: [get, list, watch, patch]
  # Report on them.
  - apiGroups: [klamm.dev]
    resources: [kafkamirrormaker2s/status, kafkaconnects/status, kafkaconnectors/status]
    verbs: [patch]
  # Run the workers and follow their rollout. Server-side apply needs both create and patch.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch]
  # Give the workers their addresses, their settings and an account of their own. List and alter offsets.
  - apiGroups: [""]
    resources: [services, configmaps, serviceaccounts]
    verbs: [get, create, patch]
  # Limit how many workers a drain of nodes takes at once.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, patch]
  # Limit who reaches the workers' API, and remove a policy that is no longer wanted.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, patch, delete]
  # Read the Secrets that a resource names, to roll the workers when one changes.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # Find the workers, and replace one that a rollout is stuck on.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  # Learn why a worker does not start, where only an event says so.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Record what the operator did, and count repeats.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if not .Values.watchAllNamespaces }}
  namespace: {{ include "klamm.watchNamespace" . | quote }}
  {{- end }}
  labels:
    {{- include "klamm.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - {{ include "klamm.subject" . | indent 4 | trim }}
