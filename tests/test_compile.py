"""Compiling: the cache on disk, and `monge compile`."""

import gc
import json
import os
import pkgutil
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.sparse
from test_process import python

import monge
import monge.kernels
from monge.cli import main
from monge.kernels import cache
from monge.kernels.jit import _Kernel, routine

PATHS = os.pathsep.join([str(Path(__file__).parent), *sys.path])


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with no compiled code, and the environment that uses it."""
    shutil.copytree(Path(monge.__file__).parent, tmp_path / "monge", ignore=shutil.ignore_patterns("__pycache__"))
    folders = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "user")}
    return tmp_path / "monge", folders | {"PYTHONDONTWRITEBYTECODE": "1"}


KM = "import monge; print(round(monge.Points([[0, 0]], [[0, 90]], 'haversine').row(0)[0]))"
WRITTEN = "; print(sum(monge.kernels.cache.files.values()))"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); "


def test_an_edit_to_a_callee_is_not_hidden_by_the_cache(installed):
    package, environment = installed
    assert python(KM, **environment) == python(KM, **environment) == "10008"
    assert list(package.rglob("*.nbc"))
    rows = package / "kernels" / "rows.py"
    rows.write_text(rows.read_text().replace("6371.0088", "1000.0"))
    assert python(KM, **environment) == "1571"


def test_a_failed_save_after_an_upgrade_never_revives_the_old_code(installed):
    package, environment = installed
    assert python(KM, **environment) == "10008"
    rows = package / "kernels" / "rows.py"
    rows.write_text(rows.read_text().replace("6371.0088", "1000.0"))
    assert python(FULL_DISK + KM, **environment) == python(KM, **environment) == "1571"


def test_a_damaged_cache_is_compiled_again_and_mended(installed):
    package, environment = installed
    python(KM, **environment)
    for path in package.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert [python(KM + WRITTEN, **environment).split() for _ in range(2)] == [["10008", "1"], ["10008", "0"]]


def test_one_dtype_never_gets_the_code_of_another(installed):
    package, environment = installed
    code = """import numpy as np
from monge.kernels.distances import exact_products
for dtype in np.float32, np.float64:
    x, first, out = np.full((1, 40), 3, dtype), np.zeros(1, np.int64), np.empty(1)
    exact_products(x, x, first, first, out)
    print(out[0])"""
    python(code, **environment)
    one, other = package.rglob("*exact_products*.nbc")
    other.write_bytes(one.read_bytes())
    assert python(code, **environment).split() == ["360.0", "360.0"]


def test_other_peoples_functions_still_compile():
    namespace = {}
    exec("def square(x): return x * x", namespace)  # it has no module, like those that SymPy makes
    assert numba.njit(namespace["square"])(2.0) == 4


def test_works_with_nowhere_to_write(installed):
    package, environment = installed
    blocker = package / "kernels" / "__pycache__"  # a file in a folder's place stops even root
    blocker.touch()
    assert python(KM, **environment | {"XDG_CACHE_HOME": str(blocker)}) == "10008"


def test_the_users_folder_serves_if_the_package_cannot_be_written(installed):
    package, environment = installed
    (package / "kernels" / "__pycache__").touch()
    assert [python(KM + WRITTEN, **environment).split() for _ in range(2)] == [["10008", "1"], ["10008", "0"]]
    assert list(Path(environment["XDG_CACHE_HOME"], "monge").glob("*.nbc"))


def test_a_filled_cache_is_read_where_nothing_can_be_written(installed):
    _, environment = installed
    python(KM, **environment)
    read_only = """import sys
def refuse(event, args):
    if event == "os.mkdir" or event == "open" and args[2] & 3:
        raise PermissionError
