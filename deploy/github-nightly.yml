# Copy this to .github/workflows/ of a private repository: a crash may be a security hole, and in a public one anyone
# can read the summary. Set the variable DISSENT_REPOSITORY to dissent's Git address.
#
# With the variable DISSENT_SERVER and the secret DISSENT_TOKEN, bugs go to that server. Without, the database goes
# from night to night in the cache. The secret DISSENT_WEBHOOK is optional.
name: dissent nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: dissent-nightly

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    steps:
      # For a dissent.toml that names your own drivers. Build them after this step.
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install dissent and the drivers
        env:
          REPOSITORY: ${{ vars.DISSENT_REPOSITORY }}
        run: |
          sudo apt-get update
          sudo apt-get install --yes libvulkan1 mesa-vulkan-drivers spirv-tools
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "${REPOSITORY:?set the variable DISSENT_REPOSITORY}" dissent

      - uses: actions/cache/restore@v4
        with:
          path: .dissent
          key: dissent-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: dissent-

      - name: Retest, replay and fuzz
        env:
          SERVER: ${{ vars.DISSENT_SERVER }}
          DISSENT_TOKEN: ${{ secrets.DISSENT_TOKEN }}
          DISSENT_WEBHOOK: ${{ secrets.DISSENT_WEBHOOK }}
        run: dissent nightly --time 1h --summary "$GITHUB_STEP_SUMMARY" ${SERVER:+--server "$SERVER"}

      # A night with a new bug fails the job, and is the very one to remember.
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .dissent
          key: dissent-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Export the corpus
        if: ${{ !cancelled() && vars.DISSENT_SERVER == '' }}
        run: dissent corpus export -o dissent-corpus.tar.gz

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && vars.DISSENT_SERVER == '' }}
        with:
          name: dissent-corpus
          path: dissent-corpus.tar.gz
