"""Which of a function's variables may be written down."""

from types import SimpleNamespace

import pytest

from skyd_daemon.scanner.find_secrets import find
from skyd_daemon.secrets.project import ProjectSecrets, SecretSources


async def find_here(request):
    return find(request)


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("DATABASE_URL", "postgresql://db/app?user=app&password=hunter2222", True),
        ("DB", "password=hunter", True),
        ("FEED", "https://x.example/v1?api_key=ab12cd34ef", True),
        ("LOGIN", "app:otter", True),
        ("MAILER", "SG.x7Kq2mZp9Lw4.Rt8vB3nYc6Hd", True),
        ("APP_SECRET", "config.TestingConfig", True),
        ("APP_SETTINGS", "config.TestingConfig", False),
        ("BACKEND", "shop.storage.s3.CloudStorage", False),
        ("DATA", "/srv/otter/data", False),
    ],
)
async def test_a_variable_is_secret_if_a_secret_is_found_in_it(name, value, is_secret):
    variables = {"DB_PASSWORD": "otter", name: value}
    secrets = ProjectSecrets(SecretSources(has_chosen_variables=True), SimpleNamespace(call=find_here), variables)
    assert (name in await secrets.secret_names(variables)) is is_secret
