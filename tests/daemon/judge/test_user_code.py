from pathlib import Path

from skyd_daemon.runner import user_code


def test_the_runner_is_no_part_of_a_project_that_it_lies_in():
    """Otherwise its own deadlines would read the clock that is made up for the project."""
    around = Path(user_code.RUNNER_FOLDER).parent
    assert user_code.in_project(str(around / "errors.py"), str(around))
    assert not user_code.in_project(user_code.__file__, str(around))
