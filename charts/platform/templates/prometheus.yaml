{{- $part := list . "prometheus" }}
{{- if include "platform.deploys" $part }}
{{- $own := .Values.monitoring.prometheus }}
{{- $config := include "platform.prometheus.config" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
data:
  prometheus.yml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "platform.part.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platform.part.selector" $part | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config }}
    spec:
      serviceAccountName: pqdns-prometheus
      enableServiceLinks: false
      {{- include "platform.pod" (list . 65534) | nindent 6 }}
      containers:
        - name: prometheus
          image: {{ quote $own.image }}
          args:
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time={{ $own.retention }}
            - --storage.tsdb.retention.size={{ $own.retentionSize }}
          ports:
            - {name: http, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 5
          resources: {{ toJson $own.resources }}
          {{- include "platform.container" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus, readOnly: true}
            - {name: token, mountPath: /etc/pqdns, readOnly: true}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: config, configMap: {name: pqdns-prometheus}}
        - name: token
          secret:
            secretName: {{ include "platform.tokenSecret" . | quote }}
            items: [{key: metrics-token, path: token}]
        - name: data
          {{- with $own.existingClaim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
{{ include "platform.part.service" (append $part 9090) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "platform.part.metadata" $part | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pqdns-prometheus}
subjects:
  - {kind: ServiceAccount, name: pqdns-prometheus, namespace: {{ quote .Release.Namespace }}}
{{- end }}
