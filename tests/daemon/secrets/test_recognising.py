"""Which values count as secrets, and in which forms, as an evaluator that reports them shows."""

import base64
import json
from urllib.parse import quote

import pytest

from tests.support.programs import evaluator_problem, scoring, write

PASSWORD = "dummy'Pa\\ss/wörd-42&more"


@pytest.fixture
def shown(rpc, tmp_path):
    """What skyd shows for each of some texts, in a project with these files."""

    def show(files, texts, **more):
        for name, text in {"pyproject.toml": "", **files}.items():
            write(name, text, tmp_path)
        problem = evaluator_problem(tmp_path, seed=scoring(1, texts=texts))
        return rpc.call("score", problem=problem, **more)["metrics"]["texts"]

    return show


@pytest.mark.parametrize(
    ("file", "text", "secret"),
    [
        (".env", "DB_PASSWORD=tiger", "tiger"),
        (".env", "DB_PASSWORD=!@%^&*", "!@%^&*"),
        (".env", "DB_PASSWORD=$UPERTIGER", "$UPERTIGER"),
        (".env", "HOOK_SECRET=https://example.com/tiger", "https://example.com/tiger"),
        (".env", "MAPS=https://example.com/?key=tiger", "tiger"),
        ("db.yaml", "db_password: Open sesame now", "Open sesame now"),
        ("bot.yaml", "bot: {token: plumtree}", "plumtree"),
        (".env", "export PIN='4711'  # the door", "4711"),
        (".env.production", "STRIPE=made0up0value", "made0up0value"),
        ("deploy/prod.env", "DATABASE_URL=postgres://app:tiger@db/shop", "tiger"),
        (".git/config", '[remote "origin"]\n\turl = https://ann:made-up-7@example.com/shop.git', "made-up-7"),
        (".git/config", "[http]\n\textraheader = AUTHORIZATION: basic bWFkZTp1cDc=", "bWFkZTp1cDc="),
        ("config/local.yaml", "db:\n  password: tiger", "tiger"),
        ("config.ini", "[db]\npasswd = tiger", "tiger"),
        ("client.json", '{"installed": {"clientSecret": "tiger"}}', "tiger"),
        (".streamlit/secrets.toml", 'stripe = "made0up0value"', "made0up0value"),
        ("token.txt", "made0up0value\n", "made0up0value"),
        ("settings.py", "SECRET_KEY = os.environ.get('SECRET_KEY', 'tiger')", "tiger"),
        ("db.py", "def connect(host, password='tiger'): ...", "tiger"),
    ],
)
def test_a_secret_is_found_wherever_projects_keep_them(shown, file, text, secret):
    (said,) = shown({file: text}, [f"It is {secret}."])
    assert said.startswith("It is <")
    assert secret not in said


def test_a_variable_is_a_secret_by_its_name(shown):
    variables = {"DB_PW": "tiger", "REGION": "north", "PWD": "/no/such/folder"}
    assert shown({}, ["tiger north /no/such/folder"], variables=variables) == ["<DB_PW> north /no/such/folder"]


def test_flags_and_ordinary_settings_are_left_alone(shown):
    files = {
        ".env": "DEBUG=1\nUSE_AUTH=true\nPORT=5432\nDB_USER=shop\nDB_PASSWORD=red\nTOKEN_TTL=3600\nREGION=us-east-1\n",
        "app.py": '"""As in pg://user:password@host."""\nSORT_KEY = "created_at_timestamp"\n',
    }
    plain = "[1, 5432, 3600] true us-east-1 shop stored password created_at_timestamp"
    assert shown(files, [plain, "a red one"]) == [plain, "a <DB_PASSWORD> one"]


def test_a_secret_is_masked_when_it_is_escaped_encoded_or_cut(shown):
    data = PASSWORD.encode()
    whole = [PASSWORD, PASSWORD.upper(), repr(PASSWORD)[1:-1], repr(data)[2:-1], json.dumps(PASSWORD)[1:-1]]
    whole += [quote(PASSWORD, safe=""), data.hex(), base64.b64encode(data).decode()]
    cut = [f"{PASSWORD[:5]}...", f"...{PASSWORD[-5:]}", base64.b64encode(b"user:" + data).decode()]
    *wholes, start, end, header = shown({".env": f"DB_PASSWORD={PASSWORD}\n"}, whole + cut)
    assert wholes == ["<DB_PASSWORD>"] * len(whole)
    assert (start, end) == ("<DB_PASSWORD>...", "...<DB_PASSWORD>")
    assert header.startswith("dXNlcj")
    assert len(header.replace("<DB_PASSWORD>", "")) < 12
