{{/* The name of the Deployment, the ServiceAccount and the Lease. */}}
{{- define "klamm.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "klamm.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "klamm.watchNamespace" -}}
{{ .Values.watchNamespace | default .Release.Namespace }}
{{- end }}

{{- define "klamm.selector" -}}
app.kubernetes.io/name: klamm-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "klamm.labels" -}}
{{ include "klamm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of what lives in the release's namespace under the operator's name. */}}
{{- define "klamm.metadata" -}}
name: {{ include "klamm.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "klamm.labels" . | nindent 2 }}
{{- end }}

{{- define "klamm.subject" -}}
kind: ServiceAccount
name: {{ include "klamm.name" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}
