- id: skyd-check
  name: skyd check
  description: Says whether a commit behaves the same, and whether it is faster. With `args` set to `[]`, it can refuse one.
  entry: skyd check --base HEAD
  args: [--exit-zero]
  language: python
  types: [python]
  pass_filenames: false
  stages: [pre-commit]
  verbose: true
