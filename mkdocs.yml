# The manual's site, which `make docs` builds with Zensical.
site_name: bayesprov
use_directory_urls: false
theme:
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            # Besides private names, those that only other parts of the package call.
            filters: ["!^_", "!^(cells|ids|level_named|next_period|point_rates|weighting|warn_unless_converged|sized)$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - tables
  - pymdownx.arithmatex: {generic: true}
  - docs.mathml:MathML
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - Start: [index.md, quick-start.md, which-call.md, coming-from.md]
  - Input: [files.md, data.md]
  - Models: [provider.md, composite.md, periods.md, readmission.md]
  - Results: [results.md, report-cards.md, reports.md, command-line.md, saving.md]
  - Studies: [stratified.md, simulation.md]
  - API reference: [api/models.md, api/fits.md, api/functions.md, api/plots.md, api/data.md]
  - Inside: [sampler.md, grid-sampler.md, validation.md, performance.md, architecture.md]
