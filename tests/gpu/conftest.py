"""The kernels' tests run on a CUDA device if there is one, and otherwise in Triton's interpreter."""

import os

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported
pytest.importorskip("triton")


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    monkeypatch.setenv("MONGE_GPU", "1")
    monkeypatch.setattr("monge.solve.entropic.streamed.FEWEST", 1)
