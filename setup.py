import os
import sys
import sysconfig
from pathlib import Path

from setuptools import find_packages, setup

# pip would not know that fairseq-fixed's files are those of another package called fairseq.
site = Path(sysconfig.get_path("purelib"))
theirs = [*site.glob("fairseq-[0-9]*-info"), *site.glob("fairseq.egg-*")]
if theirs and not os.environ.get("FAIRSEQ_CLS_OWN_FAIRSEQ"):
    sys.exit(
        f"error: This environment has a fairseq of its own ({theirs[0]}), which the dependency "
        "fairseq-fixed would overwrite. Install into a new environment (python3 -m venv NAME). "
        "To keep and use yours instead, set FAIRSEQ_CLS_OWN_FAIRSEQ=1 and pass pip --no-deps."
    )

setup(
    packages=find_packages(include=["fairseq_cls", "fairseq_cls.*", "files2rouge"]),
    package_data={"fairseq_cls": ["py.typed", "report/page.html"]},
)
