"""The records that the daemon and a runner exchange. Both ends import them, so they hold data and no behaviour.

To add a job:

1. In the module for its subject, write a frozen dataclass that derives from `Job[Item]`, and one for the `Item` that it
   yields. Use only JSON types, enums and other such dataclasses as fields.
2. In `runner/function/` or `runner/program/`, write a generator that takes the loaded code and the job.
3. Add a row for the two to the table in that folder's `subject.py`.
4. In the daemon, pass the job to `RunnerClient.run`. For a function, wrap that in a method of `FunctionVersion`, in
   `judge/version.py`, and add the method to the `Version` interface in `judge/pair.py`.
"""
