{{- with .Values.podTemplate }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "muster.fullname" $ }}-defaults
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "muster.labels" $ | nindent 4 }}
data:
  podTemplate.yaml: {{ toYaml . | quote }}
{{- end }}
