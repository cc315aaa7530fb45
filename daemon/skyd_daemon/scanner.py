"""The scanner process: finds the secrets in a project's files, and reads the project for a model's tools."""

from skyd_daemon.agents import looking, tools
from skyd_daemon.execution import service
from skyd_daemon.secrets import calls, recognising

HANDLERS: service.Handlers = {calls.FindSecrets: recognising.find, tools.Look: looking.look}

if __name__ == "__main__":
    service.serve(lambda: HANDLERS)
