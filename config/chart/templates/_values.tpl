{{/*
Every template starts with this. It prints nothing, and replaces .Values with a
copy in which each value has the type that is meant, whatever Helm took it for.
*/}}
{{- define "servicepods.values" -}}
{{- $given := include "servicepods.typed" (list "" (omit .Values "global")) | fromJsonArray | first -}}
{{- $_ := set . "Values" (mustMergeOverwrite (include "servicepods.fallbacks" . | fromYaml) $given) -}}
{{- end -}}

{{/*
The defaults of the values that cannot be empty. A template cannot read
values.yaml, and Helm leaves out a key that is null, or that is newer than the
release whose values --reuse-values takes. A test compares the two.
*/}}
{{- define "servicepods.fallbacks" -}}
image: {repository: servicepods, pullPolicy: IfNotPresent}
creationPolicy: IfNoWorkload
deletionPolicy: Unowned
deletionDelay: 1m
createDelay: 3s
createRate: 10
workloads: {holdTimeout: 2m, port: 8082}
rbac: {scope: cluster}
guard: {enabled: true}
tls: {}
webhook: {port: 9443}
health: {port: 8081}
metrics: {enabled: true, port: 8443, serviceMonitor: {interval: 30s}, prometheusRule: {}}
networkPolicy: {egress: [{ports: [{protocol: TCP, port: 443}, {protocol: TCP, port: 6443}]}]}
uninstall: {}
replicas: 2
logLevel: info
{{- end -}}

{{/*
Takes a list of a path and its value, and prints the value as the one item of a
JSON array. A scalar is text, unless its path is listed here. Nulls are dropped.
*/}}
{{- define "servicepods.typed" -}}
{{- $switches := `^(enabled|dryRun|optIn|hostNetwork|uninstall\.keepPods|(guard|workloads|networkPolicy|metrics(\.\w+)?)\.enabled|metrics\.prometheusRule\.notServing)$` -}}
{{- $numbers := `^(createRate|replicas|(webhook|health|metrics|workloads)\.port)$|\]\.(weight|tolerationSeconds|port|endPort)$` -}}
{{- $eitherWay := `^(createDelay|deletionDelay|workloads\.holdTimeout)$|^(placeholder\.)?resources\.` -}}
{{- $path := first . -}}
{{- $value := last . -}}
{{- if and (has $path (list "namespaces" "excludeNamespaces")) (not (kindIs "slice" $value)) -}}
  {{- /* Typed without braces, or as the controller's flag takes it. */ -}}
  {{- $value = kindIs "string" $value | ternary (regexSplit " *, *" (toString $value) -1) (list $value) -}}
{{- end -}}
{{- if kindIs "map" $value -}}
  {{- $typed := dict -}}
  {{- range $key, $item := $value -}}
    {{- if not (kindIs "invalid" $item) -}}
      {{- $_ := include "servicepods.typed" (list (printf "%s.%s" $path $key | trimPrefix ".") $item) | fromJsonArray | first | set $typed $key -}}
    {{- end -}}
  {{- end -}}
  {{- $value = $typed -}}
{{- else if kindIs "slice" $value -}}
  {{- $typed := list -}}
  {{- range $index, $item := $value -}}
    {{- if not (kindIs "invalid" $item) -}}
      {{- $typed = include "servicepods.typed" (list (printf "%s[%d]" $path $index) $item) | fromJsonArray | first | append $typed -}}
    {{- end -}}
  {{- end -}}
  {{- $value = $typed -}}
{{- else if regexMatch $switches $path -}}
  {{- $value = eq (toString $value) "true" -}}
{{- else if regexMatch $numbers $path -}}
  {{- /* A NetworkPolicy's port may be a name. */ -}}
  {{- if regexMatch `^[0-9]*\.?[0-9]+$` (toString $value) -}}
    {{- $value = float64 $value -}}
  {{- end -}}
{{- else if regexMatch $eitherWay $path -}}
{{- else if kindIs "float64" $value -}}
  {{- /* Every number in a values file is a float: 1.10 arrives as 1.1, and one from 2^53 up is rounded. */ -}}
  {{- if or (ne $value (floor $value)) (ge $value 9007199254740992.0) (le $value -9007199254740992.0) -}}
    {{- fail (printf "%s is text, and was read as the number %v, which may have lost digits. Put it in quotes." $path $value) -}}
  {{- end -}}
  {{- $value = int64 $value | toString -}}
{{- else -}}
  {{- $value = toString $value -}}
{{- end -}}
{{- list $value | toJson -}}
{{- end -}}
