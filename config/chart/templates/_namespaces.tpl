{{/*
Which namespaces the admission objects apply to. This must agree with
internal/settings. A label selector cannot match a prefix, so patterns become a
match condition, and an installation that has none pays for none.
*/}}

{{/*
Checks a list of names and patterns, and splits it into the JSON object
{names, prefixes}. It takes the name of the value, and the list.
*/}}
{{- define "servicepods.splitNamespaces" -}}
{{- $value := first . -}}
{{- $names := list -}}
{{- $prefixes := list -}}
{{- $name := "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$" -}}
{{- range $entry := last . | default list -}}
{{- $prefix := trimSuffix "*" $entry -}}
{{- if or (regexMatch `[*?\[\]^$|\\]` $prefix) (hasSuffix ".*" $entry) -}}
{{- fail (printf "%s: %q is not supported: a pattern is the start of a name and one * at the end, such as pr-*" $value $entry) -}}
{{- else if eq $prefix $entry -}}
{{- if not (regexMatch $name $entry) -}}
{{- fail (printf "%s: %q is not the name of a namespace" $value $entry) -}}
{{- end -}}
{{- $names = append $names $entry -}}
{{- else if and (eq $entry "*") (eq $value "excludeNamespaces") -}}
{{- fail (printf "%s: %q would leave out every namespace, since an exclusion wins: choose some with namespaces or optIn instead" $value $entry) -}}
{{- else if or (regexMatch $name $prefix) (regexMatch $name (print $prefix "a")) -}}
{{- $prefixes = append $prefixes $prefix -}}
{{- else -}}
{{- fail (printf "%s: %q can match nothing: no namespace's name starts with %q" $value $entry $prefix) -}}
{{- end -}}
{{- end -}}
{{- dict "names" $names "prefixes" $prefixes | toJson -}}
{{- end -}}

{{- define "servicepods.splitChosen" -}}
{{- include "servicepods.splitNamespaces" (list "namespaces" .Values.namespaces) -}}
{{- end -}}

{{- define "servicepods.splitExcluded" -}}
{{- include "servicepods.splitNamespaces" (list "excludeNamespaces" (include "servicepods.excludedNamespaces" . | fromJsonArray)) -}}
{{- end -}}

{{/* A JSON array of the names in "namespaces" that no exclusion takes out. The chart makes their RoleBindings. */}}
{{- define "servicepods.boundNamespaces" -}}
{{- $excluded := include "servicepods.splitExcluded" . | fromJson -}}
{{- $bound := list -}}
{{- range $name := (include "servicepods.splitChosen" . | fromJson).names | uniq -}}
{{- $out := has $name $excluded.names -}}
{{- range $excluded.prefixes -}}
{{- $out = or $out (hasPrefix . $name) -}}
{{- end -}}
{{- if not $out -}}
{{- $bound = append $bound $name -}}
{{- end -}}
{{- end -}}
{{- toJson $bound -}}
{{- end -}}

{{/* matchExpressions for the namespaces that the lists cover. servicepods.coveredCondition goes with it. */}}
{{- define "servicepods.coveredNamespaces" -}}
{{- $chosen := include "servicepods.splitChosen" . | fromJson -}}
- key: kubernetes.io/metadata.name
  operator: NotIn
  values: {{ (include "servicepods.splitExcluded" . | fromJson).names | toJson }}
{{- if and $chosen.names (not $chosen.prefixes) }}
- key: kubernetes.io/metadata.name
  operator: In
  values: {{ toJson $chosen.names }}
{{- end }}
{{- end -}}

{{/* The same, less those that have opted out or have yet to join. */}}
{{- define "servicepods.enrolledNamespaces" -}}
{{ include "servicepods.coveredNamespaces" . }}
- key: servicepods.io/enabled
{{- if .Values.optIn }}
  operator: In
  values: ["true"]
{{- else }}
  operator: NotIn
  values: ["false"]
{{- end }}
{{- end -}}

{{/*
The match condition for the patterns, or nothing. It takes the root, and the CEL
for the namespace's name.
*/}}
{{- define "servicepods.coveredCondition" -}}
{{- $name := last . -}}
{{- $chosen := include "servicepods.splitChosen" (first .) | fromJson -}}
{{- $excluded := include "servicepods.splitExcluded" (first .) | fromJson -}}
{{- $terms := list -}}
{{- with $excluded.prefixes -}}
{{- $terms = append $terms (printf "!%s.exists(prefix, %s.startsWith(prefix))" (toJson .) $name) -}}
{{- end -}}
{{- with $chosen.prefixes -}}
{{- $terms = append $terms (printf "(%s in %s || %s.exists(prefix, %s.startsWith(prefix)))" $name (toJson $chosen.names) (toJson .) $name) -}}
{{- end -}}
{{- with $terms -}}
- name: covered-namespace
  expression: |-
    {{- join " &&\n" . | nindent 4 }}
{{- end -}}
{{- end -}}

{{/*
The namespaceSelector of a webhook entry, with what another manager has added to
it in the cluster, as AKS does. That manager then owns the whole selector, and
Helm's server-side apply conflicts unless it sends the same value. It takes the
root, and the entry's live selector.
*/}}
{{- define "servicepods.webhookSelector" -}}
{{- $root := first . -}}
{{- $live := last . -}}
{{- $wanted := include "servicepods.enrolledNamespaces" $root -}}
{{- $ours := list -}}
{{- $theirs := list -}}
{{- range $live.matchExpressions -}}
{{- if or (eq .key "servicepods.io/enabled")
  (and (eq .key "kubernetes.io/metadata.name") (or (eq .operator "In") (has $root.Release.Namespace (.values | default list)))) -}}
{{- $ours = append $ours . -}}
{{- else -}}
{{- $theirs = append $theirs . -}}
{{- end -}}
{{- end -}}
{{- if deepEqual $ours (fromYamlArray $wanted) -}}
{{ toYaml $live }}
{{- else -}}
matchExpressions:
  {{- $wanted | nindent 2 }}
  {{- with $theirs }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}
{{- end -}}
