name: Up

on:
  push:
    branches: [main]

permissions:
  contents: read

# One run at a time, and never cancelled: a killed `up` leaves a lock and pending operations.
concurrency:
  group: up
  cancel-in-progress: false

jobs:
  # Every stack gets this one commit, even if another is merged while a job runs or waits for approval.
  resolve:
    if: vars.STACKS != ''
    runs-on: ubuntu-latest
    outputs:
      sha: ${{ steps.main.outputs.sha }}
      attempt: ${{ steps.main.outputs.attempt }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: main  # its newest commit, so that a rerun of an old workflow cannot shrink the cluster
          persist-credentials: false
      - name: Resolve main
        id: main
        run: |
          sha=$(git rev-parse HEAD)
          printf 'sha=%s\nattempt=%s\n' "$sha" "$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"

  # The repository variable STACKS is a JSON list, such as ["staging", "prod"]. A failure skips the remaining stacks.
  up:
    needs: resolve
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1
      matrix:
        stack: ${{ fromJSON(vars.STACKS) }}
    environment: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ needs.resolve.outputs.sha }}
          fetch-depth: 0  # also fetches origin/main
          persist-credentials: false
      # A rerun of only this job reuses the outputs of `resolve`, and a later run may have deployed a newer commit.
      - name: Reject an outdated rerun
        env:
          RESOLVED_ATTEMPT: ${{ needs.resolve.outputs.attempt }}
        run: |
          sha=$(git rev-parse HEAD)
          if [ "$GITHUB_RUN_ATTEMPT" != "$RESOLVED_ATTEMPT" ] && [ "$sha" != "$(git rev-parse origin/main)" ]; then
            echo "::error::$sha is no longer the newest commit of main. Use 'Re-run all jobs'."
            exit 1
          fi
      - uses: ./.github/actions/setup
        with:
          clouds-yaml: ${{ secrets.CLOUDS_YAML }}
      - name: Up
        env:
          STACK: ${{ matrix.stack }}
          PULUMI_PARALLEL: 256
          PULUMI_PARALLEL_DIFF: "true"
          GOGC: 400
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          if [ -z "${OS_CLIENT_CONFIG_FILE:-}" ]; then
            echo "::error::The environment $STACK has no secret CLOUDS_YAML."
            exit 1
          fi
          pulumi up --stack "$STACK" --yes --skip-preview --suppress-outputs --non-interactive
