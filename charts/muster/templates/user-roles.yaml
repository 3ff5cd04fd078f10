{{- if .Values.rbac.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "muster.qualifiedName" . }}:view
  labels:
    {{- include "muster.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [muster.dev]
    resources: [trainingjobs, trainingjobs/status, sweeps, sweeps/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "muster.qualifiedName" . }}:edit
  labels:
    {{- include "muster.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [muster.dev]
    resources: [trainingjobs, sweeps]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
