name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest # It has Chrome, which prints the PDF.
    timeout-minutes: 60
    env:
      LINMEM_BROWSER: google-chrome
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v5
        with:
          path: ~/.cache/linmem
          key: store-${{ hashFiles('constraints.txt') }}-${{ github.sha }}
          restore-keys: store-${{ hashFiles('constraints.txt') }}-
      - run: make book ARGS=--pdf
      - run: cp _build/book.pdf _build/results.csv _build/html
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
