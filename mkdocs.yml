site_name: jaxevo
theme: readthedocs
hooks: [docs/hooks.py]
exclude_docs: hooks.py
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]
            docstring_options: { warnings: false }
nav:
  - index.md
  - Evolution: [sweeps.md, analysis.md, algorithms.md, problems.md, objectives.md, minimize.md]
  - Models: [identification.md, equations.md, networks.md]
  - Diagnosis: [diagnosis.md, observers.md]
  - Reference: [api.md, commands.md, formats.md, sources.md, architecture.md]
  - Measurements: [speed.md, accuracy.md, book.md]
extra_css: [tables.css]
