"""Our own export in ONNX Runtime, with all its optimisations on."""

from collections.abc import Callable

import numpy as np
import onnxruntime

from benchmarks.job import Job, chunk_per_core, serve


def scorer(job: Job) -> Callable:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{job.model}.onnx", options, ["CPUExecutionProvider"])

    def score(images: np.ndarray) -> np.ndarray:
        return session.run(None, {"images": images * np.float32(1 / 255)})[0]

    return chunk_per_core(score, job)


if __name__ == "__main__":
    serve(None, scorer)
