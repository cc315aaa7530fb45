"""A small Django project, with a function that needs its settings."""

MANAGE = """\
import os, sys

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site_." + "settings")
    from django.core.management import execute_from_command_line
    execute_from_command_line(sys.argv)
"""
SETTINGS = """\
from pathlib import Path

BASE_DIR = Path(__file__).resolve().parent.parent
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3"}}
LOGGING = {"version": 1, "handlers": {"file": {"class": "logging.FileHandler", "filename": BASE_DIR / "site.log"}}}
VAT = 3
"""
MODELS = """\
from django.db import models

class Order(models.Model):
    pass
"""
WITH_VAT = """\
from django.conf import settings
from . import models

def f(n: int):
    return n * settings.VAT
"""
WRONG_VAT = "def f(n):\n    return n * 4\n"


def write_shop(project, folder=".", app="shop"):
    project.write(f"{folder}/manage.py", MANAGE)
    project.write(f"{folder}/site_/__init__.py", "")
    project.write(f"{folder}/site_/settings.py", SETTINGS.replace('"shop"', repr(app)))
    project.write(f"{folder}/{app.replace('.', '/')}/__init__.py", "")
    project.write(f"{folder}/{app.replace('.', '/')}/models.py", MODELS)
