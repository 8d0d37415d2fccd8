name: leaderboard

on:
  pull_request:
    paths: ["leaderboard/**"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # The harness comes from the base branch, so a pull request cannot change its own judge.
      - name: Install the harness
        run: |
          git worktree add "$RUNNER_TEMP/base" "$BASE"
          cd "$RUNNER_TEMP/base"
          pip install --constraint constraints.txt '.[onnx]'

      - name: Verify the entries that changed
        run: |
          git diff --name-only --no-renames -z "$BASE" HEAD -- leaderboard/entries | cut -z -d/ -f3 | sort -zu |
            while IFS= read -r -d '' name; do
              if [ -e "leaderboard/entries/$name" ]; then
                harness verify --skip-code --board leaderboard -- "$name"
              fi
            done
        shell: bash

      - name: Fail if the committed tables are stale
        run: harness leaderboard --check --board leaderboard
