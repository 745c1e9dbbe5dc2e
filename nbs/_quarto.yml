project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    keep-md: true
    code-overflow: wrap
    grid:
      body-width: 1100px

website:
  search: true
  sidebar:
    style: floating

metadata-files: [nbdev.yml, sidebar.yml]
