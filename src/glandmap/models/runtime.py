"""Running ONNX networks on the processor or on a CUDA device."""

import onnxruntime

from glandmap.errors import GlandmapError, UsageError

_CUDA = "CUDAExecutionProvider"
_INSTALL_CUDA = "pip uninstall onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"


def open_session(cpu_network: bytes, cuda_network: bytes, device: str) -> onnxruntime.InferenceSession:
    """Load the network that suits `device`: "cpu", "cuda", or "auto" for CUDA where it works.

    A session computes in its caller's thread alone. Callers run one piece of a slide in each of their
    threads, which overlaps reading with inference and gives the same result for any number of threads.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"device must be auto, cpu or cuda, not {device!r}")
    if device != "cpu" and _CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        # Pieces differ in size, and the default search would time every algorithm anew for each.
        session = _load(cuda_network, (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"}))
        if _CUDA in session.get_providers():
            return session
    if device == "cuda":
        raise GlandmapError(
            f"device 'cuda' needs an NVIDIA GPU and ONNX Runtime's GPU build: {_INSTALL_CUDA}"
        )
    return _load(cpu_network, "CPUExecutionProvider")


def _load(network: bytes, provider: object) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(network, options, providers=[provider])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise GlandmapError(f"the model's network cannot be loaded: {str(error).splitlines()[0]}") from error
