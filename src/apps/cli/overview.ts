/** What a new user needs beside the list of commands. */
export const OVERVIEW = `
A source is manifests, a kustomize folder, a Helm chart, an OLM bundle or a
release payload, given as a path, - for standard input, https://… or oci://….
A release is what one source installed, under a name that you choose.

Examples:
  pawl check old.yaml new.yaml           what would break? Needs no cluster
  export KUBECONFIG=$(pawl sandbox up)   a throwaway cluster to try things in
  pawl plan shop new.yaml -n shop        findings, steps and diff
  pawl apply shop new.yaml -n shop       install, upgrade or resume

Exit status: 0 success, 1 blocked or failed, 2 bad usage or input, 3 cluster
unreachable or credentials refused, 130 interrupted.`;
