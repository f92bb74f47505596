{{- $part := list . "grafana" }}
{{- if include "platform.deploys" $part }}
{{- $own := .Values.monitoring.grafana }}
{{- if not $own.existingSecret }}
{{- $kept := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "pqdns-grafana") }}
# Made at the first install, and kept through upgrades.
apiVersion: v1
kind: Secret
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
data:
  password: {{ $kept | default (randAlphaNum 32 | b64enc) | quote }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
data:
  datasources.yaml: |
    apiVersion: 1
    datasources:
      - name: Prometheus
        type: prometheus
        uid: pqdns-prometheus
        access: proxy
        url: http://pqdns-prometheus:9090
        isDefault: true
        editable: false
        jsonData: {timeInterval: {{ .Values.monitoring.interval }}}
  dashboards.yaml: |
    apiVersion: 1
    providers:
      - name: pqdns
        type: file
        allowUiUpdates: false
        options: {path: /etc/pqdns/dashboards}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "platform.part.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platform.part.selector" $part | nindent 8 }}
      annotations:
        # Grafana reads its data sources only when it starts.
        pqdns.dev/interval: {{ .Values.monitoring.interval }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "platform.pod" (list . 472) | nindent 6 }}
      containers:
        - name: grafana
          image: {{ quote $own.image }}
          env:
            - name: GF_SECURITY_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $own.existingSecret | default "pqdns-grafana" | quote }}, key: password}
            - {name: GF_SERVER_ROOT_URL, value: {{ include "platform.grafanaUrl" . | quote }}}
            - {name: GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH, value: /etc/pqdns/dashboards/pqdns-live.json}
            - {name: GF_ANALYTICS_REPORTING_ENABLED, value: "false"}
            - {name: GF_ANALYTICS_CHECK_FOR_UPDATES, value: "false"}
            # It would stop its bundled data sources to update them, and fail on a read-only root.
            - {name: GF_PLUGINS_PREINSTALL_DISABLED, value: "true"}
            - {name: GF_PLUGINS_PREINSTALL_AUTO_UPDATE, value: "false"}
          ports:
            - {name: http, containerPort: 3000}
          readinessProbe:
            httpGet: {path: /api/health, port: http}
          resources: {{ toJson $own.resources }}
          {{- include "platform.container" . | nindent 10 }}
          volumeMounts:
            - {name: datasources, mountPath: /etc/grafana/provisioning/datasources, readOnly: true}
            - {name: providers, mountPath: /etc/grafana/provisioning/dashboards, readOnly: true}
            - {name: dashboards, mountPath: /etc/pqdns/dashboards, readOnly: true}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: datasources
          configMap: {name: pqdns-grafana, items: [{key: datasources.yaml, path: pqdns.yaml}]}
        - name: providers
          configMap: {name: pqdns-grafana, items: [{key: dashboards.yaml, path: pqdns.yaml}]}
        - {name: dashboards, configMap: {name: pqdns-dashboards}}
        - {name: data, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
---
{{ include "platform.part.service" (append $part 3000) }}
{{- end }}
