import pytest

from tests.support.editor import editing
from tests.support.functions import SLOW
from tests.support.workloads import write_job


@pytest.mark.slow
async def test_a_profile_marks_the_hot_function_and_the_patch_goes_into_its_buffer(skyd, project):
    folder = write_job(project)
    async with editing(skyd, evaluations=1) as editor:
        job, slow = editor.open(folder / "job.py"), editor.open(folder / "slow.py")
        (action,) = [each for each in await job.actions(0) if each.title == "skyd: Profile"]
        await editor.run(action.command, *action.arguments)
        await slow.lens(r"^\d+% of job.py · Evolve$")

        await job.click("Evolve all of it")
        await editor.told("is done")
        await job.click("^Preview$")
        await job.click("^Accept job.py: ")
        await editor.told("Accepted c001: job.py goes from")
        assert "set()" in slow.text
        assert (folder / "slow.py").read_text() == SLOW
        await slow.no_lenses()
