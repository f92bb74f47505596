{{- $schedule := .Values.schedule }}
{{- if $schedule.cron }}
{{- $scenario := $schedule.scenario | default "nightly" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "platform.part.metadata" (list . "schedule") | nindent 2 }}
spec:
  schedule: {{ quote $schedule.cron }}
  timeZone: {{ quote $schedule.timeZone }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "platform.part.selector" (list . "schedule") | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          {{- include "platform.pod" (list . 65532) | nindent 10 }}
          containers:
            - name: schedule
              {{- include "platform.image" . | nindent 14 }}
              # By the Service's address, so that it needs no cluster DNS.
              command: [python, -m, pqdns_api.scheduled, $(PQDNS_PLATFORM_DASHBOARD_SERVICE_HOST), "8000"]
              {{- /* Kubernetes would expand $(NAME) in the scenario too. */}}
              args: [{{ kindIs "string" $scenario | ternary $scenario (toJson $scenario) | replace "$" "$$" | toJson }}]
              env:
                - name: PQDNS_TOKEN
                  valueFrom:
                    secretKeyRef: {name: {{ include "platform.tokenSecret" . | quote }}, key: token}
              resources:
                requests: {cpu: 10m, memory: 128Mi}
                limits: {memory: 512Mi}
              {{- include "platform.container" . | nindent 14 }}
{{- end }}
