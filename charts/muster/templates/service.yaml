apiVersion: v1
kind: Service
metadata:
  name: {{ include "muster.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  selector: {{- include "muster.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 8470
      targetPort: http
