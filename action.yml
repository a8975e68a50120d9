name: pawl check
description: Say on a pull request what its changes to Flux, Argo CD or helmfile installations would break
inputs:
  path:
    description: The folder under which the installations are declared
    default: .
  base:
    description: The git revision to compare with
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: The mildest finding that fails the job, warning or error
    default: error
  kube-version:
    description: The Kubernetes version to check for
  config:
    description: A file that lists waivers
  token:
    description: A token that may write comments on pull requests. With none, the report is only in the job's summary
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - shell: bash
      run: node "$GITHUB_ACTION_PATH/scripts/setup.mjs"
    - shell: bash
      run: node "$GITHUB_ACTION_PATH/integrations/github-action.mjs"
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_KUBE_VERSION: ${{ inputs.kube-version }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_TOKEN: ${{ inputs.token }}
