# The hooks run the tools of the `dev` extra, so activate its environment before you commit.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^gridcomm/.*\.py$
        pass_filenames: false
      - id: lint-imports
        name: imports point down the layers
        entry: lint-imports
        language: system
        files: ^gridcomm/.*\.py$
        pass_filenames: false
      - id: generated-docs
        name: generated tables are current
        entry: python scripts/update_docs.py --check
        language: system
        pass_filenames: false
