"""The floor of bench_decoding.py: a translation's products with the weights, and nothing else."""

import functools
import time

import numpy as np
import onnx
import onnxruntime
from decoding_models import Files, piece_functions
from onnx import helper, numpy_helper

# Both models have these sizes.
WIDTH, HIDDEN, LAYERS = 512, 2048, 6
OWN_ATTENTION, FEED_FORWARD = (
    [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH)],
    [(WIDTH, HIDDEN), (HIDDEN, WIDTH)],
)
# With the keys and values that each decoder layer takes from the source.
ENCODER = LAYERS * [*OWN_ATTENTION, *FEED_FORWARD, (WIDTH, 2 * WIDTH)]
DECODER = LAYERS * [*OWN_ATTENTION, (WIDTH, WIDTH), (WIDTH, WIDTH), *FEED_FORWARD]


def timed_products(shapes: list[tuple[int, int]], precision: str, threads: int):
    """A function from a count of rows to the seconds that these products take in onnxruntime."""
    operator, x_type, weight_type = {
        "float32": ("MatMul", np.float32, np.float32),
        "int8": ("MatMulInteger", np.uint8, np.int8),
    }[precision]
    rng, code = np.random.default_rng(0), helper.np_dtype_to_tensor_dtype(np.dtype(x_type))
    weights = [rng.integers(-50, 50, shape, np.int8).astype(weight_type) for shape in shapes]
    graph = helper.make_graph(
        [
            helper.make_node(operator, [f"x{k}", f"w{i}"], [f"y{i}"])
            for i, (k, _) in enumerate(shapes)
        ],
        "products",
        [helper.make_tensor_value_info(f"x{k}", code, ["rows", k]) for k in (WIDTH, HIDDEN)],
        [onnx.ValueInfoProto(name=f"y{i}") for i in range(len(shapes))],
        [numpy_helper.from_array(weight, f"w{i}") for i, weight in enumerate(weights)],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    @functools.cache
    def seconds(rows: int) -> float:
        inputs, times = {f"x{k}": np.ones((rows, k), x_type) for k in (WIDTH, HIDDEN)}, []
        for _ in range(3):
            start = time.perf_counter()
            session.run(None, inputs)
            times.append(time.perf_counter() - start)
        return min(times)

    return seconds


class Floor:
    def __init__(self, files: Files, precision: str, threads: int) -> None:
        output_layer = (WIDTH, files.config["vocab_size"])
        self.encoder = timed_products(ENCODER, precision, threads)
        self.step = timed_products([*DECODER, output_layer], precision, threads)
        self.files, self.pieces = files, piece_functions(files)[0]

    def steps_for(self, output: str) -> int:
        if not self.files.prefix:
            return self.files.max_tokens
        return len(self.pieces(output)) - len(self.pieces("")) + 1

    def seconds(self, lines: list[str], outputs: list[str], beams: int, batch: int) -> float:
        """A sentence has its rows in as many steps as its translation has tokens."""
        lengths = [len(self.pieces(line)) for line in lines]
        sentences, total = sorted(zip(lengths, map(self.steps_for, outputs), strict=True)), 0.0
        for start in range(0, len(sentences), batch):
            tokens, steps = np.array(sentences[start : start + batch]).T
            total += self.encoder(int(tokens.sum())) + self.step(len(steps))
            total += sum(self.step(beams * int((steps > n).sum())) for n in range(1, steps.max()))
        return total
