{{/*
The scenario's impairments: one object for each pod and device, as pods/chaos.py
has them. The Job resumes them once the nodes have made those devices and DNSSEC is checked.
*/}}
{{- define "scenario.chaosDuration" -}}
{{- $micro := div (add (int64 .) 500) 1000 }}
{{- if mod $micro 1000 }}{{ $micro }}us{{ else }}{{ div $micro 1000 }}ms{{ end }}
{{- end }}

{{- if and (not (include "scenario.isStudy" .)) (eq (include "scenario.impairment" .) "chaos-mesh") }}
{{- $effects := list }}
{{- range $peer, $link := include "scenario.links" . | fromJson }}
  {{- $effect := dict }}{{ $bytes := int64 $link.bandwidth }}{{ $rate := printf "%dbit" (mul $bytes 8) }}
  {{- if ne $link.delay "0" }}
    {{- $_ := set $effect "delay" (dict "latency" (include "scenario.chaosDuration" $link.delay) "jitter" (include "scenario.chaosDuration" $link.jitter) "correlation" "0") }}
  {{- end }}
  {{- if ne $link.loss "0" }}{{ $_ := set $effect "loss" (dict "loss" $link.loss "correlation" "0") }}{{ end }}
  {{- if $effect }}
    {{- $_ := set $effect "action" "netem" }}
    {{- if $bytes }}{{ $_ := set $effect "rate" (dict "rate" $rate) }}{{ end }}
  {{- else if $bytes }}
    {{- $effect = dict "action" "bandwidth" "bandwidth" (dict "rate" $rate "limit" 33554432 "buffer" (max (add $link.mtu 100) (div $bytes 1000))) }}
  {{- end }}
  {{- if $effect }}
    {{- $_ := set $effect "device" (print "link-" $peer) }}
    {{- $effects = concat $effects (list (list "resolver" (print "from-" $peer) $effect) (list $peer (print "to-" $peer) $effect)) }}
  {{- end }}
{{- end }}
{{- $middlebox := .Values.middlebox | default dict }}
{{- $share := include "scenario.percentage" (list dict "middlebox.rate" (hasKey $middlebox "rate" | ternary $middlebox.rate "100%")) }}
{{- if and $middlebox.drop (ne (toString $middlebox.drop) "none") (ne $share "0") }}
  {{- range print "resolver " (include "scenario.servers" .) | splitList " " }}
    {{- $effects = append $effects (list . (print "drop-" .) (dict "action" "loss" "device" "middlebox" "loss" (dict "loss" $share "correlation" "0"))) }}
  {{- end }}
{{- end }}
{{- range $effects }}
---
apiVersion: chaos-mesh.org/v1alpha1
kind: NetworkChaos
metadata:
  name: {{ print (include "scenario.prefix" $) "-" (index . 1) (include "scenario.suffix" $) | quote }}
  labels:
    {{- include "scenario.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ first . }}
  annotations:
    experiment.chaos-mesh.org/pause: "true"
    # Its pod goes with it, so nothing needs restoring, and a failed injection must not hold it.
    chaos-mesh.chaos-mesh.org/cleanFinalizer: forced
spec:
  mode: all
  direction: to
  selector:
    namespaces: [{{ quote $.Release.Namespace }}]
    labelSelectors:
      {{- include "scenario.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ first . }}
      pqdns.dev/revision: {{ quote $.Release.Revision }}
  {{- toYaml (last .) | nindent 2 }}
{{- end }}
{{- end }}
