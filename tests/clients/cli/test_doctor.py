def findings(skyd, *flags, **options):
    return {each["topic"]: each for each in skyd.json("doctor", *flags, **options)["findings"]}


def test_it_shows_the_sandbox_the_interpreter_and_the_model_without_calling_it(skyd, model, tmp_path):
    found = findings(skyd, *model.flags, cwd=tmp_path)
    assert found.keys() >= {"Daemon", "Journal", "Sandbox", "strict", "standard", "Python"}
    assert f"scripted, at {model.url}, with no key" in found["Model"]["text"]
    assert ("--price" in found["Price"]["fix"], model.requests) == (True, [])


def test_what_would_stop_a_search_fails_with_its_fix(skyd, tmp_path):
    said = skyd.run("doctor", "--model", "anthropic/claude-sonnet-4-5", "--python", "/bin/true", status=1, cwd=tmp_path)
    assert "Fix: Set ANTHROPIC_API_KEY" in said.stdout
    assert "Fix: Name the project's Python with --python" in said.stdout
    (tmp_path / "pyproject.toml").write_text("[tool.skyd]\nmodle = 'x'\n")
    assert "Did you mean 'model'?" in findings(skyd, status=1, cwd=tmp_path)["Settings"]["fix"]
