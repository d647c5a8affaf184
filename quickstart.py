"""Sets missfit up in .venv, on a machine that has only Python, and then runs it.

python3 quickstart.py [-P name=value]...   the main job, through `mlflow run`
python3 quickstart.py test [ARGUMENT]...   the tests
python3 quickstart.py install EXTRAS       nothing more, with these extras of pyproject.toml
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{ROOT} {extras}".encode()).hexdigest()[:16]
    stamp = ROOT / ".venv" / f"installed-{wanted}"
    if not stamp.exists():
        print(f"Installing into {ROOT / '.venv'}; this takes a minute or two, once.", flush=True)
        if not any(SCRIPTS.glob("pip*")):
            venv.create(ROOT / ".venv", with_pip=True)
        target = f".[{extras}]" if extras else "."
        if subprocess.call([SCRIPTS / "python", "-m", "pip", "install", "--quiet", "-e", target], cwd=ROOT):
            sys.exit("The installation failed; pip's words are above.")
        stamp.touch()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked the version)
        sys.exit("missfit needs Python 3.11 or newer.")
    environment = {**os.environ, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', '')}"}
    if "DO_NOT_TRACK" not in environment:
        environment.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    if arguments[:1] == ["install"]:
        install(",".join(arguments[1:]))
        return 0
    if arguments[:1] == ["test"]:
        install("test")
        return subprocess.call(
            [SCRIPTS / "python", "-m", "pytest", "-n", "2", "--dist", "loadfile", *arguments[1:]],
            cwd=ROOT,
            env=environment,
        )
    install("")
    environment.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    status = subprocess.call([SCRIPTS / "mlflow", "run", ROOT, "--env-manager", "local", *arguments], env=environment)
    if not status:
        source = "" if os.name == "nt" else "source "
        print(f"To get those commands, type: {source}{os.path.relpath(SCRIPTS / 'activate')}")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
