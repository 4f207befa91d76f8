"""Whether a call on CUDA tensors goes to the GPU kernels: a switch, and a check on first use."""

from __future__ import annotations

import concurrent.futures
import importlib
import os
import warnings
from typing import Any

import torch
from torch import Tensor

from ...kernels import gpu
from ...kernels.gpu import requests, self_check
from ...kernels.operations import Request

SWITCH, _ROUTES = "SPANNING_TREE_CUDA", ("auto", "gpu", "cpu")
_DEVICE_TYPE = "cuda"
_LEAST_CAPABILITY, _LEAST_TRITON = (8, 0), (3, 6)

_verdicts: dict[tuple[Any, ...], bool] = {}
_warned: set[torch.device] = set()


def serves(request: Request, scores: Tensor) -> bool:
    """Whether the kernels are to run a request. The scores may be a tracer's, with no values."""
    if scores.device.type != _DEVICE_TYPE:
        return False
    if (route := os.environ.get(SWITCH) or "auto") not in _ROUTES:
        raise ValueError(f"{SWITCH} is {route!r}, but must be auto, gpu or cpu.")
    if route == "cpu" or not requests.has_kernel(request, scores.shape):
        return False
    # A symbolic size would be compiled again for each width. Its own is checked when it is run.
    nodes = scores.shape[-request.own_axes]
    width = gpu.width_for(nodes - 1 if isinstance(nodes, int) else 0)
    return route == "gpu" or _passes(request, scores.device, scores.dtype, width)


def _passes(*case: Any) -> bool:
    if (verdict := _verdicts.get(case)) is None:
        _refuse_capture()
        # Tracers, transforms and autocast belong to a thread, so a new one has plain tensors.
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            fault = thread.submit(_fault, *case).result()
        verdict = _verdicts[case] = fault is None
        if fault is not None:
            _warn_once(case[1], fault)
    return verdict


def _refuse_capture() -> None:
    if torch.cuda.is_available() and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            "spanning_tree checks its GPU kernels on first use, which a CUDA graph cannot capture. "
            "Run the same step once before capturing it."
        )


def _obstacle(device: torch.device) -> str | None:
    if torch.version.hip or torch.cuda.get_device_capability(device) < _LEAST_CAPABILITY:
        return "they need an NVIDIA GPU of compute capability 8.0 or more"
    try:
        version = importlib.import_module("triton").__version__
    except ImportError:
        return "they need Triton, which the extra 'gpu' installs on Linux"
    is_old = tuple(map(int, version.split(".")[:2])) < _LEAST_TRITON
    return f"they need Triton 3.6 or later, not {version}" if is_old else None


def _fault(request: Request, device: torch.device, dtype: torch.dtype, width: int) -> str | None:
    """Why the kernels cannot be used, or None if they can."""

    def run(request: Request, arrays: list[Any]) -> list[Any]:
        tensors = [torch.from_numpy(array).to(device) for array in arrays]
        return [result.numpy(force=True) for result in requests.run_on_gpu(request, tensors)]

    try:
        name = str(dtype).removeprefix("torch.")
        return _obstacle(device) or self_check.disagreement(run, request, name, width)
    except torch.OutOfMemoryError:
        raise  # That says nothing about the kernels.
    except Exception as error:
        return f"they could not be compiled or run ({type(error).__name__}: {str(error).strip()})"


def _warn_once(device: torch.device, fault: str) -> None:
    if device not in _warned:
        _warned.add(device)
        warnings.warn(
            f"spanning_tree is using the CPU in place of its GPU kernels on {device}, because "
            f"{fault}. The results are still right. Set {SWITCH}=cpu to choose the CPU with no "
            "warning.",
            RuntimeWarning,
            stacklevel=2,
        )
