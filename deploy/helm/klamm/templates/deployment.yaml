{{- if and .Values.watchAllNamespaces .Values.watchNamespace }}
{{- fail "set either watchNamespace or watchAllNamespaces, not both" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "klamm.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "klamm.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "klamm.name" . }}
      # No runAsUser: the image has a numeric user, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "klamm.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - --log-format
            - json
            - --log-level
            - {{ .Values.logLevel }}
            - operator
            - --image
            - {{ include "klamm.image" . | quote }}
            {{- with .Values.javaImage }}
            - --java-image
            - {{ quote . }}
            {{- end }}
            - --listen
            - "[::]:8080"
            - --interval
            - {{ .Values.intervalSeconds | int | quote }}
            - --lease
            - {{ include "klamm.name" . }}
            - --lease-seconds
            - {{ .Values.leaseSeconds | int | quote }}
            {{- if .Values.watchAllNamespaces }}
            - --all-namespaces
            {{- else }}
            - --namespace
            - {{ include "klamm.watchNamespace" . | quote }}
            {{- end }}
            {{- with .Values.image.pullPolicy }}
            - --image-pull-policy
            - {{ . }}
            {{- end }}
            {{- range .Values.imagePullSecrets }}
            - --image-pull-secret
            - {{ .name | quote }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /health
              port: http
          livenessProbe:
            httpGet:
              path: /metrics
              port: http
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}:
        {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
