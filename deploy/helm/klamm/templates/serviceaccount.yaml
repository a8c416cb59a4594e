apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
