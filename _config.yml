title: replicate
author: the replicate contributors
copyright: "2026"
repository:
  url: ""  # the book's address on GitHub; if it is empty, a workflow gives its own
  branch: main
only_build_toc_files: true
exclude_patterns: [_build, .venv, assignments, "**.ipynb_checkpoints"]
execute:
  execute_notebooks: "off"  # papermill executes them: see `replicate run`
bibtex_bibfiles: [book/references.bib]
parse:
  myst_enable_extensions: [colon_fence, dollarmath]
html:
  home_page_in_navbar: true
  favicon: book/static/icon.svg
  extra_footer: The prose and figures are under CC BY 4.0, and the code under the MIT licence. Pictures from data sets keep their makers' terms.
sphinx:
  recursive_update: true  # or the theme options below would erase the repository and the footer
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
    - replicate.directives
  config:
    autodoc_default_options:
      members: true
      undoc-members: true
      exclude-members: model_config, set_fit_request, set_transform_request, set_score_request
    napoleon_use_ivar: true
    napoleon_attr_annotations: false  # the signature gives the types of fields
    strip_signature_backslash: true  # or loss_curve_ would lose its underscore
    myst_heading_anchors: 3
    autodoc_member_order: bysource
    autodoc_typehints_format: short
    add_module_names: false
    python_use_unqualified_type_names: true
    maximum_signature_line_length: 80
    nitpick_ignore_regex: [["py:.*", ".*"]]  # other libraries' types, which we cannot link offline
    bibtex_reference_style: author_year
    bibtex_default_style: author_year
    copybutton_exclude: .linenos, .gp, .go  # an example is copied without its prompts and output
    html_static_path: [book/static]
    html_css_files: [book.css]
    html_js_files:
      - [narrow.js, {defer: defer}]
      - [enlarge.js, {defer: defer}]
      - [arrive.js, {defer: defer}]
      - [roles.js, {defer: defer}]
    html_context:
      default_mode: auto
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    nb_render_markdown_format: myst
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
