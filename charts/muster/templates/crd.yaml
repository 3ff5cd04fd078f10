{{- /* Helm never upgrades what is in crds/. Deleting a CRD would delete every job, so they are kept. */}}
{{- if .Values.crds.enabled }}
{{- range list "trainingjob" "sweep" }}
{{- $crd := $.Files.Get (printf "files/%s.crd.yaml" .) | fromYaml }}
{{- $labels := include "muster.labels" $ | fromYaml }}
{{- $metadata := dict "labels" $labels "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
