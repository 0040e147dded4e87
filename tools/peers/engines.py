"""How each peer loads and runs a network. An engine imports its runtime only when it is asked for."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tools.cases.case import FIXTURES, peer_folder, read_case
from tools.cases.runners import executorch_bindings
from tools.peers.bindings import BINDINGS

Run = Callable[[], Any]
Load = Callable[[], Run]


@dataclass
class Job:
    case: Path
    inputs: list[Any]
    threads: int
    cache: Path

    def peer_file(self, name: str) -> str:
        return str(peer_folder(self.case) / name)


def executorch(job: Job, cached: bool = False) -> Load:
    import torch

    portable_lib = executorch_bindings()
    portable_lib._unsafe_reset_threadpool(job.threads)
    torch.set_num_threads(job.threads)
    # A tiny model runs first, so that the binding's own lazy start is not charged to the runtime.
    tiny = FIXTURES / "basic/mlp_xnnpack"
    program = portable_lib._load_program(str(tiny / "model.pte"))
    program.load_method("forward").call([torch.from_numpy(x) for x in read_case(tiny)["calls"][0]["inputs"]])[0].numpy()
    inputs = [torch.from_numpy(x) for x in job.inputs]
    options = (
        {"XnnpackBackend": {"weight_cache_enabled": True, "packed_cache_path": str(job.cache / "packed")}}
        if cached
        else {}
    )

    def load() -> Run:
        program = portable_lib._load_program(str(job.case / "model.pte"), backend_options=options)
        method = program.load_method("forward")
        return lambda: (method.call(inputs)[0].numpy(), program)[0]

    return load


def lite_interpreter(job: Job) -> Load:
    """Loads with PyTorch Mobile, set up as on a phone. Needs torch 2.12.1 or older."""
    import torch
    from torch.jit.mobile import _load_for_lite_interpreter

    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    torch.backends.quantized.engine = "qnnpack"
    inputs = [torch.from_numpy(x) for x in job.inputs]

    def load() -> Run:
        module = _load_for_lite_interpreter(str(job.case / "model.ptl"))
        return lambda: module(*inputs).numpy()

    return load


def with_binding(peer: str) -> tuple[str, Callable[[Job], Load]]:
    """Returns the entry in PEERS of one of BINDINGS. Each call sets the inputs anew, as in `preheat bench`."""
    file, make_session = BINDINGS[peer]

    def engine(job: Job) -> Load:
        import_module(make_session.MODULE)

        def load() -> Run:
            session = make_session(job.peer_file(file), job.threads)

            def run() -> Any:
                session.set_inputs(job.inputs)
                return session.run()

            return run

        return load

    return file, engine


def litert_cached(job: Job) -> Load:
    """Loads with LiteRT's newer API, which has the weight cache."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.environment import Environment
    from ai_edge_litert.options import Options

    environment, options = Environment.create(), Options()
    options.cpu_options.num_threads = job.threads
    options.cpu_options.xnnpack_weight_cache_path = str(job.cache / "litert_packed")

    def load() -> Run:
        model = CompiledModel.from_file(job.peer_file("model.tflite"), environment=environment, options=options)
        inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
        count = int(np.prod(outputs[0].get_tensor_details()["shape"]))
        dtypes = [buffer.get_tensor_details()["dtype"] for buffer in inputs]
        arrays = [x.astype(dtype, copy=False) for x, dtype in zip(job.inputs, dtypes, strict=True)]

        def run() -> Any:
            for buffer, x in zip(inputs, arrays, strict=True):
                buffer.write(x)
            model.run_by_index(0, inputs, outputs)
            return outputs[0].read(count, np.float32)

        return run

    return load


def openvino(job: Job) -> Load:
    """Loads the ONNX file with OpenVINO, in f32. Install that with --no-deps, which leaves out its telemetry."""
    import openvino as ov

    core = ov.Core()
    core.get_property("CPU", "FULL_DEVICE_NAME")  # This loads the plug-in.
    config = {"INFERENCE_NUM_THREADS": job.threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}

    def load() -> Run:
        request = core.compile_model(job.peer_file("model.onnx"), "CPU", config).create_infer_request()
        return lambda: request.infer(job.inputs, share_inputs=True)[0]

    return load


def mnn(job: Job) -> Load:
    import MNN
    import onnx

    graph = onnx.load(job.peer_file("model.onnx")).graph
    names = [[value.name for value in side] for side in (graph.input, graph.output)]
    arrays = [x if x.dtype.kind == "f" else x.astype(np.int32) for x in job.inputs]
    inputs = [
        MNN.expr.const(x, list(x.shape), MNN.expr.NCHW, MNN.expr.float if x.dtype.kind == "f" else MNN.expr.int)
        for x in arrays
    ]

    def load() -> Run:
        manager = MNN.nn.create_runtime_manager(({"backend": 0, "precision": "high", "numThread": job.threads},))
        module = MNN.nn.load_module_from_file(job.peer_file("model.mnn"), *names, runtime_manager=manager)
        return lambda: np.array(MNN.expr.convert(module.forward(inputs)[0], MNN.expr.NCHW).read())

    return load


def llama(job: Job) -> Load:
    """Loads with llama.cpp. The first result of a call past position 0 includes filling the cache up to there."""
    import llama_cpp as api

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    api.llama_backend_init()
    tokens, position = job.inputs[0][0].tolist(), int(job.inputs[1][0])

    def load() -> Run:
        model = api.llama_model_load_from_file(job.peer_file("model.gguf").encode(), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx = 0  # Zero selects the context length that the file states.
        options.n_threads = options.n_threads_batch = job.threads
        context = model and api.llama_init_from_model(model, options)
        if not context:
            raise RuntimeError("llama.cpp refused the model")
        memory = api.llama_get_memory(context)
        vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

        def decode(ids: list[int]) -> None:
            array = (api.llama_token * len(ids))(*ids)
            if api.llama_decode(context, api.llama_batch_get_one(array, len(ids))) != 0:
                raise RuntimeError("llama_decode failed")

        def run() -> Any:
            if api.llama_memory_seq_pos_max(memory, 0) + 1 < position:
                decode(tokens[:1] * position)
            api.llama_memory_seq_rm(memory, 0, position, -1)
            decode(tokens)
            return np.ctypeslib.as_array(api.llama_get_logits_ith(context, -1), (vocabulary,))

        return run

    return load


PEERS: dict[str, tuple[str | None, Callable[[Job], Load]]] = {
    "executorch": (None, executorch),
    "executorch_cached": (None, lambda job: executorch(job, cached=True)),
    "onnxruntime": with_binding("onnxruntime"),
    "ncnn": with_binding("ncnn"),
    "mnn": ("model.mnn", mnn),
    "litert": with_binding("litert"),
    "litert_cached": ("model.tflite", litert_cached),
    "openvino": ("model.onnx", openvino),
    "llama_cpp": ("model.gguf", llama),
}
