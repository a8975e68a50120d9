name: pawl
version: 0.1.0
usage: say what an upgrade will break, before the first write
description: Runs pawl with Helm's cluster flags, as in "helm pawl check REPO/CHART -n NAMESPACE".
command: $HELM_PLUGIN_DIR/integrations/helm-plugin.sh
hooks:
  install: node "$HELM_PLUGIN_DIR/scripts/setup.mjs"
  update: node "$HELM_PLUGIN_DIR/scripts/setup.mjs"
