name: Set up
description: Installs the project's Python environment and, given credentials, Pulumi and clouds.yaml

inputs:
  clouds-yaml:
    description: The text of a clouds.yaml
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.15"
        cache: pip

    - name: Install the requirements
      shell: bash
      run: |
        python -m venv .venv
        .venv/bin/pip install --quiet --requirement requirements.txt
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

    - name: Install Pulumi
      if: inputs.clouds-yaml != ''
      uses: pulumi/actions@v7
      with:
        pulumi-version: ^3.272.0

    - name: Write clouds.yaml
      if: inputs.clouds-yaml != ''
      shell: bash
      env:
        CLOUDS_YAML: ${{ inputs.clouds-yaml }}
      run: |
        umask 077
        printf '%s\n' "$CLOUDS_YAML" > "$RUNNER_TEMP/clouds.yaml"
        echo "OS_CLIENT_CONFIG_FILE=$RUNNER_TEMP/clouds.yaml" >> "$GITHUB_ENV"
