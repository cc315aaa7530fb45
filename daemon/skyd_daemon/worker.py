"""The worker process: parses and rewrites code, generates inputs and compares results, so that the daemon never waits.

`HANDLERS` maps each type of request to the function that answers it.
"""

import sys

from skyd_daemon import source_api
from skyd_daemon.agents.offline import worker_api as offline_api
from skyd_daemon.agents.offline.worker import apply_rules
from skyd_daemon.execution import service
from skyd_daemon.judge import reproducer_api, worker_api
from skyd_daemon.judge.worker import compare, float_scale, test_writer, volatile_text
from skyd_daemon.judge.worker.inputs import (
    conditions,
    failing_sources,
    generate,
    mixed_types,
    preconditions,
    render,
    sizes,
    steps,
    stretch,
    summary,
    twins,
)
from skyd_daemon.judge.worker.reproducers import drafts
from skyd_daemon.source import extract, file_diff, inspect_function, merge, sections, splice

# Enough for the deepest value that a runner can write down, at several frames for each level.
_RECURSION_LIMIT = 8000

HANDLERS: service.Handlers = {
    source_api.Inspect: inspect_function.inspect,
    source_api.Relocate: inspect_function.relocate,
    source_api.CodeAround: inspect_function.code_around,
    source_api.Extract: extract.extract,
    source_api.Splice: splice.splice,
    source_api.FindSections: sections.find_sections,
    source_api.DiffDefinitions: file_diff.diff_definitions,
    source_api.ApplySection: sections.apply_section,
    source_api.Merge: merge.merge,
    worker_api.PlanInputs: generate.plan,
    worker_api.Draw: generate.draw,
    worker_api.DrawEveryKind: generate.draw_every_kind,
    worker_api.DrawTwins: twins.draw_twins,
    worker_api.DrawMixedTypes: mixed_types.draw_mixed_types,
    worker_api.DrawFailingSources: failing_sources.draw_failing_sources,
    worker_api.DrawForBranches: generate.draw_for_branches,
    worker_api.Simplify: generate.simplify,
    worker_api.DrawLarge: generate.draw_large,
    worker_api.DrawStretched: stretch.draw_stretched,
    worker_api.Grow: generate.grow,
    worker_api.Reshuffle: generate.reshuffle,
    worker_api.LearnPreconditions: preconditions.learn,
    worker_api.ListConditions: conditions.list_conditions,
    worker_api.DrawSteps: steps.draw_steps,
    reproducer_api.DraftScripts: drafts.draft_scripts,
    worker_api.NameGrownSize: sizes.name_grown,
    worker_api.NameRealSize: sizes.name_real,
    worker_api.Label: render.label,
    worker_api.SummariseCalls: summary.summarise,
    worker_api.Compare: compare.compare,
    worker_api.FindVolatileWords: volatile_text.find,
    worker_api.EstimateScale: float_scale.estimate_scale,
    worker_api.DraftTest: test_writer.draft,
    worker_api.WriteTest: test_writer.write,
    offline_api.Suggest: apply_rules.suggest,
}

if __name__ == "__main__":
    sys.setrecursionlimit(_RECURSION_LIMIT)
    service.serve(lambda: HANDLERS)
