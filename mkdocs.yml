site_name: tfsom
theme: readthedocs
nav:
  - index.md
  - Models: [som.md, glvq.md, elm.md, langid.md, model-card.md]
  - Reading a map: [analysis.md, explorer.md, cytometry.md, compression.md]
  - Using them: [data.md, scaling.md, tensorboard.md, saving.md, scikit-learn.md, limits.md]
  - Reference: [examples.md, migrating.md, benchmarks.md, api.md, architecture.md]
validation:
  anchors: warn
markdown_extensions:
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            inherited_members: true
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!config$", "!^compute_output", "!^(build|call|options_type|labelled)$"]
            docstring_options: {warnings: false}
