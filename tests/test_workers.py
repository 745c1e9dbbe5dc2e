"""Whatever a solver does, it costs one call."""

import asyncio
import os
import subprocess
import sys
import time

import psutil
import pytest

from holmes_eval.logic.entailment import entails
from holmes_eval.logic.workers import CORES, Limits, Stopped, close_workers, in_background, in_worker

ENDLESS = ["∀x ∃y Less(x, y)", "∀x ¬Less(x, x)", "∀x ∀y ∀z (Less(x, y) ∧ Less(y, z) → Less(x, z))"]


def test_effort_is_the_limit_that_hard_problems_meet():
    result = entails(ENDLESS, "Less(a, b)", limits=Limits(effort=50_000))
    assert result.verdict == "timeout" and "effort" in result.error


def test_the_clock_stops_z3_and_the_next_problem_is_solved():
    result = entails(ENDLESS, "Less(a, b)", limits=Limits(effort=2**32 - 1, seconds=0.3))
    assert result.verdict == "timeout" and "stopped after 0.3 s" in result.error
    assert entails(["A"], "A").verdict == "True"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only Z3's own memory is capped")
def test_memory_is_capped():
    with pytest.raises(Stopped, match="more than 256 MB"):
        in_worker(bytearray, 2**29, limits=Limits(megabytes=256))
    assert in_worker(len, "fine") == 4


def test_a_worker_that_died_while_idle_is_replaced():
    close_workers()
    worker = psutil.Process(in_worker(os.getpid))
    worker.kill()
    worker.wait()
    assert in_worker(os.getpid) != worker.pid


def test_printing_does_not_disturb_the_pipe():
    assert in_worker(os.write, 1, b"noise") == 5


def test_cancelling_frees_the_workers():
    async def main():
        hung = [asyncio.create_task(in_background(in_worker, time.sleep, 50)) for _ in range(CORES + 1)]
        await asyncio.sleep(0.5)
        for task in hung:
            task.cancel()
        return await asyncio.wait_for(in_background(entails, ["A"], "¬A"), 40)

    assert asyncio.run(main()).verdict == "False"


def test_an_unguarded_script_runs_once_and_leaves_no_process(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\n"
        "from holmes_eval.logic.entailment import entails\n"
        "from holmes_eval.logic.workers import in_worker\n"
        "print(entails(['A'], 'A').verdict, in_worker(os.getpid))\n"
    )
    done = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True, check=True)
    verdict, worker = done.stdout.split()
    assert (verdict, done.stderr) == ("True", "") and not psutil.pid_exists(int(worker))
