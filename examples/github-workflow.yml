# Copy this to .github/workflows/shiftyard.yml in a project that has Shiftyard installed.
# It applies stacks in the order of their `promotion`. docs/guides/automation.md lists the environments, variables and
# secrets that it needs.
name: Shiftyard

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Runners keep nothing, so every job shares one backend, such as s3://example-state/shiftyard.
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}

jobs:
  plan:
    # A preview runs the pull request's code. Code from a fork gets no login at all.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: read-only
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    concurrency:
      group: shiftyard-plan-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    outputs:
      exit-code: ${{ steps.plan.outputs.exit-code }}
    env: &secrets
      PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &node
        uses: actions/setup-node@v5
        with:
          node-version: 22
      - &pulumi
        uses: pulumi/actions@v6
      - &install
        run: npm ci
      - &backend
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - &cluster
        name: Log in to the clusters
        env:
          CONTENT: ${{ secrets.KUBECONFIG }}
        run: |
          umask 077
          printenv CONTENT > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Plan
        id: plan
        # One cluster that is down must not block the others, so this passes if any stack has a plan.
        run: |
          node_modules/.bin/shiftyard plan --all --parallel 4 --timeout 30m --format markdown --out plan.json > report.md || code=$?
          echo "exit-code=${code:-0}" >> "$GITHUB_OUTPUT"
          grep -q '"stack":' plan.json
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ github.event.pull_request.head.sha }}
          path: plan.json
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s report.md ]; then
            gh pr comment "$NUMBER" --edit-last --create-if-none --body-file report.md
          fi

  # This turns red if any stack failed. Make it a required check only if that should block the merge.
  every-stack-planned:
    needs: plan
    runs-on: ubuntu-latest
    steps:
      - env:
          CODE: ${{ needs.plan.outputs.exit-code }}
        run: test "$CODE" -ne 1

  apply:
    # The nightly run applies the same reviewed plan, and so promotes what has waited for a window or a soak.
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    environment: production
    permissions:
      actions: read
      contents: read
      id-token: write
      pull-requests: read
    concurrency:
      group: shiftyard-apply
    env: *secrets
    steps:
      - *checkout
      - *node
      - *pulumi
      - *install
      - *backend
      - *cluster
      - name: Fetch the plan that was reviewed
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha // empty')
          # A fork can upload an artifact of any name, so only this repository's own runs count.
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=plan-$head" --jq '
            [.artifacts[].workflow_run | select(.head_repository_id == .repository_id)][0].id // empty')
          if [ -z "$run" ]; then
            echo "::error::This commit has no reviewed plan. Merge it through a pull request from this repository."
            exit 1
          fi
          gh run download "$run" --name "plan-$head"
      - name: Apply
        # The trap passes a cancellation on to Shiftyard, which then leaves no lock. Exit code 2 is a wait.
        run: |
          node_modules/.bin/shiftyard apply --plan plan.json --parallel 4 --timeout 5h --format markdown >> "$GITHUB_STEP_SUMMARY" &
          trap 'kill -TERM $!; wait $!; exit 1' INT TERM
          wait $! || [ $? -eq 2 ]

  drift:
    needs: apply
    if: ${{ !cancelled() && github.event_name == 'schedule' }}
    runs-on: ubuntu-latest
    environment: read-only
    permissions:
      contents: read
      id-token: write
    env: *secrets
    steps:
      - *checkout
      - *node
      - *pulumi
      - *install
      - *backend
      - *cluster
      - name: Look for drift
        # Drift exits with 2, which fails the job. A stack that still waits for its promotion has drifted too.
        run: node_modules/.bin/shiftyard drift --all --parallel 4 --format markdown >> "$GITHUB_STEP_SUMMARY"
