# shellcheck shell=bash
# Formatters, linters and type checkers that need no build.
sources '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
sources 'scripts/*' '.ci/run' '*.sh' ':!*.py' | xargs -0 shellcheck --external-sources
sources '*.rs' | xargs -0 rustfmt --check --edition 2024
ruff check --quiet --no-cache
ruff format --quiet --check --no-cache
sources '*.py' ':!tests/' | xargs -0 mypy --cache-dir build/mypy
