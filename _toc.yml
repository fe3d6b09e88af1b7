format: jb-book
root: book/index
parts:
  - caption: Introduction
    chapters:
      - file: book/introduction
  - caption: DrLIM
    numbered: 1
    chapters:
      - file: notebooks/01_springs
      - file: notebooks/02_mnist
      - file: notebooks/03_shifts
      - file: notebooks/04_norb
  - caption: Contrastive Multiview Coding
    numbered: 1
    chapters:
      - file: notebooks/05_infonce
      - file: notebooks/06_stl10
      - file: notebooks/07_negatives
      - file: notebooks/08_many_views
      - file: notebooks/09_which_views
  - caption: Beyond the papers
    numbered: 1
    chapters:
      - file: notebooks/10_your_data
      - file: notebooks/11_simclr
      - file: notebooks/12_scale
      - file: notebooks/13_collapse
  - caption: What came next
    chapters:
      - file: book/next
  - caption: Teaching
    chapters:
      - file: book/students
      - file: book/instructors
      - file: book/project
      - file: book/extending
  - caption: Evidence
    chapters:
      - file: book/papers
      - file: book/claims
      - file: book/method
      - file: book/runs
      - file: book/data
      - file: book/speed
  - caption: Manual
    chapters:
      - file: book/install
      - file: docs/commands
      - file: docs/own-data
      - file: docs/devices
      - file: docs/records
      - file: docs/publishing
      - file: docs/contributing
  - caption: Reference
    chapters:
      - file: book/notation
      - file: book/reference/index
        sections:
          - file: book/reference/estimators
          - file: book/reference/losses
          - file: book/reference/training
          - file: book/reference/scores
          - file: book/reference/book
      - file: book/bibliography
