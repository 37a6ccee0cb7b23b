site_name: cogdiag
theme:
  name: material
  font: false
nav:
  - Overview: index.md
  - Tutorials:
      - tutorial-analyze.md
      - discovery.md
      - tutorial-plan.md
      - tutorial-score.md
      - item-banks.md
      - prediction.md
      - occasions.md
      - covariates.md
  - app.md
  - teachers.md
  - authors.md
  - coming-from.md
  - r.md
  - Models:
      - models.md
      - options-and-strategies.md
      - estimation.md
      - uncertainty.md
      - small-samples.md
      - many-attributes.md
  - Statistics:
      - q-matrix.md
      - fit-statistics.md
      - inference.md
      - three-step.md
  - Studies:
      - studies.md
      - study-measures.md
      - paulsen.md
      - cluster.md
      - sen-cohen.md
  - Reference:
      - input.md
      - outputs.md
      - commands.md
      - api.md
      - glossary.md
      - performance.md
      - architecture.md
hooks:
  - docs/hooks/commands.py
exclude_docs: hooks/
markdown_extensions:
  - pymdownx.snippets:
      check_paths: true
  - pymdownx.superfences
  - tables
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
