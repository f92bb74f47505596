{{- $name := printf "%s-dashboard" (include "platform.name" .) }}
# Apart from the operator's Service, so that exposing this one does not expose that one.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "platform.labels" . | nindent 4 }}
    app.kubernetes.io/component: dashboard
spec:
  type: {{ .Values.dashboard.serviceType }}
  selector:
    {{- include "platform.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8000
      targetPort: http
{{- if not .Values.dashboard.existingSecret }}
{{- $kept := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (include "platform.name" .)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "platform.metadata" . | nindent 2 }}
data:
  # Made once: an upgrade keeps them. The second opens /metrics alone.
  {{- range list "token" "metrics-token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
