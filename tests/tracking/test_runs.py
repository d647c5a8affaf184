import sys

from missfit.tracking.runs import Tracker

COUNTING = """
import sys, time
from pathlib import Path
from missfit.tracking.runs import Tracker

tracker = Tracker(sys.argv[1])
with tracker.command("count") as run:
    Path(f"ready-{sys.argv[1]}").touch()
    while len(list(Path().glob("ready-*"))) < 3:
        time.sleep(0.01)
    for _ in range(3):
        with tracker.turn(run, "the counter"):
            count = int(Path("count").read_text())
            time.sleep(0.1)
            Path("count").write_text(str(count + 1))
"""


def test_runs_in_different_experiments_and_processes_take_turns(folder):
    (folder / "count").write_text("0")
    processes = [folder.spawn(sys.executable, "-c", COUNTING, name) for name in "abc"]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert (folder / "count").read_text() == "9"


def test_a_run_on_a_sqlite_store_keeps_its_files_locally(folder):
    with folder.entered(), Tracker(None).command("run") as run:
        assert run.keeps_files_locally
