title: replicate
author: the replicate contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, assignments, "**.ipynb_checkpoints"]
execute:
  execute_notebooks: "off"  # papermill executes them: see `replicate run`
bibtex_bibfiles: [book/references.bib]
parse:
  myst_enable_extensions: [colon_fence, dollarmath]
html:
  home_page_in_navbar: true
sphinx:
  extra_extensions:
    - sphinx-mathjax-offline
    - replicate.directives
  config:
    bibtex_reference_style: author_year
    html_static_path: [book/static]
    html_css_files: [book.css]
    html_context:
      default_mode: auto
    nb_merge_streams: true
    nb_render_markdown_format: myst
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
