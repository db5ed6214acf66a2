name: Review

# Never `pull_request_target`, which would run a fork's code with secrets.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions: {}

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # Without this label, a pull request that loses a data volume, a Magnum cluster or a quorum fails.
  ALLOW_DATA_LOSS: ${{ contains(github.event.pull_request.labels.*.name, 'allow-data-loss') }}

defaults:
  run:
    shell: bash

jobs:
  # Needs no secret or write permission, so it works for a fork.
  diff:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2  # the test merge commit, whose first parent is the base
          persist-credentials: false
      - uses: ./.github/actions/setup
      - name: Review the edit
        run: |
          options=(--format markdown)
          [ "$ALLOW_DATA_LOSS" = true ] || options+=(--fail-on data-loss)
          status=0
          oscluster diff --base HEAD^1 "${options[@]}" >> "$GITHUB_STEP_SUMMARY" || status=$?
          if [ "$status" = 3 ]; then
            printf '\n**This loses data.** To accept that, add the label allow-data-loss.\n' | tee -a "$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"

  # The repository variable STACKS is a JSON list, such as ["staging", "prod"].
  preview:
    if: >-
      vars.STACKS != ''
      && github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
    runs-on: ubuntu-latest
    permissions:
      contents: read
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
      - name: Preview
        env:
          STACK: ${{ matrix.stack }}
          PULUMI_PARALLEL: 256
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: |
          review=$RUNNER_TEMP/$STACK.md
          if [ -z "${OS_CLIENT_CONFIG_FILE:-}" ]; then
            echo "**$STACK was not previewed:** its environment has no secret CLOUDS_YAML." > "$review"
            exit 0
          fi
          options=(--format markdown)
          [ "$ALLOW_DATA_LOSS" = true ] || options+=(--fail-on data-loss)
          status=0
          oscluster preview "$STACK" "${options[@]}" > "$review" || status=$?
          if [ "$status" = 3 ]; then
            printf '\n**This loses data.** To accept that, add the label allow-data-loss.\n' | tee -a "$review"
          fi
          [ -s "$review" ] || echo "**The preview of $STACK failed.** The job's log says why." > "$review"
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: review-${{ matrix.stack }}
          path: ${{ runner.temp }}/${{ matrix.stack }}.md
          overwrite: true
          retention-days: 1

  # The only job with write permission. It runs none of the project's code.
  comment:
    needs: preview
    if: ${{ !cancelled() && needs.preview.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: review-*
          merge-multiple: true
          path: reviews
      - name: Write or edit the comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          RESULT: ${{ needs.preview.result }}
          MARK: <!-- oscluster review -->
        run: |
          shopt -s nullglob
          {
            echo "$MARK"
            [ "$RESULT" = success ] || printf '**A preview failed, was rejected or found data loss.**\n\n'
            for review in reviews/*.md; do
              cat "$review"
              printf '\n\n'
            done
            echo "Previewed at $COMMIT."
          } > comment.md
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          if [ "$(wc -c < comment.md)" -gt 65000 ]; then
            run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
            printf '%s\n' "$MARK" "The review of $COMMIT is too long for a comment: see $run." > comment.md
          fi

          issues=repos/$GITHUB_REPOSITORY/issues
          filter='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$filter" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
