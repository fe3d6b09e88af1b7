name: Reproduce on real data

on:
  schedule:
    - cron: "17 3 1 * *"  # monthly
  workflow_dispatch:
    inputs:
      seeds:
        description: Seeds for each chapter. Empty runs them all, and so gives verdicts
        default: "1"

permissions:
  contents: read

jobs:
  reproduce:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        chapters:
          - springs mnist mnist.even shifts norb infonce your_data
          - stl10 negatives
          - stl10.labels simclr collapse
          - which_views which_views.colours
          - many_views many_views.weights many_views.transfer many_views.flow
          - scale scale.middle
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/python
      - run: make reproduce  # it ends with `replicate compare --strict`
        env:
          CHAPTERS: ${{ matrix.chapters }}
          SEEDS: ${{ github.event_name == 'schedule' && '1' || inputs.seeds }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ matrix.chapters }}
          path: _build/cpu