sys.addaudithook(refuse)
"""
    misses = "; print(len(monge.kernels.distances.fill_rows.stats.cache_misses))"
    assert python(read_only + KM + misses, **environment).split() == ["10008", "0"]


def test_processes_may_race_to_fill_the_cache(installed):
    _, environment = installed
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(lambda _: python(KM, **environment), range(3))) == {"10008"}
    assert python(KM + WRITTEN, **environment).split() == ["10008", "0"]


def test_each_chip_has_its_own_code(installed):
    _, environment = installed
    chips = [{}, {"NUMBA_CPU_NAME": "generic"}] * 2
    assert [python(KM + WRITTEN, **environment, **chip).split()[1] for chip in chips] == ["1", "1", "0", "0"]


def test_only_old_files_of_other_versions_are_removed(installed):
    package, environment = installed
    python(KM, **environment)
    (ours,) = package.rglob("*.nbc")
    stale, recent, foreign = (ours.with_name(name) for name in ("stale.nbc", "recent.nbc", "notes.txt"))
    for path in stale, recent, foreign:
        path.touch()
    for path in ours, stale, foreign:
        os.utime(path, (0, 0))
    python(KM, **environment, NUMBA_CPU_NAME="generic")
    assert [path.exists() for path in (ours, stale, recent, foreign)] == [True, False, True, True]


@routine
def doubled(number):
    return 2 * number


def test_a_routine_is_compiled_once_for_constants_and_narrow_integers():
    @monge.kernels.jit.kernel
    def total(narrow, wide):
        return doubled(1) + doubled(narrow[0]) + doubled(wide[0])

    total._cache = numba.core.caching.NullCache()
    assert total(np.array([2**32 - 1], np.uint32), np.array([-5])) == 2 + 2 * (2**32 - 1) - 10
    assert doubled.signatures == [(numba.int64,)]
    assert gc.isenabled()


def signatures():
    """How many signatures of each kernel this process has loaded or compiled."""
    modules = [import_module(each.name) for each in pkgutil.iter_modules(monge.kernels.__path__, "monge.kernels.")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, _Kernel)]
    return {each._cache.name: len(each.stats.cache_hits | each.stats.cache_misses) for each in kernels}


def use_in_many_ways():
    random = np.random.default_rng(0).random
    for size in 12, 420:
        cost, x, y = 1000 * random((size, size)), random((size, 3)), random((size, 3))
        fixed = cost.view()
        fixed.flags.writeable = x.flags.writeable = False
        costs = [cost, cost.T, cost[::2, ::3], fixed, cost[:9].tolist(), scipy.sparse.csr_array(cost)]
        costs += [cost.astype(dtype) for dtype in (np.float32, np.int64, np.int32, np.uint8)]
        costs += [
            monge.Points(x, y),
            monge.Points(x[:, 0], y[:, 0]),
            monge.Points(x, y.astype(np.float32), "cityblock"),
        ]
        for each in costs:
            monge.assign(each, start=monge.assign(each))
            monge.assign(each, maximize=True)
            monge.assign(each, max_cost=200)
            monge.transport(each, start=monge.transport(each, amount=0.5), amount=0.5)
            monge.transport(each, reg=5).plan.toarray()
        masses = np.full(size, 1 / size)
        masses.flags.writeable = False
        monge.transport(cost[:, 1:], masses)
        monge.compat.emd2(masses, masses, fixed)
        monge.assign_batch(costs[:4])
        for sides in (x, y), (y.astype(np.float32), np.asfortranarray(y)), (x[:, 0], y[1:, 0]):
            monge.wasserstein(*sides)
            monge.wasserstein(*sides, a=masses, p=1)
            monge.sliced_wasserstein(*sides)
            monge.sliced_wasserstein(*sides, a=masses)
            monge.sinkhorn_divergence(*sides, reg=0.1)
            monge.pairwise(sides)
    wide = random((2, 50, 300), np.float32)
    wide.flags.writeable = False
    monge.pair(*wide)
    monge.sliced_wasserstein(wide[0], wide[1, 1:])
    for dtype in np.float32, np.float64:
        line = random((9000, 2), dtype)
        monge.wasserstein(line[:, 0], line[1:, 0])
        monge.wasserstein(line[:, 0], line[1:, 0], a=line[:, 1])
    monge.transport(monge.Grid((20, 20)), reg=0.5)


def use_with_tensors():
    import torch

    for dtype in torch.bfloat16, torch.float32, torch.float64:
        x, boxes = torch.rand(2, 9, 4, dtype=dtype, requires_grad=True), torch.rand(1, 4, dtype=dtype)
        monge.nn.HungarianMatcher()({"logits": x, "pred_boxes": x}, [{"labels": torch.tensor([1]), "boxes": boxes}] * 2)
        monge.sinkhorn_divergence(*x, reg=0.1).backward()
        monge.wasserstein(*x).backward()
        monge.wasserstein(*x[:, :, 0]).backward()
        monge.sliced_wasserstein(*x).backward()


@pytest.mark.parametrize("use", ["use_in_many_ways", "use_with_tensors"])
def test_precompile_reaches_every_kernel_with_every_signature(use):
    if use == "use_with_tensors":
        pytest.importorskip("torch")
    code = f"""import json, sys, monge
monge.precompile()
assert "torch" not in sys.modules
from test_compile import signatures, {use}
before = signatures()
{use}()
print(json.dumps([before, signatures()]))"""
    before, after = json.loads(python(code, PYTHONPATH=PATHS))
    assert [name for name, count in before.items() if not count] == [], "add a call to monge/compiling.py"
    assert after == before


def test_the_command_says_where_the_kernels_are(capsys):
    assert main(["compile", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["kernels"] >= len(signatures())
    assert {str(path.parent) for path in cache.files if path.exists()} == set(answer["folders"])
    assert main(["compile"]) == 0
    assert capsys.readouterr().out.startswith(f"{answer['kernels']} kernels for {answer['chip']} are in ")


@pytest.mark.parametrize(("folder", "setup"), [("file", ""), ("full", FULL_DISK)], ids=["no folder", "full disk"])
def test_the_command_fails_if_the_cache_cannot_be_written(tmp_path, folder, setup):
    (tmp_path / "file").touch()
    command = [sys.executable, "-c", setup + "import monge.cli; raise SystemExit(monge.cli.main(['compile']))"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / folder), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith(f"monge: Compiled code cannot be saved in {tmp_path / folder}")
