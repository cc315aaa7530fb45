"""The scanner process, which finds a project's secrets and reads its files for a model's tools.

- `find_secrets` answers `FindSecrets`. It has `settings_files` list a file's named values, and judges each of them.
- `project_files` answers `RunTools`. It has `git_files` list what git does not ignore.
- `detect` wraps the detect-secrets library for both.
"""
