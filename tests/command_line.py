"""Running `holmes-eval` as a user does, in a process of its own."""

import subprocess
import sys
import time

COMMAND = [sys.executable, "-c", "import sys; from holmes_eval.cli.main import main; sys.exit(main())"]


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def holmes_eval(*arguments, **options):
    """The finished process. No command may end in a traceback."""
    process = start(*arguments, **options)
    stdout, stderr = process.communicate(timeout=500)
    assert "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited event never came"
        time.sleep(0.02)
