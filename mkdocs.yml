site_name: Throughline
theme:
  name: material
  font: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths:
            - packages/autograph-passes/src
            - packages/component-sdk/src
            - packages/nmt-inputters/src
            - packages/onnx-io/src
            - packages/translator/src
          options:
            docstring_style: google
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
exclude_docs: |
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - translator:
      - translator/index.md
      - translator/export.md
      - translator/training.md
      - translator/settings.md
      - translator/translating.md
      - translator/model-file.md
      - translator/reference.md
      - translator/limits.md
  - nmt-inputters:
      - nmt-inputters/index.md
      - nmt-inputters/corpora.md
      - nmt-inputters/tables.md
      - nmt-inputters/vocabularies.md
      - nmt-inputters/other-vocabularies.md
      - nmt-inputters/batches.md
      - nmt-inputters/mixing-and-transforms.md
      - nmt-inputters/subwords.md
      - nmt-inputters/training.md
      - nmt-inputters/command-line.md
      - nmt-inputters/reference.md
      - nmt-inputters/limits.md
      - nmt-inputters/from-opennmt.md
  - autograph-passes:
      - autograph-passes/index.md
      - autograph-passes/jax.md
      - autograph-passes/torch.md
      - autograph-passes/generate.md
      - autograph-passes/state.md
      - autograph-passes/passes.md
      - autograph-passes/reference.md
      - autograph-passes/limits.md
      - autograph-passes/from-autograph.md
  - onnx-io:
      - onnx-io/index.md
      - onnx-io/reading.md
      - onnx-io/editing.md
      - onnx-io/writing.md
      - onnx-io/test-data.md
      - onnx-io/command.md
      - onnx-io/reference.md
      - onnx-io/limits.md
      - onnx-io/from-onnx.md
  - component-sdk:
      - component-sdk/index.md
      - component-sdk/components.md
      - component-sdk/pipelines.md
      - component-sdk/running.md
      - component-sdk/cache.md
      - component-sdk/command-line.md
      - component-sdk/dask.md
      - component-sdk/kubeflow.md
      - component-sdk/images.md
      - component-sdk/reference.md
      - component-sdk/limits.md
      - component-sdk/from-kfp.md
  - benchmarks.md
  - architecture.md
