name: leaderboard

# pull_request_target runs this file as it is on main, so a pull request cannot change its own judge. The job has no
# secrets and cannot write, and it reads the pull request's files only as data.
on:
  pull_request_target:
    paths: ["leaderboard/**"]
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the harness from main
        run: |
          pip install 'uv>=0.14'
          uv pip install --system .

      - name: Verify the pull request's entries
        if: github.event_name == 'pull_request_target'
        env:
          HEAD: ${{ github.event.pull_request.head.sha }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          git fetch --quiet origin "pull/$NUMBER/head"
          .github/verify-entries "$GITHUB_SHA" "$HEAD" --only-the-board

      - name: Verify again what was merged
        if: github.event_name == 'push'
        env:
          BEFORE: ${{ github.event.before }}
        run: .github/verify-entries "$BEFORE" "$GITHUB_SHA"
