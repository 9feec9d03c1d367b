# Runs a search in shards, and merges them into one verdict. Copy this file to .github/workflows/commitgap.yml.
name: commitgap

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # What to run. For your own service: explore --service commitgap.yaml, with a step that builds it.
  ARGUMENTS: explore --strategy outbox,cdc --faults 2

jobs:
  # All shards of a run must use the same binary.
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # Your clone of commitgap, best pinned with `ref`. The default is this repository.
          repository: ${{ vars.COMMITGAP_REPOSITORY || github.repository }}
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make build
      - uses: actions/upload-artifact@v4
        with:
          name: binary
          path: bin/commitgap

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: binary
          path: ${{ runner.temp }}
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # Only the merged verdict matters, so this step fails only if there is no result to merge. The workspace can
        # hold an earlier result; the runner empties its temporary directory for each job.
        run: |
          chmod +x "$RUNNER_TEMP/commitgap"
          read -ra arguments <<<"$ARGUMENTS"
          "$RUNNER_TEMP/commitgap" "${arguments[@]}" --shard "$SHARD" --out "$RUNNER_TEMP/out" || test -f "$RUNNER_TEMP/out/result.json"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/out

  # This is the job to require for a pull request. It always runs, since a skipped job satisfies a required check.
  verdict:
    needs: shard
    if: ${{ always() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}
      - name: Merge the shards
        env:
          SHARD_JOBS: ${{ needs.shard.result }}
        # The artifact of a shard whose job failed can be that of an earlier attempt.
        run: |
          cd "$RUNNER_TEMP"
          chmod +x binary/commitgap
          binary/commitgap report shard-* --out merged
          test "$SHARD_JOBS" = success || { echo "The result of the shard jobs is $SHARD_JOBS."; exit 3; }
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/merged/summary.md" >>"$GITHUB_STEP_SUMMARY"
      - name: Keep report.html, junit.xml and the witnesses
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: commitgap-report
          path: ${{ runner.temp }}/merged
