"""Choosing where the work runs, and giving its memory back."""

import ctypes
import platform
import re
from functools import cache

from s3geom.base.errors import InputError
from s3geom.base.progress import Progress

own_gpu = "cuda"  # a worker changes this to the GPU that is its share
_HARDWARE = {
    "bfloat16": "a GPU from NVIDIA's A100 on, or a CPU with AVX512-BF16 or Arm's BF16",
    "float16": "a GPU from NVIDIA's V100 on",
}


def check_device_name(choice: str) -> None:
    """Refuse all but the CPU and CUDA: statistics need float64, which mps and others lack."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", choice):
        raise InputError(f"--device {choice} is not supported. Use auto, cpu, cuda or cuda:N.")


def resolve_device(choice: str) -> str:
    """The name of a torch device that works here, or an ``InputError`` with the cause.

    ``auto`` and ``cuda`` take the first GPU that this torch has kernels for, starting with
    ``own_gpu``. If there is none, ``auto`` is the CPU.
    """
    import torch

    if choice != "cpu" and torch.cuda.is_available():
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if choice in ("auto", "cuda"):
            return _first_with_kernels([own_gpu, *gpus], choice)
        if choice in gpus:
            _first_with_kernels([choice], choice)
    if choice == "auto":
        return "cpu"
    try:
        torch.zeros(1, device=choice).cpu()
    except Exception as error:  # torch raises a different type for each absent backend
        cause = str(error).partition("\n")[0]
        raise InputError(f"--device {choice} cannot be used: {cause}. Try cpu.") from error
    return choice


def _first_with_kernels(gpus: list[str], choice: str) -> str:
    import torch

    usable = next(filter(_has_kernels, gpus), "cpu")
    if usable == gpus[0]:
        return usable
    major, minor = torch.cuda.get_device_capability(gpus[0])
    cause = (
        f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name(gpus[0])} "
        f"(sm_{major}{minor}), only for {', '.join(torch.cuda.get_arch_list())}"
    )
    remedy = "install a build of torch for that GPU"
    if usable == "cpu" and choice != "auto":
        raise InputError(f"--device {choice} cannot be used: {cause}. Use cpu, or {remedy}.")
    _say_once(f"Using {usable}, because {cause}. To use it, {remedy}.")
    return usable


def _has_kernels(gpu: str) -> bool:
    """Whether this torch was compiled for the GPU, which ``is_available`` does not say.

    No kernel is tried, since that would hold the GPU in a process that only starts workers.
    """
    import torch

    major, minor = torch.cuda.get_device_capability(gpu)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    for kind, built_major, built_minor in builds:
        is_old_enough = (int(built_major), int(built_minor)) <= (major, minor)
        # Machine code (sm) runs within one major version. The driver compiles the other kind.
        if is_old_enough and (kind == "compute" or int(built_major) == major):
            return True
    return not builds  # a build for AMD's GPUs names them in another way


@cache
def _say_once(message: str) -> None:
    Progress().say(message, "yellow")


def require_precision(upstream: str, precision: str, choice: str) -> None:
    """Raise ``InputError`` if the device lacks the precision. torch would imitate it, slowly."""
    if precision == "float32":
        return
    device = resolve_device(choice)
    if not has_precision(device, precision):
        which = "this CPU" if device == "cpu" else f"the GPU {device}"
        raise InputError(
            f"upstreams.{upstream}.precision: {which} has no {precision} arithmetic, which needs "
            f"{_HARDWARE[precision]}. Remove `precision` to compute in float32."
        )


def has_precision(device: str, precision: str) -> bool:
    """Whether the device has instructions for products in bfloat16, or in float16."""
    import torch

    if device != "cpu":
        return torch.cuda.get_device_capability(device)[0] >= (8 if precision == "bfloat16" else 7)
    if precision != "bfloat16" or not torch.backends.mkldnn.is_available():
        return False
    # On x86, oneDNN also accepts processors on which it can only imitate bfloat16.
    is_native = platform.machine() == "aarch64" or torch.cpu._is_avx512_bf16_supported()
    return is_native and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def release_memory() -> None:
    """Return freed memory to the system. glibc would keep a gigabyte or more of old tensors."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
