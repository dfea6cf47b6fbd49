site_name: regx
nav:
  - index.md
  - Guides:
      - report.md
      - files.md
      - fitting.md
      - diagnostics.md
      - assumptions.md
      - inference.md
      - resistant.md
      - validation.md
      - selection.md
      - boxcox.md
      - ridge.md
      - honest-validation.md
      - learn.md
      - qsar.md
      - plots.md
      - saving.md
  - Tools:
      - command-line.md
      - sklearn.md
      - jax.md
      - gpu.md
      - scale.md
  - Reference:
      - api.md
      - conventions.md
      - limits.md
      - speed.md
      - accuracy.md
      - method.md
      - architecture.md
theme:
  font: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            filters:
              - "!^_"
              - "!^[A-Z_]+$"
