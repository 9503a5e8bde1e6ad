"""Prove that a test run used AVX2 and no AVX-512, from the machine code in the kernel cache that it filled."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

from numpy.lib.introspect import opt_func_info

# In 64-bit code an instruction of AVX-512, even one on narrow registers, starts with the EVEX prefix 62.
EVEX = re.compile(r"^ *[0-9a-f]+:\t62 .*", re.MULTILINE)


def disassembled(cached):
    """A cached kernel holds one object file."""
    content = cached.read_bytes()
    with NamedTemporaryFile() as file:
        file.write(content[content.index(b"\x7fELF") :])
        file.flush()
        return subprocess.check_output(["objdump", "--disassemble", "--insn-width=15", file.name], text=True)


def main(cache):
    kernels = {path.name: disassembled(path) for path in Path(cache).rglob("*.nbc")}
    for name, assembly in kernels.items():
        if found := EVEX.search(assembly):
            sys.exit(f"{name} uses AVX-512:\n{found[0]}")
    vectorised = sum("%ymm" in assembly for assembly in kernels.values())
    if not vectorised:
        sys.exit(f"No kernel in {cache} uses AVX2.")
    loops = {loop["current"] for function in opt_func_info().values() for loop in function.values()}
    if any("AVX512" in loop or "X86_V4" in loop for loop in loops):
        sys.exit(f"NumPy uses AVX-512: {sorted(loops)}")
    print(f"No AVX-512 in {len(kernels)} kernels, of which {vectorised} use AVX2. NumPy's loops: {sorted(loops)}")


if __name__ == "__main__":
    main(sys.argv[1])
