name: Reproduce on real data

on:
  schedule:
    - cron: "17 3 1 * *"  # monthly
  workflow_dispatch:

permissions:
  contents: read

jobs:
  reproduce:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        include:
          - {data: mnist norb, chapters: springs mnist shifts norb infonce your_data}
          - {data: stl10, chapters: stl10 negatives}
          - {data: stl10 ucf101, chapters: which_views simclr}
          - {data: nyu ucf101, chapters: many_views}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make reproduce DATA="${{ matrix.data }}" CHAPTERS="${{ matrix.chapters }}"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ matrix.chapters }}
          path: _build/cpu
