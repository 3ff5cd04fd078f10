{{- $metrics := .Values.metrics | default dict }}
{{- $monitor := $metrics.serviceMonitor | default dict }}
{{- $rules := $metrics.rules | default dict }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "muster.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "muster.labels" . | fromYaml) ($monitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "muster.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $monitor.interval }}
      # Or a job's `namespace` would become the operator's.
      honorLabels: true
{{- end }}
{{- if $rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "muster.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "muster.labels" . | fromYaml) ($rules.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- $job := "{{ $labels.namespace }}/{{ $labels.trainingjob }}" }}
  {{- $why := "`kubectl describe tj -n {{ $labels.namespace }} {{ $labels.trainingjob }}`" }}
  groups:
    - name: muster
      # `max by` keeps an alert's clock running when another replica takes over.
      rules:
        - alert: MusterJobStalled
          expr: max by (namespace, trainingjob) (muster_job_stalled) == 1
          for: {{ $rules.stalledFor }}
          labels: {severity: warning}
          annotations:
            summary: "The job {{ $job }} is stalled."
            description: "{{ $why }} names the rank and the line."
        - alert: MusterJobFailed
          expr: max by (namespace, trainingjob, reason) (muster_job_phase{phase="Failed"}) == 1
          labels: {severity: warning}
          annotations:
            summary: "The job {{ $job }} has failed: {{ "{{ $labels.reason }}" }}."
            description: "{{ $why }} has the verdict."
        - alert: MusterJobPending
          expr: max by (namespace, trainingjob) (muster_job_phase{phase="Pending"}) == 1
          for: {{ $rules.pendingFor }}
          labels: {severity: info}
          annotations:
            summary: "The job {{ $job }} has not started."
            description: "{{ $why }} says what it waits for."
        - alert: MusterOperatorAbsent
          expr: absent(muster_operator_leading{namespace={{ .Release.Namespace | quote }}} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No replica of muster's operator in {{ .Release.Namespace }} is acting."
            description: "Running jobs go on. No job starts, or is launched again."
{{- end }}
