{{- define "muster.jobRules" }}
- apiGroups: [muster.dev]
  resources: [trainingjobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [muster.dev]
  resources: [sweeps]
  verbs: [get, list, watch]
# An owner reference that blocks deletion takes the right to update finalizers.
- apiGroups: [muster.dev]
  resources: [trainingjobs/status, trainingjobs/finalizers, sweeps/status, sweeps/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [services, secrets]
  verbs: [create]
# The logs of pods that have ended. RBAC cannot limit this to muster's own.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, get]
# It may not delete them, for they hold the models.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [create, get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
# A launch's place in a queue goes when the launch does.
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, delete]
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [create, delete]
{{- end }}

{{- define "muster.ownRules" }}
# RBAC cannot limit create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "muster.fullname" . | quote }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "muster.fullname" . }}-key]
  verbs: [get]
{{- end }}

{{- define "muster.storageRules" }}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list]
{{- end }}

{{- define "muster.reviewRules" }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "muster.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "muster.labels" . | nindent 4 }}
---
{{ include "muster.grant" (dict "root" . "purpose" "jobs" "namespace" .Values.watchNamespace "rules" (include "muster.jobRules" .)) }}
---
{{ include "muster.grant" (dict "root" . "purpose" "own" "namespace" .Release.Namespace "rules" (include "muster.ownRules" .)) }}
{{- if ne .Values.rbac.listStorageClasses false }}
---
{{ include "muster.grant" (dict "root" . "purpose" "storage" "rules" (include "muster.storageRules" .)) }}
{{- end }}
{{- if .Values.rbac.reviewCallers }}
---
{{ include "muster.grant" (dict "root" . "purpose" "reviews" "rules" (include "muster.reviewRules" .)) }}
{{- end }}
