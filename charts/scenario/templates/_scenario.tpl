{{/* What the templates need to know of the scenario. The pods read all of it with pqdns's own model. */}}

{{/* Not empty if the scenario has many cells, and so is the operator's to run. */}}
{{- define "scenario.isStudy" -}}
{{- if or .Values.matrix .Values.include }}true{{ end }}
{{- end }}

{{/* The scenario as JSON. */}}
{{- define "scenario.document" -}}
{{- $document := omit .Values "global" | deepCopy }}
{{- $_ := set $document "name" (hasKey .Values "name" | ternary .Values.name .Release.Name) }}
{{- toJson $document }}
{{- end }}

{{/* Refuses the quantities and inputs that the command line would refuse, or that cannot reach a pod. */}}
{{- define "scenario.check" -}}
{{- $model := .Files.Get "files/model.json" | fromJson }}
{{- $kinds := dict "workload.timeout" "duration" "workload.interval" "duration" "workload.duration" "duration" "workload.generated.duration" "duration" "workload.ramp.step" "duration" "workload.traffic" "input" "zones.signedShare" "percentage" "middlebox.rate" "percentage" }}
{{- $_ := set $kinds "modelled.verifyTime" "duration" }}
{{- if .Values.plugin }}{{ fail "plugin: pods cannot load a plug-in; run it with the local backend, or describe it under `modelled`" }}{{ end }}
{{- range list "resolver" "zones" "zones.root" "zones.tld" "zones.sld" }}
  {{- $_ := set $kinds (print . ".software") "software" }}
{{- end }}
{{- range list "" "client." "root." "tld." "sld." }}
  {{- $at := print "network." . }}
  {{- $kinds = merge $kinds (dict (print $at "delay") "duration" (print $at "jitter") "duration" (print $at "bandwidth") "bandwidth" (print $at "loss") "percentage") }}
{{- end }}
{{- range list "root" "tld" "sld" }}
  {{- $kinds = merge $kinds (dict (printf "zones.%s.ttl" .) "ttl" (printf "zones.%s.file" .) "input") }}
{{- end }}
{{- range $path, $kind := $kinds }}
  {{- $value := $.Values }}
  {{- range splitList "." $path }}
    {{- if not (kindIs "invalid" $value) }}{{ $value = index $value . }}{{ end }}
  {{- end }}
  {{- if kindIs "invalid" $value }}
  {{- else if eq $kind "software" }}
    {{- if ne $value $model.software }}{{ fail (printf "%s: the Kubernetes images have only %s; run %s with the local backend" $path $model.software $value) }}{{ end }}
  {{- else if ne $kind "input" }}
    {{- $_ := include (print "scenario." $kind) (list $model $path $value) }}
  {{- else if not (regexMatch `^(builtin|store):` $value) }}
    {{- fail (printf "%s: pods cannot read the path %q; run `pqdns upload FILE` and give the store:ID that it prints" $path $value) }}
  {{- else if and (hasPrefix "store:" $value) (not (or $.Values.kubernetes.store (include "scenario.isStudy" $))) }}
    {{- fail (printf "%s: only the operator has the uploads; use `pqdns run --backend kubernetes`, or give the scenario a matrix" $path) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The servers, with spaces between, as Settings.servers has them. */}}
{{- define "scenario.servers" -}}
{{- $defaults := (.Files.Get "files/model.json" | fromJson).defaults }}
{{- $workload := .Values.workload | default dict }}{{ $zones := .Values.zones | default dict }}
{{- $implied := or $workload.traffic (kindIs "map" $workload.ramp) | empty | ternary "probe" "replay" }}
{{- $replays := ne ($workload.kind | default $implied) "probe" -}}
root
{{- range $level := list "tld" "sld" }} {{ $level }}
  {{- $key := eq $level "tld" | ternary "tldServers" "servers" }}
  {{- $count := $replays | ternary (get $zones $key | default (get $defaults.zones $key)) 1 }}
  {{- range untilStep 2 (add1 $count | int) 1 }} {{ $level }}{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* JSON: for each peer {delay, jitter, bandwidth, loss, mtu}, as text in the units of _units.tpl. */}}
{{- define "scenario.links" -}}
{{- $model := .Files.Get "files/model.json" | fromJson }}
{{- $network := .Values.network | default dict }}{{ $links := dict }}
{{- range $peer := print "client " (include "scenario.servers" .) | splitList " " }}
  {{- $link := dict "delay" "0" "jitter" "0" "bandwidth" "0" "loss" "0" "mtu" 1500 }}
  {{- $shared := eq $peer "client" | ternary (omit $network "loss") $network }}
  {{- range $given := list $shared (get $network (trimAll "0123456789" $peer) | default dict) }}
    {{- range $key, $kind := dict "delay" "duration" "jitter" "duration" "bandwidth" "bandwidth" "loss" "percentage" }}
      {{- if hasKey $given $key }}
        {{- $_ := set $link $key (include (print "scenario." $kind) (list $model (print "network." $key) (index $given $key))) }}
      {{- end }}
    {{- end }}
    {{- $_ := set $link "mtu" ($given.mtu | default $link.mtu) }}
  {{- end }}
  {{- if gt (float64 $link.delay) 5e9 }}{{ fail (printf "network: the %s link's delay is over 5s" $peer) }}{{ end }}
  {{- if gt (float64 $link.jitter) (float64 $link.delay) }}{{ fail (printf "network: the %s link's jitter is larger than its delay" $peer) }}{{ end }}
  {{- if gt (float64 $link.loss) 50.0 }}{{ fail (printf "network: the %s link's loss is over 50%%" $peer) }}{{ end }}
  {{- $_ := set $links $peer $link }}
{{- end }}
{{- toJson $links }}
{{- end }}

{{/* The transport of the sidecar on one side, if it has one. Takes (list $ "resolver"|"servers"). */}}
{{- define "scenario.sidecar" -}}
{{- $values := (first .).Values }}{{ $side := last . }}
{{- $model := (first .).Files.Get "files/model.json" | fromJson }}
{{- $name := $values.transport | default $model.defaults.transport }}
{{- $transport := get $model.transports $name }}
{{- $size := $values.maxUdpSize | default $model.defaults.maxUdpSize | int }}
{{- if lt $size (int $transport.minUdpSize) }}
  {{- fail (printf "maxUdpSize must be at least %v with %s" $transport.minUdpSize $name) }}
{{- end }}
{{- $deployed := has (($values.sidecar).side | default $model.defaults.sidecar.side) (list "both" $side) }}
{{- if and (get $transport $side) (or $deployed (not $transport.deployable)) }}{{ $name }}
{{- else if and (eq $side "servers") (gt $size (int $model.serverMaxUdpSize)) }}tcp-fresh
{{- end }}
{{- end }}

{{- define "scenario.impairment" -}}
{{- $asked := .Values.kubernetes.impairment }}
{{- if ne $asked "auto" }}{{ $asked }}
{{- else if .Capabilities.APIVersions.Has "chaos-mesh.org/v1alpha1/NetworkChaos" }}chaos-mesh
{{- else }}builtin
{{- end }}
{{- end }}
