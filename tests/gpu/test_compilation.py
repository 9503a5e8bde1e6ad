"""The kernels compile for the A100 and the H100."""

import os
import subprocess
import sys
from pathlib import Path


def test_every_kernel_compiles_for_sm_80_and_sm_90():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), "80", "90"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = [line.split() for line in done.stdout.splitlines()]
    kernels = "assign_kernel", "cost_kernel", "reduce_kernel", "apply_kernel"
    assert {(chip, name) for chip, name, *_ in lines} == {(chip, name) for chip in ("80", "90") for name in kernels}
    assert all(int(size) > 0 and int(shared) <= 99 * 1024 for *_, size, shared in lines)  # the least that sm_8x has
