"""Make an environment of the bundle, this checkout and this Python's libraries, with no pip.

usage: python3 scripts/gpu/unpack.py BUNDLE FOLDER
"""

import sys
import tarfile
import venv
from importlib.util import find_spec
from pathlib import Path

_PROGRAMS = {
    "fairseq-cls": "from fairseq_cls.cli import main",
    "fairseq-train": "from fairseq_cli.train import cli_main as main",
    "fairseq-generate": "from fairseq_cli.generate import cli_main as main",
}


def main() -> None:
    bundle, folder = map(Path, sys.argv[1:])
    if sys.version_info[:2] != (3, 12) or not all(map(find_spec, ("torch", "sacrebleu"))):
        sys.exit(
            f"error: The bundle needs Python 3.12 with torch and sacrebleu, and {sys.executable} "
            f"is not that. Name one with PYTHON=/path/to/python, or remove {bundle} to use .venv."
        )
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    with tarfile.open(bundle) as archive:
        archive.extractall(site, filter="data")
    # These come after the bundle, whose versions are the tested ones.
    others = [
        Path(__file__).resolve().parents[2],
        *(p for p in sys.path if p.endswith("-packages")),
    ]
    (site / "others.pth").write_text("".join(f"{path}\n" for path in others))
    for name, source in _PROGRAMS.items():
        lines = [
            f"#!{folder}/bin/python",
            source,
            'if __name__ == "__main__":',
            "  raise SystemExit(main())",
        ]
        (program := folder / "bin" / name).write_text("\n".join(lines) + "\n")
        program.chmod(0o755)


if __name__ == "__main__":
    main()
