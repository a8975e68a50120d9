#!/bin/sh
# Helm takes its global flags off the command line, and passes them on as variables.
set -euf

if [ -n "${HELM_KUBEAPISERVER:-}${HELM_KUBETOKEN:-}" ]; then
  echo "error: pawl reaches a cluster only by a kubeconfig, and not by --kube-apiserver or --kube-token" >&2
  exit 2
fi
[ -z "${HELM_NAMESPACE:-}" ] || set -- "--namespace=$HELM_NAMESPACE" "$@"
[ -z "${HELM_KUBECONTEXT:-}" ] || set -- "--context=$HELM_KUBECONTEXT" "$@"
[ -z "${HELM_KUBEASUSER:-}" ] || set -- "--as=$HELM_KUBEASUSER" "$@"
IFS=,
for group in ${HELM_KUBEASGROUPS:-}; do set -- "--as-group=$group" "$@"; done

exec node "$HELM_PLUGIN_DIR/dist/cli/pawl.js" "$@"
