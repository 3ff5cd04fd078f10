{{- /* Helm never upgrades what is in crds/. Deleting the CRD would delete every job, so it is kept. */}}
{{- if .Values.crds.enabled }}
{{- $crd := .Files.Get "files/trainingjob.crd.yaml" | fromYaml }}
{{- $labels := include "muster.labels" . | fromYaml }}
{{- $metadata := dict "labels" $labels "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
