"""The kinds of component: Python functions, containers, YAML files, importers and pipelines."""
