{{- define "muster.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{- define "muster.fullname" -}}
{{- $name := include "muster.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside the release's namespace, where releases of the same name could clash. */}}
{{- define "muster.qualifiedName" -}}
{{ include "muster.fullname" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "muster.selectorLabels" -}}
app.kubernetes.io/name: {{ include "muster.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "muster.labels" -}}
{{ include "muster.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* A role and its binding to the operator. With no namespace, both are cluster-wide. */}}
{{- define "muster.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "muster.grantMetadata" . | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "muster.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "muster.qualifiedName" .root }}:{{ .purpose }}
subjects:
  - kind: ServiceAccount
    name: {{ include "muster.fullname" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "muster.grantMetadata" -}}
name: {{ include "muster.qualifiedName" .root }}:{{ .purpose }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "muster.labels" .root | nindent 2 }}
{{- end }}
