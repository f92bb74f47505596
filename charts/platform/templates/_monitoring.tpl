{{/* Whether this chart deploys that part itself. Takes (list $ PART). */}}
{{- define "platform.deploys" -}}
{{- $monitoring := (first .).Values.monitoring }}
{{- if and (get $monitoring (last .)).enabled $monitoring.prometheus.enabled (not $monitoring.stack.enabled) }}true{{ end }}
{{- end }}

{{/* These take (list $ PART). A part has a name of its own, so the platform's selector misses it. */}}
{{- define "platform.part.selector" -}}
app.kubernetes.io/name: pqdns-{{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "platform.part.metadata" -}}
name: pqdns-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "platform.part.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes (list $ PART PORT). */}}
{{- define "platform.part.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "platform.part.metadata" (initial .) | nindent 2 }}
spec:
  selector:
    {{- include "platform.part.selector" (initial .) | nindent 4 }}
  ports:
    - {name: http, port: {{ last . }}, targetPort: http}
{{- end }}

{{/* Where browsers reach Grafana, if that is known. */}}
{{- define "platform.grafanaUrl" -}}
{{- $forwarded := include "platform.deploys" (list . "grafana") | empty | ternary "" "http://localhost:3000" }}
{{- .Values.monitoring.grafana.url | default $forwarded }}
{{- end }}

{{- define "platform.scraped" -}}
- {name: service, app: {{ include "platform.name" . }}, port: http}
- {name: cells, app: pqdns-scenario, port: metrics}
{{- end }}

{{- define "platform.prometheus.config" -}}
{{- $namespace := .Release.Namespace -}}
global:
  scrape_interval: {{ .Values.monitoring.interval }}
scrape_configs:
  {{- range $job := include "platform.scraped" . | fromYamlArray }}
  - job_name: pqdns-{{ $job.name }}
    {{- if eq $job.name "service" }}
    authorization: {credentials_file: /etc/pqdns/token}
    {{- end }}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [{{ quote $namespace }}]}
        selectors: [{role: pod, label: app.kubernetes.io/name={{ $job.app }}}]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_phase, __meta_kubernetes_pod_container_port_name]
        regex: Running;{{ $job.port }}
        action: keep
      # A later round's pod may get the same address.
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
  {{- end }}
{{- end }}
