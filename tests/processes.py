"""Running code in a process of its own."""

import os
import subprocess
import sys
import textwrap


def run_python(code, **environment):
    """The words that it prints. It starts with `np` and `st` imported."""
    prelude = "import numpy as np, spanning_tree as st\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
