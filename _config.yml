# Build with `linmem build`, which executes the chapters and then calls Jupyter Book on a copy.
title: Linear memory
author: the linmem authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions: [sphinx-mathjax-offline]
  local_extensions:
    no_thebe: book/_extensions
  recursive_update: true
  config:
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_favicon: book/_static/favicon.svg
    html_context:
      default_mode: light
    html_theme_options:
      navbar_persistent: [] # Without this, the menu does not open on a phone.
      use_fullscreen_button: false
    myst_heading_anchors: 3
    nb_output_stderr: remove
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
