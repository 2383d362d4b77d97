# Copy this to .github/workflows/lineage.yml.
name: Lineage

# Never pull_request_target: the review runs the pull request's own code.
on: pull_request

permissions: {}

concurrency:
  group: lineage-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    # Give this job no secret, and no right to write.
    permissions:
      contents: read
    steps:
      # This is the pull request merged into its base, so readers that the base has gained count.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Your Airflow, its providers and lineage-compat. With dbt, also run `dbt compile` here.
      - run: pip install -r requirements.txt
      - name: Review
        run: lineage-compat review dags --base HEAD^1 --annotations --markdown "$RUNNER_TEMP/lineage.md"
      # If there is no result, the comment of an earlier commit must not stand.
      - name: Summary
        if: ${{ !cancelled() }}
        run: |
          cd "$RUNNER_TEMP"
          test -s lineage.md || echo "### Lineage: not checked, as the review did not finish" > lineage.md
          cat lineage.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: lineage
          path: ${{ runner.temp }}/lineage.md
          overwrite: true

  # This runs none of the pull request's code. A fork gets the summary and the annotations only.
  comment:
    needs: review
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: lineage
      # All workflows post as one user, so `gh pr comment --edit-last` could overwrite another's.
      - name: Comment
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          mark='<!-- lineage-compat review -->'
          { echo "$mark"; cat lineage.md; } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=".user.login == \"github-actions[bot]\" and (.body | startswith(\"$mark\"))"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq ".[] | select($ours) | .id" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
