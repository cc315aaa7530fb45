"""The entry point of the scanner process."""

from skyd_daemon.agents import tools
from skyd_daemon.execution import service
from skyd_daemon.scanner import find_secrets, project_files
from skyd_daemon.secrets import scanner_api

HANDLERS: service.Handlers = {
    scanner_api.FindSecrets: find_secrets.find,
    tools.RunTools: project_files.run_tools,
    scanner_api.ListVisibleFiles: project_files.list_visible_files,
}

if __name__ == "__main__":
    service.serve(lambda: HANDLERS)
