apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "klamm.name" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "klamm.labels" . | nindent 4 }}
rules:
  # Make the Lease that elects the leader. Kubernetes cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # Take, renew and release that Lease, and no other.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "klamm.name" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "klamm.name" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "klamm.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "klamm.name" . }}-lease
subjects:
  - {{ include "klamm.subject" . | indent 4 | trim }}
