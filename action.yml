name: skyd check
description: Says whether a change to Python code behaves the same, and whether it is faster.

inputs:
  base:
    description: The git ref to compare with. For a pull request, the default is the branch that it goes into.
    default: HEAD^1
  python:
    description: The Python that has the project's dependencies, and pytest.
    default: python
  working-directory:
    description: The project's folder.
    default: .
  enforce:
    description: With `true`, the step fails unless the verdict is `faster` or `same`.
    default: "false"
  comment:
    description: With `true`, the verdict is posted on the pull request. This needs `pull-requests` to be `write`.
    default: "false"

runs:
  using: composite
  steps:
    - name: Install skyd
      shell: bash
      run: |
        /usr/bin/python3 -m venv "$RUNNER_TEMP/skyd"
        "$RUNNER_TEMP/skyd/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - name: Judge the change
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        PYTHON: ${{ inputs.python }}
        ENFORCE: ${{ inputs.enforce }}
      run: |
        has_base() { git rev-parse --verify --quiet --end-of-options "$BASE^{commit}" >/dev/null; }
        # A checkout has only its own commit, unless the workflow asks for more.
        has_base || git fetch --quiet --deepen=1 origin "$(git rev-parse HEAD)" || true
        has_base || { git fetch --quiet --depth=1 --end-of-options origin "$BASE" && BASE=FETCH_HEAD; } || true

        options=(--base="$BASE" --python="$PYTHON" --format=github)
        [[ $ENFORCE == true ]] || options+=(--exit-zero)
        trap 'cp "$GITHUB_STEP_SUMMARY" "$RUNNER_TEMP/skyd.md"' EXIT
        "$RUNNER_TEMP/skyd/bin/skyd" check "${options[@]}"

    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
      run: |
        if [[ -s $RUNNER_TEMP/skyd.md ]]; then
          gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/skyd.md" || echo "::warning::skyd could not comment."
        fi
