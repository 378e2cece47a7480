# Build with `linmem build`, which executes the chapters and then calls Jupyter Book on a copy.
title: Linear memory
author: the linmem authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]

# With the address of the sources on GitHub, the pages say how to clone them, and each chapter gets a button for Binder.
# repository:
#   url: https://github.com/OWNER/linmem

execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

bibtex_bibfiles: [book/references.bib]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx.ext.viewcode]
  local_extensions:
    faster: book/_extensions
    no_thebe: book/_extensions
    short_types: book/_extensions
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: description
    python_use_unqualified_type_names: true
    autodoc_inherit_docstrings: false
    napoleon_use_ivar: true
    napoleon_attr_annotations: false # A shape such as "*batch" would be read as markup.
    default_role: code
    toc_object_entries: false
    bibtex_default_style: plain
    html_copy_source: false # Each chapter offers a notebook that is made for Jupyter.
    templates_path: [book/_templates] # A search of the whole text, which needs no server.
    html_js_files: [fit_formulas.js, phones.js]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_favicon: book/_static/favicon.svg
    html_context:
      default_mode: auto
    html_theme_options:
      navbar_persistent: [] # Without this, the menu does not open on a phone.
      use_fullscreen_button: false
      use_download_button: false
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_output_stderr: remove
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
