{{/*
JSON: the Topology's nodes, each {role, software, sidecar}. The operator gives them. For a cell that
is installed by hand they are worked out here, as testbed/pqdns/plan/topology.py does.
*/}}
{{- define "scenario.topology" -}}
{{- if .Values.kubernetes.topology }}{{ toJson .Values.kubernetes.topology }}
{{- else }}
{{- $model := .Files.Get "files/model.json" | fromJson }}{{ $defaults := $model.defaults }}
{{- $workload := .Values.workload | default dict }}{{ $zones := .Values.zones | default dict }}
{{- $implied := or $workload.traffic (kindIs "map" $workload.ramp) | empty | ternary "probe" "replay" }}
{{- $replays := ne ($workload.kind | default $implied) "probe" }}
{{- $servers := $zones.servers | default $defaults.zones.servers | toString }}
{{- if and $replays (or (eq $servers "auto") (gt (int $servers) 64)) }}
  {{- fail "zones.servers: a pod has one address, so a cluster cannot hold the hosting model's population, or over 64 servers; set it to a number such as 8, or use the local backend" }}
{{- end }}
{{- if and $replays (gt (int ($zones.tldServers | default 0)) 64) }}
  {{- fail "zones.tldServers: a pod has one address, so a cluster holds 64; use the local backend" }}
{{- end }}
{{- $software := (.Values.resolver).software | default $model.software }}
{{- $resolver := dict "role" "resolver" "software" $software "sidecar" (include "scenario.sidecar" (list . $software "resolver") | default nil) }}
{{- $nodes := dict "resolver" $resolver "client" (dict "role" "client" "software" nil "sidecar" nil) }}
{{- range $level, $key := dict "root" "" "tld" "tldServers" "sld" "servers" }}
  {{- $software := (get $zones $level | default dict).software | default $zones.software | default $model.software }}
  {{- $server := dict "role" "server" "software" $software "sidecar" (include "scenario.sidecar" (list $ $software "servers") | default nil) }}
  {{- $_ := set $nodes $level $server }}
  {{- $count := (get $zones $level | default dict).nameServers | default 1 }}
  {{- if and $replays $key }}{{ $count = get $zones $key | default (max 2 $count) }}{{ end }}
  {{- range untilStep 2 (add1 $count | int) 1 }}{{ $_ := set $nodes (print $level .) $server }}{{ end }}
{{- end }}
{{- toJson $nodes }}
{{- end }}
{{- end }}

{{/* The transport of the sidecar on one side, if it has one. Takes (list $ SOFTWARE "resolver"|"servers"). */}}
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
{{- $sigtag := include "scenario.sigtag" (first .) }}
{{- $needed := or $sigtag (and (eq $side "servers") (gt $size (int $model.serverMaxUdpSize))) }}
{{- /* The one case in which a product speaks a stream itself is written out for each side. */}}
{{- $streams := merge (deepCopy ($values.streams | default dict)) (dict "by" "auto") }}
{{- $suits := ternary (dict "by" "auto") (dict "by" "auto" "keyExchange" "x25519" "resumption" "1-rtt") (eq $side "resolver") }}
{{- $keys := ternary (pick $streams "by" "idle" "pool" "firstContact") (pick $streams "by" "keyExchange" "resumption" "ticketLifetime") (eq $side "resolver") }}
{{- $itself := and (not $needed) (deepEqual $keys $suits) (has (index . 1) (get $transport.spokenBy $side)) }}
{{- if and (get $transport $side) (not $itself) (or $deployed (not $transport.deployable)) }}{{ $name }}
{{- else if and (eq $side "servers") $needed }}tcp-fresh
{{- else if $sigtag }}native
{{- end }}
{{- end }}

{{/* Not empty if a key has Merkle tree ladders, and sidecars are to speak SigTag. */}}
{{- define "scenario.sigtag" -}}
{{- $model := .Files.Get "files/model.json" | fromJson }}
{{- if dig "sigtag" $model.defaults.mtl.sigtag (.Values.mtl | default dict) }}
{{- range $level := list "root" "tld" "sld" }}
  {{- $zone := get ($.Values.zones | default dict) $level | default dict }}
  {{- $own := $zone.algorithm | default $.Values.algorithm | default $model.defaults.algorithm }}
  {{- $keys := list (dict "algorithm" ($zone.ksk | default $own)) (dict "algorithm" ($zone.zsk | default $own)) }}
  {{- range $zone.keyset | default $keys }}{{ if has .algorithm $model.withLadders }}yes{{ end }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
