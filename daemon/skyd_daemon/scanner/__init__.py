"""The scanner process, which finds a project's secrets and reads its files for a model's tools."""
