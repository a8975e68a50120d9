# Include this file, or copy it into .gitlab-ci.yml. Set PAWL_PACKAGE to the git address or the archive of pawl.
pawl:
  image: node:22
  variables:
    PAWL_PATH: .
    # The diff's base is the merge base, so it has to be in the clone.
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - npm install --global "$PAWL_PACKAGE"
  script:
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - pawl check --base "$base" "$PAWL_PATH" -o gitlab > pawl-quality.json || [ $? = 1 ]
    - pawl check --base "$base" "$PAWL_PATH" -o junit > pawl-junit.xml || [ $? = 1 ]
    - pawl check --base "$base" "$PAWL_PATH"
  artifacts:
    when: always
    reports:
      codequality: pawl-quality.json
      junit: pawl-junit.xml
