{{- $fullname := include "muster.fullname" . }}
{{- $certificate := (.Values.tls | default dict).secretName }}
{{- $template := .Values.podTemplate }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if $template }}
{{- $_ := set $annotations "muster.dev/pod-template" (toYaml $template | sha256sum) }}
{{- end }}
{{- $image := printf "%s:%s" .Values.image.repository .Values.image.tag -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $fullname }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "muster.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "muster.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $fullname }}
      # A Service called muster would set MUSTER_* variables.
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if or $certificate $template }}
      volumes:
        {{- with $certificate }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- if $template }}
        - name: defaults
          configMap:
            name: {{ $fullname }}-defaults
        {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --listen
            - "*:8470"
            - --agent-image
            - {{ quote $image }}
            - --train-image
            - "{{ .Values.trainImage.repository }}:{{ .Values.trainImage.tag }}"
            - --image-pull-policy
            - {{ .Values.image.pullPolicy }}
            - --gpu-resource
            - {{ quote .Values.gpuResource }}
            - --report-to
            - http://{{ $fullname }}.{{ .Release.Namespace }}.svc:8470
            - --lease
            - {{ quote $fullname }}
            {{- with .Values.watchNamespace }}
            - --namespace
            - {{ quote . }}
            {{- end }}
            {{- with .Values.metrics }}
            - --max-measured-jobs
            - {{ .maxJobs | int | quote }}
            {{- end }}
            {{- if $template }}
            - --pod-template
            - /etc/muster/defaults/podTemplate.yaml
            {{- end }}
            {{- if $certificate }}
            - --tls-cert
            - /etc/muster/tls/tls.crt
            - --tls-key
            - /etc/muster/tls/tls.key
            {{- end }}
          {{- if or $certificate $template }}
          volumeMounts:
            {{- if $certificate }}
            - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
            {{- end }}
            {{- if $template }}
            - {name: defaults, mountPath: /etc/muster/defaults, readOnly: true}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8470
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
