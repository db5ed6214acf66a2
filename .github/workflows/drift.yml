name: Drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Read-only, so it uses the credentials of the previews. It fails if the cloud differs from the deployed file.
  drift:
    if: vars.STACKS != ''
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(vars.STACKS) }}
    environment: ${{ matrix.stack }}-preview
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          clouds-yaml: ${{ secrets.CLOUDS_YAML }}
      - name: Detect drift
        env:
          STACK: ${{ matrix.stack }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          if [ -z "${OS_CLIENT_CONFIG_FILE:-}" ]; then
            echo "::error::The environment $STACK-preview has no secret CLOUDS_YAML."
            exit 1
          fi
          oscluster drift "$STACK" --format markdown >> "$GITHUB_STEP_SUMMARY"
