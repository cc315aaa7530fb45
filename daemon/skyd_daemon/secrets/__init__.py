"""Keeps a project's secrets out of everything that is stored, shown or sent to a model.

1. `files` gathers the files that may hold secrets.
2. The scanner process picks out the secret values. Its request is in `scanner_api`, and its code is in `scanner/`.
3. `masking` replaces each value with its name in any text or record. Code is treated differently, since it must still
   run: `placeholders` hides the values from a model, and puts them back into its reply.

`project` does the first two steps for one problem, and repeats them when the files change.
"""
