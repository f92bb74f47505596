{{- if .Values.monitoring.stack.enabled }}
{{- range $job := include "platform.scraped" . | fromYamlArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "platform.part.metadata" (list $ $job.name) | nindent 2 }}
    {{- with $.Values.monitoring.stack.podMonitorLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $job.app }}}
  podMetricsEndpoints:
    - port: {{ $job.port }}
      interval: {{ $.Values.monitoring.interval }}
      {{- if eq $job.name "service" }}
      authorization:
        credentials: {name: {{ include "platform.tokenSecret" $ | quote }}, key: metrics-token}
      {{- end }}
{{- end }}
{{- end }}
